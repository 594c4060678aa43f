import numpy as np

from sagerec_training.models import ranker as fitting
from sagerec_training.models.ranker import Example, Examples, RankerTrainer, losses_without

SIGNALS = ("a.all", "b.all", "noise.all", "query.kind")


def visits(count, logits_of, seed=0):
    """Each person takes one of 30 candidates, by a softmax of `logits_of` its signals."""
    rng, found = np.random.default_rng(seed), []
    for user in range(count):
        inputs = rng.standard_normal((4, 30), np.float32)
        inputs[3] = user % 2
        taken = (logits_of(*inputs) + rng.gumbel(size=30)).argmax()
        found.append(Example(user, SIGNALS, inputs, np.arange(30) == taken, 1))
    return found


def either(a, b, noise, kind):
    return 3 * np.where(kind, a, b)


def test_it_learns_which_signal_counts_for_whom():
    ranker = RankerTrainer({"noise.all": 1}, 0).trial(visits(1500, either))
    unseen = Examples.of(visits(500, either, seed=1), ranker.signals)
    best = unseen.ndcg(either(*unseen.inputs)).mean()
    assert unseen.ndcg(ranker.logits(unseen.inputs)).mean() > 0.97 * best
    assert unseen.ndcg(unseen.inputs[0] + unseen.inputs[1]).mean() < 0.85 * best
    losses = losses_without(ranker, unseen)
    assert (list(losses)[-1], abs(losses["noise"]) < 0.02, losses["a"] > 0.2) == ("noise", True, True)


def test_few_people_leave_the_prior():
    trainer, few = RankerTrainer({"b.all": 2}, 0), visits(20, either)
    for ranker in (trainer.trial(few), trainer.final(few)):
        assert ranker({"a.all": np.array([5, 0]), "b.all": np.array([0, 1])}, 2).tolist() == [0, 2]


def test_it_falls_back_on_a_single_signal_that_does_better(monkeypatch):
    monkeypatch.setattr(fitting, "_STEPS", 2)  # too few to get away from a bad prior
    trainer, examples = RankerTrainer({"noise.all": 3}, 0), visits(600, lambda a, *_: 3 * a)
    assert trainer.trial(examples).signals == ["a.all"]
    assert 2 < np.diff(trainer.final(examples)({"a.all": np.array([0, 1])}, 2))[0] < 4


def test_it_falls_back_on_the_prior_where_no_signal_is_clearly_better(monkeypatch):
    monkeypatch.setattr(fitting, "_LEARNING_RATE", -0.02)  # which ruins the network
    prior, examples = {"a.all": 1, "b.all": 1}, visits(600, lambda a, b, *_: 2 * a + b)
    trainer = RankerTrainer(prior, 0)
    assert trainer.trial(examples).signals == trainer.final(examples).signals == list(prior)


def test_a_value_beyond_all_that_it_saw_counts_as_the_largest():
    ranker = RankerTrainer({}, 0).trial(visits(300, either))
    far, farther = ranker({"a.all": np.array([50, 1e9])}, 2)
    assert far == farther

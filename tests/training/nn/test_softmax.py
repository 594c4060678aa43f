import pytest
import torch

from sagerec_training.nn.softmax import draw_negatives, log_normaliser


def test_a_small_catalogue_is_taken_whole_but_for_items_without_odds():
    for count in (3, 4, 100):
        drawn = draw_negatives(torch.tensor([1.0, 0, 5, 2]), count, torch.Generator().manual_seed(0))
        assert (drawn.items.tolist(), drawn.log_weights.tolist()) == ([0, 2, 3], [0, 0, 0])


def test_each_item_counts_once_on_average():
    odds, generator, totals = torch.arange(1.0, 21), torch.Generator().manual_seed(0), torch.zeros(20)
    for _ in range(4000):
        drawn = draw_negatives(odds, 10, generator)
        totals[drawn.items] += drawn.log_weights.exp()
    assert (totals / 4000).tolist() == pytest.approx([1] * 20, abs=0.15)


@pytest.mark.parametrize("scale", [1, 100])
def test_the_normaliser_and_its_gradients_match_logsumexp(scale):
    torch.manual_seed(0)
    inputs = queries, keys, bias = [
        torch.randn(shape, requires_grad=True) for shape in ((3, 4), (5, 4), (5,))
    ]
    skipped, upstream = (torch.tensor([0, 0, 2]), torch.tensor([1, 4, 0])), torch.randn(3)
    ours = log_normaliser(scale * queries, keys, bias, skipped)
    plain = (scale * queries @ keys.T + bias).index_put(skipped, torch.tensor(-torch.inf)).logsumexp(1)
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(result, inputs, upstream) for result in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-4 * scale, rtol=1e-4)

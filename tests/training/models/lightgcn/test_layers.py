"""The layers against their equations, on two users and three items."""

import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu, normalize

from sagerec_index.version.arrays import Ragged
from sagerec_training.data.histories import Histories
from sagerec_training.models.lightgcn.network import InductiveLightGcn, Laplacian, LightGcn
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.models.ngcf import Ngcf
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.layers import Dropout

# The second user also saw item 2, and didn't like it.
HISTORIES = Histories(Ragged.of([[1, 0], [1, 2]]), np.array([1, 1, 1, 0], np.float32), None, 3)
LAPLACIAN = Laplacian.of(Bipartite.of(HISTORIES, torch.device("cpu")))
DENSE = torch.zeros(5, 5)
DENSE[0, 2], DENSE[0, 3], DENSE[1, 3] = 0.5**0.5, 0.5, 0.5**0.5
DENSE = DENSE + DENSE.T


def test_the_product_and_its_gradient_match_the_dense_laplacian():
    states, upstream = torch.randn(5, 4, requires_grad=True), torch.randn(5, 4)
    product = LAPLACIAN.times(states)
    product.backward(upstream)
    torch.testing.assert_close(product, DENSE @ states)
    torch.testing.assert_close(states.grad, DENSE.T @ upstream)


@pytest.mark.parametrize("own", [True, False])
def test_lightgcn_averages_powers_of_the_laplacian(own):
    model = LightGcn(2, 3, UserSettings(dimensions=8, layers=2, own_embedding=own))
    powers = [DENSE.matrix_power(n) @ model.embeddings.weight for n in range(0 if own else 1, 3)]
    torch.testing.assert_close(model(LAPLACIAN, torch.float32), torch.stack(powers).mean(0))
    assert len(list(model.parameters())) == 1


def test_ngcf_joins_layers_that_hold_both_message_terms():
    model = Ngcf(2, 3, UserSettings(dimensions=24, layers=2).as_published("ngcf")).eval()
    layers = [model.embeddings.weight]
    for layer in model.hops:
        layer.plain.data.normal_(), layer.affinity.data.normal_(), layer.bias.data.zero_()
        last = layers[-1]
        messages = (DENSE + torch.eye(5)) @ last @ layer.plain.T + (DENSE @ last * last) @ layer.affinity.T
        layers.append(leaky_relu(messages, 0.2))
    torch.testing.assert_close(model(LAPLACIAN, torch.float32), torch.cat(layers, dim=1))


def test_the_inductive_form_is_lightgcn_with_zeros_for_users():
    whole, inductive = (
        network(2, 3, UserSettings(dimensions=8)) for network in (LightGcn, InductiveLightGcn)
    )
    whole.embeddings.weight.data = torch.cat([torch.zeros(2, 8), inductive.embeddings.weight.data])
    directions = (normalize(network(LAPLACIAN, torch.float32)) for network in (whole, inductive))
    torch.testing.assert_close(*directions)
    torch.testing.assert_close(whole.squared_lengths(), inductive.squared_lengths())


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("network", [LightGcn, InductiveLightGcn])
def test_a_users_vector_is_the_sum_of_their_items_messages(network, layers):
    model = network(2, 3, UserSettings(dimensions=8, layers=layers))
    messages = model.messages(LAPLACIAN)
    torch.testing.assert_close(model(LAPLACIAN, torch.float32)[0], (messages[0] + messages[1]) / 2**0.5)
    assert not messages[2].any()


@pytest.mark.parametrize("kind", ["node_dropout", "message_dropout"])
def test_dropout_acts_in_training_only(kind):
    torch.manual_seed(0)
    model = Ngcf(2, 3, UserSettings(dimensions=24, **{kind: 0.5}))
    assert not torch.equal(model(LAPLACIAN, torch.float32), model(LAPLACIAN, torch.float32))
    model.eval()
    assert torch.equal(model(LAPLACIAN, torch.float32), model(LAPLACIAN, torch.float32))


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(999, 101))
    assert float((dropped == 0).float().mean()) == pytest.approx(rate, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.03)

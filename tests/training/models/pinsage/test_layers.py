import pytest
import torch

from sagerec_training.models.pinsage.item_graph import Hop
from sagerec_training.models.pinsage.layers import ContextPooling, ImportancePooling, ResidualConvolution
from sagerec_training.models.pinsage.paper import PaperConvolution
from sagerec_training.nn.pooling import pool, products, sum_bags

# Item 0 has neighbours 1 and 2 in contexts 1 and 2, and item 3 has none.
HOP = Hop(
    targets=torch.tensor([0, 3]),
    edge_messages=torch.tensor([[0, 1], [2, 2]]),
    weights=torch.tensor([[3.0, 1.0], [0.0, 0.0]]),
    message_sources=torch.tensor([1, 2, 3]),
    message_contexts=torch.tensor([1, 2, 0]),
)


def randomised(layer):
    torch.manual_seed(0)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return layer


def neighbourhood(layer, states):
    """What the layer pooled, read from the input of its first dense part."""
    seen = []
    layer.hidden.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    layer(states, HOP)
    return seen[0][:, 4:8]


def test_pooling_and_its_gradients_match_the_plain_formula():
    torch.manual_seed(0)
    messages, weights = torch.randn(2, 6, 4, requires_grad=True), torch.rand(2, 5, 3, requires_grad=True)
    places, upstream = torch.randint(5, (5, 3)), torch.randn(2, 5, 4)
    ours, plain = pool(messages, places, weights), (messages[:, places] * weights[..., None]).sum(2)
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(pooled, [messages, weights], upstream) for pooled in (ours, plain))
    torch.testing.assert_close(*gradients)


def test_products_and_their_gradients_match_the_plain_formula():
    torch.manual_seed(0)
    inputs = rows, table = torch.randn(5, 4, requires_grad=True), torch.randn(6, 4, requires_grad=True)
    places, upstream = torch.randint(5, (5, 3)), torch.randn(5, 3)
    ours, plain = products(rows, table, places), (table[places] * rows[:, None]).sum(2)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(found, inputs, upstream) for found in (ours, plain)))


def test_bags_and_their_gradient_match_torch():
    torch.manual_seed(0)
    table, features, weights = torch.randn(6, 4, requires_grad=True), torch.randint(5, (7,)), torch.rand(7)
    starts, upstream = torch.tensor([0, 0, 3, 7]), torch.randn(4, 4)
    plain = torch.nn.functional.embedding_bag(features, table, starts, mode="sum", per_sample_weights=weights)
    both = sum_bags(table, features, weights, starts), plain
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(summed, table, upstream) for summed in both))


def test_pinsage_pools_by_share_of_visits():
    pooled = neighbourhood(ResidualConvolution(4, ImportancePooling()), torch.eye(4))
    assert pooled.tolist() == [[0, 0.75, 0.25, 0], [0, 0, 0, 0]]


def test_multisage_masks_each_message_and_attends_with_each_head():
    layer, states = (
        randomised(ResidualConvolution(4, ContextPooling(4, contexts=3, heads=2))),
        torch.randn(4, 4),
    )
    messages = states[1:3] * layer.pooling.masks[1:].relu()
    scores = (
        (layer.pooling.attend_own @ states[0])[:, None]
        + layer.pooling.attend_context[:, 1:]
        + layer.pooling.attend_message @ messages.T
    )
    attention = (3 * torch.nn.functional.leaky_relu(scores, 0.2) + HOP.weights[0].log()).softmax(1)
    expected = torch.cat([attention[0] @ messages[:, :2], attention[1] @ messages[:, 2:]])
    torch.testing.assert_close(neighbourhood(layer, states)[0], expected)


@pytest.mark.parametrize("convolution", [ResidualConvolution, PaperConvolution])
def test_an_item_without_neighbours_is_encoded_as_a_new_one(convolution):
    layer, states = randomised(convolution(4, ContextPooling(4, contexts=3, heads=2))), torch.randn(4, 4)
    torch.testing.assert_close(layer(states, HOP)[1:], layer.without_neighbours(states[3:]))

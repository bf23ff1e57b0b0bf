import subprocess
import sys

import numpy as np
import pytest

from flowcore import InputError, Network, flow_to, rollout

TWO_HEADS = [[[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]]]


@pytest.mark.parametrize(
    ("options", "first_row"),
    [
        ({}, [0.75, 0.25]),
        ({"heads": "max"}, [2 / 3, 1 / 3]),
        ({"heads": 1}, [0.5, 0.5]),
        ({"heads": 1, "residual": False}, [0, 1]),
    ],
)
def test_heads_and_residual(options, first_row):
    np.testing.assert_allclose(Network.from_attention(TWO_HEADS, **options).capacity[0, 0], first_row)


def test_a_layer_range_is_half_open():
    attention = np.random.default_rng(0).dirichlet(np.ones(3), (5, 2, 3))
    part = Network.from_attention(attention, layers=(1, 3))
    np.testing.assert_array_equal(part.capacity, Network.from_attention(attention).capacity[1:3])
    assert part.spans == ((1, 2), (2, 3))


def test_rollout_multiplies_later_layers_on_the_left():
    zero_to_one, one_to_two = np.zeros((2, 3, 3))
    zero_to_one[1, 0] = one_to_two[2, 1] = 1
    assert rollout(Network([zero_to_one, one_to_two]))[2, 0] == 1
    assert not rollout(Network([one_to_two, zero_to_one])).any()


@pytest.mark.parametrize(
    ("attention", "reason"),
    [
        (np.ones((2, 3, 3)), "shaped"),
        (np.ones((1, 1, 2, 3)), "as many keys"),
        (np.ones((1, 2, 1, 3, 3)), "batch of 2"),
        (np.full((1, 1, 2, 2), np.nan), "NaN"),
        (np.full((1, 1, 2, 2), -1.0), "negative"),
        (np.full((1, 1, 2, 2), np.inf), "finite"),
        ((), "eager"),
    ],
)
def test_bad_attention_is_refused_with_the_reason(attention, reason):
    with pytest.raises(InputError, match=reason):
        Network.from_attention(attention)


def test_a_missing_token_is_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        flow_to(Network.from_attention(TWO_HEADS), 2)


def test_the_engine_loads_neither_torch_nor_streamlit():
    code = "import flowcore, sys; flowcore.flow_to(flowcore.Network([[[1]]]), 0); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "flowcore.engine.solve" in loaded.split()
    assert not {"torch", "streamlit", "transformers"} & set(loaded.split())


@pytest.mark.parametrize("given", [lambda array: array, lambda array: np.broadcast_to(array, array.shape)])
def test_a_network_does_not_follow_later_changes_to_the_caller_s_array(given):
    capacity = np.array([[[1.0, 0.0], [0.25, 0.75]], [[0.5, 0.5], [0.0, 1.0]]])
    net = Network(given(capacity))
    capacity *= 2
    assert flow_to(net, 0).tolist() == [0.75, 0.5]

import numpy as np
import pytest

import flowcore
from flowcore.engine.paths import widest_paths


def test_the_widest_path_comes_first_even_where_the_supply_fits_a_narrower_one():
    capacity = np.array([[[9, 0, 1], [0, 9, 5], [0, 0, 9]], [[9, 4, 0], [0, 9, 0], [0, 0, 9]]])
    assert widest_paths(capacity, [0, 0, 0.5], [np.inf, 0, 0], 9) == [((2, 1, 0), 0.5)]
    assert widest_paths(capacity, [0, 0, 8], [np.inf, 0, 0], 9) == [((2, 1, 0), 4), ((2, 0, 0), 1)]
    assert widest_paths(capacity, [0, 0, 8], [3, 0, 0], 9) == [((2, 1, 0), 3)]


@pytest.mark.parametrize("seed", range(20))
def test_paths_fit_their_edges_and_carry_no_more_than_the_maximum_flow(seed):
    rng = np.random.default_rng(seed)
    capacity = rng.random((4, 5, 5)) * (rng.random((4, 5, 5)) < 0.6)
    used, paths = np.zeros_like(capacity), widest_paths(capacity, [0, 99, 0, 0, 0], [99, 0, 0, 0, 0], 50)
    for tokens, amount in paths:
        used[range(4), tokens[1:], tokens[:-1]] += amount
    amounts, most = [path.amount for path in paths], flowcore.max_flow(flowcore.Network(capacity), 1, 0).value
    assert (used <= capacity + 1e-12).all() and amounts == sorted(amounts, reverse=True)
    assert sum(amounts) <= most + 1e-12 and bool(paths) == (most > 0)

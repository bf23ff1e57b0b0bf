import numpy as np
import pytest

from flowcore.core.ranking import estimate, first_divergence, rank_correlation, ranked, tied, top_overlap


def test_rounding_does_not_break_a_tie():
    scores = np.array([1 - 1e-12, 0.5, 1, 1 + 1e-12])
    assert ranked(scores).tolist() == [0, 2, 3, 1]
    assert tied(scores) == 3


def test_seeds_break_ties_both_ways_and_nothing_else():
    orders = {tuple(ranked(np.array([1.0, 2, 2]), seed).tolist()) for seed in range(20)}
    assert orders == {(1, 2, 0), (2, 1, 0)}


def test_rank_correlation_matches_a_worked_example_with_ties():
    # Ranks 1, 2.5, 2.5, 4 against 1, 3, 2, 4: covariance 4.5 over the root of 4.5 × 5.
    assert rank_correlation(np.array([1.0, 2, 2, 9]), np.array([1.0, 3, 2, 4])) == pytest.approx(0.9**0.5)
    assert rank_correlation(np.ones(3), np.arange(3.0)) == 0


def test_overlap_and_divergence():
    first, second = np.array([0, 1, 2, 3]), np.array([0, 2, 1, 3])
    assert top_overlap(first, second, 2) == 1 / 3
    assert (first_divergence(first, second), first_divergence(first, first)) == (0.25, 1)


def test_the_standard_error_skips_undefined_samples():
    assert estimate(np.array([1, np.nan, 3])) == (2, 1)

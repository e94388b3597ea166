import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pointpost import PointpostError
from pointpost.information import cross_entropy, entropy, kl_divergence
from pointpost.numerics.draw_entropy import entropy_of_draws, log_density_of_draws

STATES = [1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 64, 1 / 64, 1 / 64, 1 / 64]
distributions = st.lists(st.floats(1e-6, 1), min_size=5, max_size=5).map(
    lambda weights: np.array(weights) / sum(weights)
)


def test_textbook_values():
    np.testing.assert_allclose(
        entropy([[0.5, 0.5], [0.99, 0.01], [1, 0]]), [1, 0.0808, 0], atol=1e-4
    )
    uniform = np.full(8, 1 / 8)
    found = entropy(STATES), cross_entropy(STATES, uniform), kl_divergence(STATES, uniform)
    assert found == pytest.approx((2, 3, 1))
    assert kl_divergence([0.5, 0.5], [1, 0]) == cross_entropy([0.5, 0.5], [1, 0]) == np.inf


@settings(derandomize=True, max_examples=50, deadline=None)
@given(distributions, distributions)
def test_kl_is_the_excess_of_cross_entropy(p, q):
    assert kl_divergence(p, q) == pytest.approx(cross_entropy(p, q) - entropy(p), abs=1e-9)
    assert kl_divergence(p, q) == pytest.approx(stats.entropy(p, q, base=2), abs=1e-9)
    assert 0 <= entropy(p) <= np.log2(5) + 1e-9


@pytest.mark.parametrize(
    ("q", "words"),
    [
        ([1.5, -0.5], "negative"),
        ([0.5, 0.4], "sum to 1"),
        ([np.nan, 1], "NaN"),
        ([1.0], "same states"),
        (0.5, "each state"),
        ("ab", "array"),
    ],
)
def test_bad_probabilities(q, words):
    with pytest.raises(PointpostError, match=words):
        kl_divergence([0.5, 0.5], q)


@pytest.mark.parametrize("law", [stats.norm(1e6, 1e-3), stats.cauchy(), stats.gamma(0.5)])
def test_entropy_and_density_from_draws(law):
    draws, at = law.rvs(40_000, random_state=1), law.ppf([0.1, 0.5, 0.9])
    assert entropy_of_draws(draws) == pytest.approx(law.entropy(), abs=0.03)
    np.testing.assert_allclose(log_density_of_draws(draws, at), law.logpdf(at), atol=0.07)
    assert np.isnan(log_density_of_draws(draws, law.ppf([1 - 1e-7]))).all()

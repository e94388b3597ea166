import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pointpost.numerics.integrate.cholesky import Cholesky


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.integers(1, 120), st.sampled_from([0, 0.01, 0.05, 0.3, 1]), st.integers(0, 99))
def test_solves_determinants_and_inverses_match_dense_algebra(size, fill, seed):
    rng = np.random.default_rng(seed)
    below = np.tril(rng.normal(size=(size, size)) * (rng.random((size, size)) < fill), -1)
    matrix = below + below.T
    matrix += np.diag(np.abs(matrix).sum(axis=0) + 0.1)
    rows, columns = np.nonzero(np.tril(matrix))
    cholesky = Cholesky(rows, columns, size)
    factors = cholesky.factor(matrix[None, rows, columns])
    inverse, vector = np.linalg.inv(matrix), rng.normal(size=size)

    assert_allclose(2 * np.log(cholesky.pivots(factors)).sum(), np.linalg.slogdet(matrix)[1])
    assert_allclose(cholesky.solve(factors, vector[None])[0], inverse @ vector, atol=1e-10)
    assert_allclose(cholesky.selected_inverse(factors)[0], inverse[rows, columns], atol=1e-10)
    root = cholesky.unwhiten(factors, np.eye(size)[None])[0]
    assert_allclose(root.T @ root, inverse, atol=1e-10)


def test_an_indefinite_block_spoils_only_itself():
    cholesky = Cholesky(np.array([0, 1, 2, 1]), np.array([0, 1, 2, 0]), 3)
    pivots = cholesky.pivots(cholesky.factor(np.array([[1.0, 1.0, 4.0, 2.0]])))[0]
    assert np.isnan(pivots[:2]).any() and pivots[2] == 2

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pointpost.numerics.integrate.sparsity import probe
from pointpost.numerics.patterns import colour


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.integers(1, 70), st.sampled_from([0.0, 0.02, 0.2]), st.integers(0, 99))
def test_probing_finds_the_pattern_and_colours_never_meet(inputs, fill, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(40, inputs)) * (rng.random((40, inputs)) < fill)
    bases, moved = rng.normal(size=(2, 1, inputs))
    pattern, wide = probe(lambda x: np.sin(x @ matrix.T), bases, moved, max_width=8)

    assert_array_equal(wide, (matrix != 0).sum(axis=1) > 8)
    assert_array_equal(pattern.toarray(), (matrix != 0) & ~wide[:, None])
    colours = colour(pattern)
    assert all(len(set(colours[row])) == row.sum() for row in pattern.toarray())


def test_grouped_data_take_logarithmically_many_probes():
    groups, calls = np.repeat(np.arange(4096), 2), []

    def function(x):
        calls.append(x)
        return x[:, groups]

    pattern, _ = probe(function, np.zeros((1, 4096)), np.ones((1, 4096)), max_width=8)
    assert_array_equal(pattern.indices, groups)
    assert len(calls) <= 25

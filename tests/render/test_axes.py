import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pointpost.render.axes import Axis


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.floats(), max_size=4), st.booleans())
def test_an_axis_holds_its_values_and_has_ticks(values, log):
    axis = Axis.around([values], log=log)
    drawn = [value for value in values if abs(value) < 1e290 and (value > 1e-290 or not log)]
    assert np.all(np.abs(axis.fraction(drawn) - 0.5) <= 0.501)
    ticks = [value for value, _ in axis.ticks()]
    assert 1 <= len(ticks) <= 7
    assert np.all(np.abs(axis.fraction(ticks) - 0.5) <= 0.501)


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis(-0.05, 1.05), "0.0 0.2 0.4 0.6 0.8 1.0"),
        (Axis(1999.9, 2000.35), "2000.0 2000.1 2000.2 2000.3"),
        (Axis(0.9, 120, log=True), "1 2 5 10 20 50 100"),
    ],
)
def test_ticks_are_round(axis, labels):
    assert " ".join(label for _, label in axis.ticks()).endswith(labels)

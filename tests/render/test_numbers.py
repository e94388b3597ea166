import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pointpost.render.numbers import rounded


@pytest.mark.parametrize(
    ("value", "step", "text"),
    [
        (1234.5678, 0.02, "1234.57"),
        (1234.5678, 30, "1230"),
        (-0.0001, 0.01, "0.00"),
        (1.23456e-9, 2e-12, "1.235e-09"),
        (1.23456e12, 2e9, "1.235e+12"),
        (2 / 3, float("nan"), "0.6667"),
        (-float("inf"), 1, "-∞"),
        (float("nan"), 1, "–"),
    ],
)
def test_examples(value, step, text):
    assert rounded(value, step) == text


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e300, 1e300), st.floats(1e-300, 1e300))
def test_rounding_loses_no_more_than_half_a_step(value, step):
    text = rounded(value, step)
    assert abs(float(text) - value) <= 0.501 * max(step, 1e-11 * abs(value))
    assert len(text) < 22

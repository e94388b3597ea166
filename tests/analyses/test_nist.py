"""NIST's Statistical Reference Datasets, from both certified starts."""

import nist
import numpy as np
import pytest

import pointpost as pp


def observed_to_expected(record, y, mean, names):
    """Each standard error under observed information, over that under expected information."""
    best, scales = np.array(record["certified"]), np.abs(record["certified"])

    def slopes(coefficients):
        shifted = coefficients + 1e-30j * np.diag(scales)
        return np.array([mean(dict(zip(names, row, strict=True))).imag / 1e-30 for row in shifted])

    jacobian, residuals = slopes(best), y - mean(dict(zip(names, best, strict=True)))
    # The certified digits leave a trace of gradient, which a curved valley would magnify.
    residuals -= jacobian.T @ np.linalg.lstsq(jacobian.T, residuals)[0]
    bends = [
        (slopes(best + step) - slopes(best - step)) @ residuals / 2e-6
        for step in 1e-6 * np.diag(scales)
    ]
    root = np.linalg.inv(np.linalg.qr(jacobian.T, mode="r"))
    correction = np.linalg.inv(np.eye(len(best)) - root.T @ np.array(bends) @ root)
    return np.sqrt(np.diag(root @ correction @ root.T) / np.diag(root @ root.T))


@pytest.mark.parametrize("name", nist.NAMES)
def test_certified_values_and_standard_errors(name):
    record, y, mean = nist.problem(name)
    names, problem = nist.coefficient_names(record), pp.Problem(nist.model(name))
    expected = np.array(record["certified_sd"]) * np.sqrt(1 - len(names) / len(y))
    if record["kind"] != "linear":
        expected *= observed_to_expected(record, y, mean, names)
    for start in nist.starts(record):
        table = pp.fit_mle(problem, initvals=start, interval="wald").summary()
        assert set(table.status) == {"ok"}
        np.testing.assert_allclose(table.estimate[names], record["certified"], rtol=1e-6)
        # Lanczos1's residuals are only a thousand times the rounding of its data.
        np.testing.assert_allclose(
            table.se[names], expected, rtol=5e-2 if record["rss"] < 1e-20 else 1e-3
        )

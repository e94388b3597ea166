from pathlib import Path

import pymc as pm
import pytest

import pointpost as pp

BASELINES = Path(__file__).parent / "baselines"


@pytest.mark.parametrize("name", pp.models.GALLERY)
def test_the_model_matches_its_baseline(name):
    result = pp.compare(pp.models.GALLERY[name](), random_seed=1, progressbar=False)
    pp.testing.assert_matches(result, BASELINES / f"{name}.json")
    assert not [finding for finding in result.findings if finding.severity == "error"]


@pytest.mark.parametrize(
    ("name", "observed", "data"),
    [
        ("polynomial", "t", {"x": [0.1, 0.2, 0.3]}),
        ("separation", "y", {"x": [0.1, 0.2, 0.3]}),
        ("random_slopes", "y", {"x": [0.1, 0.2, 0.3], "group_index": [0, 0, 5]}),
    ],
)
def test_predictors_can_be_replaced(name, observed, data):
    model = pp.models.GALLERY[name]()
    pm.set_data(data, model=model)
    assert pm.draw(model[observed], mode="FAST_COMPILE", random_seed=1).shape == (3,)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("polynomial", {"x": [0, 1]}, "t is missing"),
        ("polynomial", {"degree": -1}, "degree"),
        ("eight_schools", {"y": [1, 2], "sigma": [1]}, "one length"),
        ("bivariate_gaussian", {"x": [1, 2, 3]}, "one row for each pair"),
    ],
)
def test_bad_data_are_refused(name, arguments, message):
    with pytest.raises(pp.PointpostError, match=message):
        pp.models.GALLERY[name](**arguments)

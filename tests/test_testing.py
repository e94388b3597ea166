import json
import subprocess
import sys
from pathlib import Path

import pytest
import synthetic

import pointpost as pp
from pointpost import pytest_plugin
from pointpost.testing import assert_matches


@pytest.fixture(autouse=True)
def checking_not_recording(monkeypatch):
    monkeypatch.setattr(pytest_plugin, "_updating", [False])


@pytest.fixture
def baseline(tmp_path):
    path = tmp_path / "baselines" / "result.json"
    assert_matches(synthetic.comparison(), path, update=True)
    return path


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("entries", [2, 100])
def test_other_seeds_match(entries, tmp_path):
    assert_matches(synthetic.comparison(entries, seed=0), tmp_path / "b.json", update=True)
    for seed in range(1, 51):
        assert_matches(synthetic.comparison(entries, seed, draws=250), tmp_path / "b.json")


def test_a_quarter_of_an_sd_is_caught_and_described(baseline):
    with pytest.raises(AssertionError, match=r"mu mean: .* -> .*moved by \+.* Monte Carlo errors"):
        assert_matches(synthetic.comparison(seed=2, shift=0.25), baseline)


def test_a_changed_status_is_caught_first(baseline):
    with pytest.raises(AssertionError, match=r":\n  beta\[1\] mle_status: ok -> boundary"):
        assert_matches(synthetic.comparison(statuses={2: "boundary"}), baseline)


def test_points_are_held_tightly(baseline):
    edit(baseline, lambda d: d["rows"]["beta[1]"].update(mle=4.5 + 1e-8))
    assert_matches(synthetic.comparison(), baseline)
    edit(baseline, lambda d: d["rows"]["beta[1]"].update(mle=4.501))
    with pytest.raises(AssertionError, match=r"mle: 4.501 -> 4.5, moved by -0.001"):
        assert_matches(synthetic.comparison(), baseline)


def test_missing_estimates_match_only_themselves(baseline):
    result = synthetic.comparison(statuses={0: "infinite", 1: "unidentified"})
    assert_matches(result, baseline, update=True)
    assert_matches(result, baseline)
    edit(baseline, lambda d: d["rows"]["mu"].update(mle="-inf"))
    with pytest.raises(AssertionError, match="mu mle: -inf -> inf"):
        assert_matches(result, baseline)


def test_a_run_too_noisy_to_compare_fails(baseline):
    with pytest.raises(AssertionError, match="Monte Carlo error grew"):
        assert_matches(synthetic.comparison(draws=2), baseline)


def test_a_whole_quantile_may_step_once(baseline):
    assert_matches(synthetic.sweep(mcse=0), baseline, update=True)
    assert_matches(synthetic.sweep(mcse=0, shift=1), baseline)
    with pytest.raises(AssertionError, match="moved by"):
        assert_matches(synthetic.sweep(mcse=0, shift=2), baseline)


def test_other_rows_kinds_and_estimators_are_caught(baseline):
    with pytest.raises(AssertionError, match=r"rows that are gone: beta\[1\]"):
        assert_matches(synthetic.comparison(2), baseline)
    with pytest.raises(AssertionError, match="kind: comparison -> fit"):
        assert_matches(synthetic.comparison().mle, baseline)
    assert_matches(synthetic.comparison().mle, baseline, update=True)
    with pytest.raises(AssertionError, match="estimator: mle -> map"):
        assert_matches(synthetic.comparison().map, baseline)


def test_a_missing_baseline_fails_and_is_not_written(tmp_path):
    with pytest.raises(AssertionError, match="--pointpost-update"):
        assert_matches(synthetic.comparison(), tmp_path / "b.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["", "[1]", '{"pointpost_baseline": 1}'])
def test_a_damaged_baseline_is_refused(baseline, text):
    baseline.write_text(text)
    with pytest.raises(pp.PointpostError, match="not a pointpost baseline"):
        assert_matches(synthetic.comparison(), baseline)


def test_the_pytest_option_records(tmp_path):
    (tmp_path / "test_pinned.py").write_text(
        "import sys\n"
        "assert 'pointpost.pytest_plugin' in sys.modules and 'pandas' not in sys.modules\n"
        "import pointpost as pp\n"
        "def test_it():\n"
        f"    result = pp.load({str(Path(__file__).parent / 'results/files/format_1.nc')!r})\n"
        "    pp.testing.assert_matches(result, 'pinned.json')\n"
    )
    command = [sys.executable, "-m", "pytest", "--pointpost-update"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert json.loads((tmp_path / "pinned.json").read_text())["kind"] == "comparison"

import errno
import os
import pickle
import shutil
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import synthetic
import xarray as xr

import pointpost as pp

FORMAT_1 = Path(__file__).parent / "files" / "format_1.nc"


@pytest.fixture
def saved(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path / "result.nc"))


def test_a_copy_has_the_same_numbers_and_the_same_page(tmp_path):
    finding = pp.Finding("infinite", "warning", ("beta[北京]",), "It runs off.")
    names = synthetic.AWKWARD + [f"a/{i}" for i in range(25)]
    result = synthetic.comparison(names, statuses={4: "infinite"}, findings=[finding], draws=60)
    for copy in (pp.load(result.save(tmp_path / "r.nc")), pickle.loads(pickle.dumps(result))):
        pd.testing.assert_frame_equal(copy.summary(), result.summary(), check_exact=True)
        pd.testing.assert_frame_equal(copy.information(), result.information())
        np.testing.assert_equal(copy.mle.point, result.mle.point)
        assert (copy.findings, copy.provenance) == (result.findings, result.provenance)
        assert copy.idata.equals(result.idata)
        assert copy.to_html() == result.to_html()


def test_a_saved_fit_keeps_its_curves(tmp_path):
    fit = synthetic.comparison().map
    copy = pp.load(fit.save(tmp_path / "r.nc"))
    assert len(copy.profile("mu")) == 41
    assert copy.to_html() == fit.to_html()


@pytest.mark.parametrize(
    "coords",
    [
        np.array(["2020-01-01", "2020-02-01"], "datetime64[D]"),
        np.array([0.1, 2.5], "float32"),
        np.array([True, False]),
        np.array([pd.Interval(0, 1), "other"], object),
    ],
    ids=["dates", "floats", "booleans", "objects"],
)
def test_labels_survive_any_coordinates(coords, tmp_path):
    result = synthetic.comparison(coords, draws=10)
    assert pp.load(result.save(tmp_path / "r.nc")).labels == result.labels


def test_the_first_format_still_opens():
    result = pp.load(FORMAT_1)
    assert result.summary().loc["beta[北京]", "mle"] == 4.5
    assert result.summary().loc["beta[a]", "mle_status"] == "infinite"
    assert len(result.mle.profile("mu")) == 41
    assert "Prior, likelihood and posterior" in result.to_html()


def test_xarray_and_arviz_open_the_file(tmp_path):
    import arviz as az

    result = synthetic.comparison(draws=100)
    with az.from_netcdf(result.save(tmp_path / "r.nc")) as tree:
        means = az.summary(tree, round_to="none", kind="stats")["mean"]
        np.testing.assert_allclose(means, result.summary()["mean"])
        assert tree["pointpost/table"]["mle"].sel(label="beta[1]") == 4.5


def test_a_loaded_result_can_replace_its_own_file(saved):
    page = pp.load(saved).to_html()
    assert pp.load(pp.load(saved).save(saved)).to_html() == page


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused(saved, share):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(share * len(content))])
    with pytest.raises(pp.PointpostError, match="truncated"):
        pp.load(saved)


def test_a_foreign_or_absent_file_is_refused(tmp_path):
    with pytest.raises(pp.PointpostError, match="no file"):
        pp.load(tmp_path / "r.nc")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "r.nc", engine="h5netcdf")
    with pytest.raises(pp.PointpostError, match="not a pointpost result"):
        pp.load(tmp_path / "r.nc")


def test_a_newer_file_is_refused(saved):
    with h5netcdf.File(saved, "a") as file:
        file.attrs["pointpost_format"] = 99
    with pytest.raises(pp.PointpostError, match=r"version 99.*Upgrade"):
        pp.load(saved)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_whole(saved, failure, monkeypatch):
    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        synthetic.sweep().save(saved)
    assert saved.read_bytes() == FORMAT_1.read_bytes()
    assert list(saved.parent.iterdir()) == [saved]


def test_writing_keeps_links_and_permissions(saved):
    saved.chmod(0o640)
    link = saved.with_name("link.nc")
    link.symlink_to(saved)
    synthetic.sweep().save(link)
    assert pp.load(saved).kind == "sweep"
    assert saved.stat().st_mode & 0o777 == 0o640

import numpy as np
import pytest
import synthetic

import pointpost as pp


def test_a_fit_gives_its_table_and_point():
    fit = synthetic.comparison().mle
    assert list(fit.summary().columns) == ["estimate", "se", "lower", "upper", "status"]
    np.testing.assert_allclose(fit.point["beta"], [-0.1, 4.5])
    assert "95% profile limits" in str(fit)


def test_a_profile_peaks_at_the_estimate():
    profile = synthetic.comparison().mle.profile("beta[1]")
    assert profile.value[profile.log_likelihood.idxmax()] == pytest.approx(4.5)


def test_an_entry_with_no_curve_has_an_empty_profile():
    assert synthetic.comparison(statuses={0: "unidentified"}).mle.profile("mu").empty


def test_a_wald_fit_is_drawn_and_saved_without_profiling(tmp_path):
    made = synthetic.comparison().mle
    parts = (made.layout, made.table, -10.0, made.point, "wald", "", [], made.provenance)
    fit = pp.Fit.build("mle", *parts, profiler=pytest.fail)
    curve = fit.figures()[0].panels[2].marks[-1]
    assert curve.label == "Wald approximation of the likelihood"
    np.testing.assert_allclose(curve.y, np.exp(-0.5 * ((curve.x - 4.5) / 0.9) ** 2))
    assert pp.load(fit.save(tmp_path / "fit.nc")).to_html() == fit.to_html()


def test_a_mistyped_label_gets_a_suggestion():
    with pytest.raises(pp.PointpostError, match=r"Did you mean 'beta\[1\]'"):
        synthetic.comparison().mle.profile("beta[1")


def test_the_headline_counts_only_what_was_verified():
    fit = synthetic.comparison(statuses={0: "boundary", 1: "undetermined"}).mle
    assert "for 2 of 3 entries, with mu on a boundary" in fit.headline()[0]
    assert "undetermined for beta[0]" in fit.headline()[1]

import matplotlib.pyplot as plt
import numpy as np
import pytest
import synthetic
from matplotlib.colors import to_hex
from matplotlib.text import Text

import pointpost as pp
from pointpost.render.style import STYLES


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def positions(figure, series):
    """Where an estimator's markers stand along x."""
    colour, found = STYLES[series].light, []
    for axes in figure.axes:
        for line in axes.lines:
            if line.get_marker() == STYLES[series].marker and to_hex(line.get_color()) == colour:
                found += list(line.get_xdata())
        for dots in axes.collections:
            if [to_hex(face) for face in dots.get_facecolor()] == [colour]:
                found += list(dots.get_offsets()[:, 0].compressed())
    return sorted(found)


@pytest.mark.parametrize("figure", [1, "forest", "density"])
def test_both_points_are_drawn_and_names_are_not_mathematics(figure):
    result = synthetic.comparison([r"$\nonsense$", "Zoë"], statuses={0: "infinite"}, draws=100)
    canvas = result.plot(figure)
    canvas.draw_without_rendering()
    finite = [x for x in positions(canvas, "mle") if np.isfinite(x)]
    np.testing.assert_allclose(finite, [-0.1, 4.5])
    np.testing.assert_allclose(positions(canvas, "map"), sorted(result.column("map")))
    assert any("Zoë" in text.get_text() for text in canvas.findobj(Text))


def test_an_infinite_estimate_is_an_arrow_at_the_edge():
    (axes,) = synthetic.comparison(statuses={1: "infinite"}).plot().axes
    (arrow,) = [line for line in axes.lines if line.get_marker() == ">"]
    assert arrow.get_xdata()[0] == axes.get_xlim()[1]


@pytest.mark.parametrize("figure", [9, "densty"])
def test_an_unknown_figure_is_refused(figure):
    with pytest.raises(pp.PointpostError, match=r"Choose from 0|Did you mean 'density'"):
        synthetic.comparison().plot(figure)

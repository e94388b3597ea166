"""The MLE, the MAP and the posterior after the first n observations."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pointpost.numerics.objective import Array
from pointpost.numerics.status import NO_ESTIMATE, Status
from pointpost.render.charts import Chart, Figure, Mark, Panel, Rule
from pointpost.render.numbers import counted, rounded
from pointpost.results import paths
from pointpost.results.columns import Column
from pointpost.results.entry_figures import left_out
from pointpost.results.findings import Finding, name_list


def sizes_text(sizes: ArrayLike, chosen: ArrayLike) -> str:
    """`n = 1 to 8 and 20`: runs of neighbours on the grid are joined."""
    grid = np.asarray(sizes)
    places = np.flatnonzero(np.isin(grid, chosen))
    parts = []
    for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1):
        words = [f"{n:,}" for n in grid[run]]
        parts += [f"{words[0]} to {words[-1]}"] if len(run) > 2 else words
    return f"n = {name_list(parts, 8)}"


class LearningCurve(paths.PathResult):
    """What `learning_curve` returns: the three answers after the first n observations.

    The rows of `summary()` are (n, label).

    Examples
    --------
    >>> curve = pp.learning_curve(pp.models.gaussian(), random_seed=1)
    >>> curve.agree_from, curve.no_mle_at
    """

    kind = "learning_curve"
    title = "Learning curve"
    columns = (
        paths.value_column("mle", "MLE", "tight", scale="sd"),
        Column("mle_status", "MLE status", "exact", kind="status"),
        paths.value_column("map", "MAP", "tight", scale="sd"),
        *paths.POSTERIOR_COLUMNS,
    )

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The numbers of observations that were fitted, in increasing order.

        Examples
        --------
        >>> curve.summary().loc[curve.sizes[-1]]
        """
        return self.levels["n"]

    @property
    def agree_from(self) -> int | None:
        """The least n from which both points stay within the tolerance of the posterior mean.

        Examples
        --------
        >>> pp.learning_curve(pp.models.gaussian_mean(), tolerance=0.5).agree_from
        """
        agree = (np.fmax(*self._gaps.values()) <= self._tolerance).all(axis=1)
        lasting = np.logical_and.accumulate(agree[::-1])[::-1]
        return int(self.sizes[lasting][0]) if lasting.any() else None

    @property
    def no_mle_at(self) -> list[int]:
        """The sizes at which some entry has no MLE.

        Examples
        --------
        >>> pp.learning_curve(pp.models.polynomial(degree=3), sizes=[3, 10]).no_mle_at
        """
        return self.sizes[np.isin(self.grid("mle_status"), NO_ESTIMATE).any(axis=1)].tolist()

    @property
    def _tolerance(self) -> float:
        return self.provenance.options["tolerance"]

    @property
    def _judged(self) -> NDArray[np.bool_]:
        return self.main(self.grid("mle_status")[-1] != Status.INTEGRATED)

    @property
    def _gaps(self) -> dict[str, Array]:
        """In posterior sds, by size and judged entry. Infinite where an answer is missing."""
        mean, sd = self.grid("mean"), self.grid("sd")
        gaps = {}
        for point in ("mle", "map"):
            with np.errstate(all="ignore"):
                apart = np.abs(self.grid(point) - mean)
                gap = np.where(apart <= 1e-9 * np.abs(mean), 0, apart / sd)
            gaps[point] = np.where(np.isnan(gap), np.inf, gap)[:, self._judged]
        return gaps

    def agreement(self) -> Finding:
        if (n := self.agree_from) is not None:
            message = (
                f"From n = {n:,} on the three answers agree: both points lie within "
                f"{self._tolerance:g} posterior sd of the posterior mean."
            )
            return Finding("agreement", "info", (), message)
        last = np.fmax(*self._gaps.values())[-1]
        labels = np.array(self.labels)[self._judged]
        named = tuple(labels[last > self._tolerance].tolist())
        detail = f"not all of them exist for {labels[last.argmax()]}"
        if np.isfinite(last).all():
            far = max(self._gaps, key=lambda point: self._gaps[point][-1].max())
            detail = (
                f"the {far.upper()} of {labels[last.argmax()]} is {rounded(last.max(), digits=2)} "
                "posterior sd from the posterior mean"
            )
        message = f"At n = {self.sizes[-1]:,} the three answers still differ: {detail}."
        return Finding("no_agreement", "info", named, message)

    def headline(self) -> list[str]:
        sentences = [self.agreement().message]
        if missing := self.no_mle_at:
            sentences.append(f"There is no complete MLE at {sizes_text(self.sizes, missing)}.")
        return sentences

    def preface(self) -> list[str]:
        # The findings give the first sentence.
        return self.headline()[1:]

    def importance(self) -> Array:
        scores = np.full(len(self.labels), -1.0)
        scores[self._judged] = np.fmax(*self._gaps.values()).clip(max=3).mean(axis=0)
        return scores

    def figures(self) -> list[Figure]:
        shown = self.drawn(self.grid("mle_status")[-1])
        curves = Chart(
            "The three answers as data arrive",
            "The band narrows as the posterior learns, while a point only moves. A point is "
            "missing where it does not exist or lies off the scale."
            + left_out(len(shown), self.n_shown, "those maximised, with the largest gaps"),
            [self._panel(i) for i in shown],
        )
        marks: list[Mark] = [Rule("reference", y=self._tolerance, label="agreement")]
        for point in ("mle", "map"):
            marks += paths.point_marks(
                point, self.sizes.astype(float), self._gaps[point].max(axis=1).clip(0.01)
            )
        gaps = Chart(
            "How far the points are from the posterior mean",
            "The largest gap over the entries that are maximised. Below the horizontal line, the "
            "choice of answer hardly matters. Gaps under 0.01 are drawn at 0.01.",
            [Panel("", marks, "observations", "posterior sds", x_log=self._log, y_log=True)],
        )
        return [curves, gaps]

    @property
    def _log(self) -> bool:
        return bool(self.sizes[-1] > 12 * self.sizes[0])

    def _panel(self, i: int) -> Panel:
        n = self.sizes.astype(float)
        mle, mode, mean, lower, upper = (
            self.grid(name)[:, i] for name in ("mle", "map", "mean", "ci_lower", "ci_upper")
        )
        marks = paths.posterior_marks(n, mean, lower, upper, self.provenance.ci_percent)
        missing = self.sizes[np.isin(self.grid("mle_status")[:, i], NO_ESTIMATE)]
        return Panel(
            self.labels[i],
            marks + paths.point_marks("mle", n, mle) + paths.point_marks("map", n, mode),
            "observations",
            note=f"No MLE at {sizes_text(self.sizes, missing)}." if len(missing) else "",
            x_log=self._log,
            y_limits=paths.window(lower, upper, mle, mode),
        )

    def methods(self) -> str:
        order = "a random order" if self.provenance.options["shuffle"] else "the data's order"
        return (
            f"The model was fitted to the first n observations in {order}, at "
            f"{counted(len(self.sizes), 'size')} up to {self.sizes[-1]:,}. "
            + self.provenance.sampling()
        )

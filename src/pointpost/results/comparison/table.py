"""The numbers of a `Comparison`."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from pointpost.errors import PointpostError
from pointpost.numerics.objective import Array
from pointpost.numerics.status import NO_ESTIMATE, Status
from pointpost.results import entry_figures
from pointpost.results.base import Result
from pointpost.results.columns import Column
from pointpost.results.findings import Finding
from pointpost.results.fit import Fit
from pointpost.results.layout import Layout
from pointpost.results.lazy import Lazy
from pointpost.results.provenance import Provenance
from pointpost.results.table import Arrays

INFORMATION = ("prior_entropy", "posterior_entropy", "kl", "reason")

# A row's values share the precision of its mean, so that they can be read against each other.
_value = partial(Column, round_to="mcse_mean")


class ComparisonTable(Result):
    """What the sentences and the figures of a `Comparison` are made from."""

    title = "MLE, MAP and posterior"
    columns = (
        _value("mle", "MLE", "tight", scale="sd"),
        _value("mle_se", "MLE se", "tight", scale="mle_se", show="page"),
        _value("mle_lower", "MLE lower", "tight", scale="mle_se"),
        _value("mle_upper", "MLE upper", "tight", scale="mle_se"),
        Column("mle_status", "MLE status", "exact", kind="status"),
        _value("map", "MAP", "tight", scale="sd"),
        Column("map_status", "MAP status", "exact", kind="status"),
        _value("mean", "mean", "monte_carlo", error="mcse_mean"),
        _value("sd", "sd", "monte_carlo", error="mcse_sd"),
        _value("median", "median", "quantile", error="mcse_median", show="never"),
        _value("ci_lower", "{ci} lower", "quantile", error="mcse_ci_lower"),
        _value("ci_upper", "{ci} upper", "quantile", error="mcse_ci_upper"),
        Column("mcse_mean", "MCSE", show="never"),
        Column("ess_bulk", "ESS", decimals=0),
        Column("ess_tail", "tail ESS", decimals=0, show="never"),
        Column("r_hat", "R-hat", decimals=2),
        Column("mle_in_ci", "MLE inside", kind="verdict", show="page"),
        Column("map_in_ci", "MAP inside", kind="verdict", show="page"),
        Column("mle_quantile", "MLE quantile", decimals=2, show="never"),
        Column("map_quantile", "MAP quantile", decimals=2, show="never"),
        Column("prior_pull", "prior pull", decimals=2, show="page"),
        Column("shape_shift", "shape shift", decimals=2, show="page"),
    )
    layout: Layout
    # The model and its fits, for questions asked afterwards. It is neither saved nor pickled.
    live: object = None
    # What the sampler reported. `sample_stats` has it too, but costs the density at every draw.
    reported: Mapping[str, Any] | None = None

    def __init__(self, *, groups: Mapping[str, Any], **state: Any) -> None:
        super().__init__(**state)
        self.groups: Lazy[xr.Dataset | None] = Lazy(groups)

    @classmethod
    def build(
        cls,
        layout: Layout,
        table: Arrays,
        mle: Fit,
        map: Fit,
        findings: Iterable[Finding],
        provenance: Provenance,
        deferred: Mapping[str, Callable[[], Any]],
    ) -> Self:
        """`deferred` makes "information" and the groups of `idata` when they are needed."""
        groups = dict(deferred)
        arrays = {}
        if "information" in groups:
            frame = cache(groups.pop("information"))
            arrays = {
                f"information:{name}": partial(_information_column, frame, name)
                for name in ("label", *INFORMATION)
            }
        return cls(
            layout=layout,
            table=table,
            findings=findings,
            provenance=provenance,
            arrays=arrays,
            parts={"mle": mle, "map": map},
            groups=groups,
        )

    @property
    def mle(self) -> Fit:
        """The maximum-likelihood estimate, as `fit_mle` returns it.

        Examples
        --------
        >>> result.mle.log_likelihood
        """
        return self._fit("mle")

    @property
    def map(self) -> Fit:
        """The posterior mode, as `fit_map` returns it.

        Examples
        --------
        >>> result.map.point["theta"]
        """
        return self._fit("map")

    def _fit(self, name: str) -> Fit:
        fit = self.parts[name]
        assert isinstance(fit, Fit)
        return fit

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, in the form that every ArviZ function takes.

        The groups `mle` and `map` hold the same variables at each point, with no chain or draw.

        Examples
        --------
        >>> az.add_lines(az.plot_dist(result.idata), result.idata["mle"].dataset)
        """
        return xr.DataTree.from_dict({n: g for n, g in self.groups.items() if g is not None})

    def information(self) -> pd.DataFrame:
        """Each entry's prior and posterior entropy, and the KL divergence between them, in bits.

        `reason` says why a figure is missing.

        Examples
        --------
        >>> result.information().loc["theta", "kl"]
        """
        if "information:label" not in self.arrays:
            raise PointpostError(
                "This result holds no information table. Run pp.compare again, with any derived "
                "quantity as a Deterministic of the model."
            )
        index = pd.Index(self.arrays["information:label"], name="label")
        return pd.DataFrame({n: self.arrays[f"information:{n}"] for n in INFORMATION}, index)

    def state(self) -> dict[str, Any]:
        for position in self.detailed():
            self.mle.drawn_curve(position)
        parts = {"mle": self.mle.without_profiler(), "map": self.map.without_profiler()}
        return super().state() | {"groups": self.groups, "parts": parts}

    @property
    def posterior(self) -> xr.Dataset:
        """The draws alone. Unlike `idata`, this computes nothing."""
        draws = self.groups["posterior"]
        assert draws is not None
        return draws

    @cached_property
    def integrated(self) -> NDArray[np.bool_]:
        """Whether each entry was integrated out instead of maximised."""
        return self.column("mle_status") == Status.INTEGRATED

    @cached_property
    def maximised(self) -> NDArray[np.bool_]:
        """Whether each entry is neither integrated out nor fixed."""
        return ~self.integrated & (self.column("mle_status") != Status.FIXED)

    def importance(self) -> Array:
        """The gap from the MLE to the mean. Missing estimates lead and latent entries trail."""
        pull, shape = self.column("prior_pull"), self.column("shape_shift")
        gap = np.nan_to_num(np.abs(np.nan_to_num(pull) + shape))
        absent = np.isin([self.column("mle_status"), self.column("map_status")], NO_ESTIMATE)
        return gap / (1 + gap) + absent.any(axis=0) - ~self.maximised

    def detailed(self) -> list[int]:
        """The positions of the entries that get a panel on the page."""
        return entry_figures.detailed(self, ~self.maximised)


def _information_column(frame: Callable[[], pd.DataFrame], name: str) -> NDArray[Any]:
    values = frame().index if name == "label" else frame()[name]
    if name in ("label", "reason"):
        return np.array(values.fillna(""), dtype=str)
    return values.to_numpy(dtype=float)

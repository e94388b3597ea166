"""What every result can do."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from pointpost.errors import PointpostError
from pointpost.numerics.objective import Array
from pointpost.render import exports, text
from pointpost.render.charts import Figure
from pointpost.render.content import Chapter, Remark, Rows, Section
from pointpost.results import storage
from pointpost.results.columns import Column
from pointpost.results.files import PathLike, deliver
from pointpost.results.findings import Finding
from pointpost.results.layout import Layout
from pointpost.results.lazy import Lazy
from pointpost.results.provenance import Provenance
from pointpost.results.rounded import rounded_rows

type Arrays = Mapping[str, NDArray[Any] | Callable[[], NDArray[Any]]]

TERMINAL_ROWS = 60
PAGE_ROWS = 5000


class Result(ABC):
    """A table with findings, figures and a record of how it was made.

    A subclass lives in the module of this package that its `kind` names, which is how `load`
    finds it. It declares its columns, its headline and its figures, as `PriorPath` shows. It has
    no state but the constructor's arguments, which are what is saved and pickled.

    Parameters
    ----------
    layout
        Gives the last level of the rows, `label`. None if the rows have no labels.
    levels
        The levels of the rows before `label`, in order. Rows are the product of all levels.
    table
        One array for each column, flat or shaped as the levels. Entries that `columns` does not
        name, such as Monte Carlo errors, are kept but not shown. A callable is called on first use.
    details
        Any other JSON values.
    arrays
        Any other arrays of numbers or strings, of any shape. A callable is called on first use.
    parts
        Other results that this one holds.
    """

    kind: ClassVar[str]
    title: str
    columns: ClassVar[tuple[Column, ...]]

    def __init__(
        self,
        *,
        layout: Layout | None,
        table: Arrays,
        findings: Iterable[Finding],
        provenance: Provenance,
        levels: Mapping[str, ArrayLike] | None = None,
        details: Mapping[str, Any] | None = None,
        arrays: Arrays | None = None,
        parts: Mapping[str, "Result"] | None = None,
    ) -> None:
        self.layout = layout
        self.levels = {name: np.asarray(values) for name, values in (levels or {}).items()}
        self.table: Lazy[NDArray[Any]] = Lazy(table)
        self.findings = list(findings)
        self.provenance = provenance
        self.details = dict(details or {})
        self.arrays: Lazy[NDArray[Any]] = Lazy(arrays or {})
        self.parts = dict(parts or {})

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            storage.KINDS[cls.kind] = cls

    # What a subclass gives.

    @abstractmethod
    def headline(self) -> list[str]:
        """The answer, in two or three plain sentences."""

    @abstractmethod
    def figures(self) -> list[Figure]:
        """The main figure, then any others. Each limits its size and says what it leaves out."""

    def methods(self) -> str:
        """What was done, in sentences fit for a paper."""
        return ""

    def diagnostics(self) -> list[Section]:
        """Anything else for the end of the page."""
        return []

    def importance(self) -> Array:
        """A score for each label. A display that cannot show them all keeps the highest."""
        named = {label for finding in self.findings for label in finding.labels}
        return np.array([label in named for label in self.labels], dtype=float)

    def facts(self) -> dict[str, Any]:
        """What a regression test holds besides the table: floats tightly and all else exactly."""
        options = self.provenance.options
        return {name: options[name] for name in ("ci_prob", "ci_kind") if name in options}

    def state(self) -> dict[str, Any]:
        """The constructor's arguments, with all that the page will need."""
        names = "layout levels table findings provenance details arrays parts"
        return {name: getattr(self, name) for name in names.split()}

    # The numbers.

    @property
    def labels(self) -> list[str]:
        return self.layout.labels if self.layout else []

    @cached_property
    def row_levels(self) -> dict[str, list[Any]]:
        """The values of each level of the rows, `label` included."""
        levels = {name: values.tolist() for name, values in self.levels.items()}
        return levels | ({"label": self.labels} if self.layout else {})

    def column(self, name: str) -> NDArray[Any]:
        """An entry of the table, with one value for each row."""
        values = np.ravel(self.table[name])
        return values.astype(str) if values.dtype.kind in "OT" else values

    def grid(self, name: str) -> NDArray[Any]:
        """An entry of the table, with one axis for each level of the rows."""
        return self.column(name).reshape([len(level) for level in self.row_levels.values()])

    def labels_where(self, chosen: NDArray[np.bool_]) -> list[str]:
        return [self.labels[position] for position in np.flatnonzero(chosen)]

    def foremost(self, most: int) -> list[int]:
        """The positions of the labels that matter most, in that order."""
        return np.argsort(-self.importance(), kind="stable")[:most].tolist()

    def summary(self) -> pd.DataFrame:
        """The table, unrounded."""
        names, levels = list(self.row_levels), list(self.row_levels.values())
        index = (
            pd.MultiIndex.from_product(levels, names=names)
            if len(levels) > 1
            else pd.Index(levels[0], name=names[0])
        )
        columns = {
            c.name: pd.array(self.column(c.name), dtype="boolean")
            if c.kind == "verdict"
            else self.column(c.name)
            for c in self.columns
        }
        return pd.DataFrame(columns, index)

    @cached_property
    def data(self) -> xr.Dataset:
        """The numbers of `summary()` with the model's dims and coords.

        As in ArviZ, the columns lie along `summary`: `data["theta"].sel(summary="mle")`. Verdicts
        are 1, 0 or NaN. A result with no labels has one variable for each column.
        """
        names = [column.name for column in self.columns if column.kind != "status"]
        if self.layout is None:
            return xr.Dataset({n: (tuple(self.levels), self.grid(n)) for n in names}, self.levels)
        taken = {*self.layout.dims, *self.layout.coords}
        leading = {
            f"{name}_" if name in taken else name: values
            for name, values in {"summary": np.array(names), **self.levels}.items()
        }
        stacked = np.stack([self.grid(name) for name in names]).astype(float)
        return self.layout.dataset(stacked, tuple(leading)).assign_coords(leading)

    # Displays.

    def rows(self, most: int | None = None, brief: bool = False) -> Rows:
        """The rounded table, cut to about `most` rows."""
        return rounded_rows(self, most, brief)

    def heading(self, column: Column) -> str:
        """A column's title, with the width of the intervals in place of `{ci}`."""
        return column.title.replace("{ci}", self.provenance.ci_percent)

    def remarks(self) -> list[Remark]:
        return [Remark(finding.severity, finding.message) for finding in self.findings]

    def chapter(self) -> Chapter:
        return Chapter(
            title=self.title,
            headline=self.headline(),
            remarks=self.remarks(),
            figures=self.figures(),
            rows=self.rows(PAGE_ROWS),
            diagnostics=self.diagnostics(),
            methods=self.methods(),
            model=self.provenance.model_section(),
            record=self.provenance.record(),
        )

    def preface(self) -> list[str]:
        """What the terminal and the notebook say just before the findings."""
        return self.headline()

    def __repr__(self) -> str:
        return text.display(self.rows(TERMINAL_ROWS, brief=True), self.preface(), self.remarks())

    def _repr_html_(self) -> str:
        from pointpost.render.page import notebook

        return notebook(self.rows(TERMINAL_ROWS, brief=True), self.preface(), self.remarks())

    def plot(self, figure: int = 0) -> Any:
        """Draw one of the page's figures, the main one by default, as a matplotlib Figure."""
        from pointpost.render.mpl import draw

        figures = self.figures()
        if figure not in range(len(figures)):
            titles = "; ".join(f"{i} ({each.title})" for i, each in enumerate(figures))
            raise PointpostError(f"There is no figure {figure!r}. Choose from {titles}.")
        return draw(figures[figure])

    # Files. Each `to_` method returns its text, and also writes it if given a path.

    def to_html(self, path: PathLike | None = None, *, title: str | None = None) -> str:
        """The report: one page that opens offline."""
        return write_page([self], path, title)

    def to_csv(self, path: PathLike | None = None) -> str:
        return deliver(exports.to_csv(self.summary()), path)

    def to_json(self, path: PathLike | None = None) -> str:
        document = {
            "kind": self.kind,
            "headline": self.headline(),
            "summary": exports.json_rows(self.summary()),
            "findings": [asdict(finding) for finding in self.findings],
            "provenance": asdict(self.provenance),
        }
        return deliver(json.dumps(document, indent=1, ensure_ascii=False) + "\n", path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        return deliver(exports.to_markdown(self.rows()), path)

    def to_latex(self, path: PathLike | None = None) -> str:
        return deliver(exports.to_latex(self.rows()), path)

    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which `pointpost.load`, xarray and ArviZ all open."""
        return storage.save(self, path)

    def __getstate__(self) -> dict[str, Any]:
        return self.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)


def write_page(results: Sequence[Result], path: PathLike | None, title: str | None) -> str:
    from pointpost.render.page import page

    return deliver(page([result.chapter() for result in results], title), path)

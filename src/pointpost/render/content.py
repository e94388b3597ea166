"""What a result hands over to be displayed. All text is plain: each display escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pointpost.render.charts import Figure


@dataclass(frozen=True)
class Rows:
    """A table, already rounded and worded. Its first `n_keys` columns name the row."""

    header: Sequence[str]
    cells: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    n_keys: int = 1
    note: str = ""


@dataclass(frozen=True)
class Remark:
    severity: str
    message: str


@dataclass(frozen=True)
class Section:
    """A heading, then paragraphs and a table."""

    title: str
    paragraphs: Sequence[str] = ()
    rows: Rows | None = None


@dataclass(frozen=True)
class Chapter:
    """One result on a page. The first figure stands above the table and the others below it."""

    title: str
    headline: Sequence[str]
    remarks: Sequence[Remark]
    figures: Sequence[Figure]
    rows: Rows
    diagnostics: Sequence[Section]
    methods: str
    model: Section
    record: Sequence[tuple[str, str]]

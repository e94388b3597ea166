"""The terminal display."""

from collections.abc import Sequence
from textwrap import fill

from rich.cells import cell_len

from .content import Remark, Rows

WIDTH = 100
# Trouble is capitalised, so that it shows without colour.
PREFIXES = {"error": "ERROR: ", "warning": "WARNING: ", "info": ""}


def padded(rows: Rows) -> list[list[str]]:
    """The header and the cells, each column as wide as its widest cell."""
    lines = [[" ".join(cell.split()) for cell in line] for line in (rows.header, *rows.cells)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def pad(cell: str, width: int, numeric: bool) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if numeric else cell + space

    return [list(map(pad, line, widths, rows.numeric)) for line in lines]


def display(rows: Rows, headline: Sequence[str], remarks: Sequence[Remark]) -> str:
    table = ["  ".join(line).rstrip() for line in padded(rows)]
    bullets = [
        fill(f"- {PREFIXES[r.severity]}{r.message}", WIDTH, subsequent_indent="  ") for r in remarks
    ]
    parts = ["\n".join(table), fill(rows.note, WIDTH), fill(" ".join(headline), WIDTH)]
    return "\n\n".join(filter(None, [*parts, "\n".join(bullets)]))

"""What a result has to say, in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

type Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One fact about a result. An `error` voids numbers, a `warning` qualifies them."""

    code: str
    severity: Severity
    labels: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


def name_list(labels: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, cut short when there are many."""
    if len(labels) > most:
        return f"{', '.join(labels[: most - 1])} and {len(labels) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))

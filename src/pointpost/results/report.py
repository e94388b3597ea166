"""Several results on one page."""

from pointpost.errors import PointpostError
from pointpost.results.base import Result, write_page
from pointpost.results.files import PathLike


def report(*results: Result, path: PathLike | None = None, title: str | None = None) -> str:
    """One HTML page for all of `results`, comparisons first. It is written to `path` if given."""
    if not results:
        raise PointpostError("report needs a result: pp.report(result, path='report.html').")
    for result in results:
        if not isinstance(result, Result):
            raise PointpostError(
                f"report takes results, not a {type(result).__name__}. Pass them one by one and "
                "name the file: pp.report(first, second, path='report.html')."
            )
    return write_page(sorted(results, key=lambda r: r.kind != "comparison"), path, title)

"""A page of prose, tables and figures, in the order given."""

from collections.abc import Sequence
from dataclasses import dataclass

from pointpost.render.charts import Figure
from pointpost.render.content import Remark, Rows
from pointpost.render.page import TEMPLATES


@dataclass(frozen=True)
class Link:
    """A paragraph that opens with a link to a page in the same folder."""

    page: str
    title: str
    about: str = ""


type Block = str | Link | Rows | Remark | Figure


def article_page(title: str, blocks: Sequence[Block], closing: Sequence[str]) -> str:
    kinds = [(type(block).__name__, block) for block in blocks]
    return TEMPLATES.get_template("article.html").render(title=title, blocks=kinds, closing=closing)

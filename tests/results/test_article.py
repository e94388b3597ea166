import pandas as pd
import pytest

import pointpost as pp


def test_text_stays_text():
    table = pd.DataFrame({"<b>": ["<i>", "x"], "value": [1 / 3, 2.0]})
    link = pp.Link("javascript:alert(1)", "<u>")
    page = pp.article("<title>", "<script>", "# <em>", table, link)
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>", "<em>", "<script>", '"javascript'))
    assert "<h2>&lt;em&gt;</h2>" in page
    assert "<td>0.3333</td>" in page


def test_a_path_among_the_blocks_is_refused(tmp_path):
    with pytest.raises(pp.PointpostError, match="path="):
        pp.article("Title", tmp_path / "page.html")

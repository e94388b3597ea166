import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import synthetic

from pointpost.results.layout import Layout


def named(name):
    return synthetic.sweep(Layout({name: ()}, {}), shift=-1)


def test_csv_is_unrounded(tmp_path):
    result = synthetic.comparison(synthetic.AWKWARD, statuses={1: "infinite"})
    result.to_csv(tmp_path / "r.csv")
    table = pd.read_csv(tmp_path / "r.csv", index_col="label")
    assert list(table.index) == result.labels
    np.testing.assert_allclose(table[["mle", "mean"]], result.summary()[["mle", "mean"]], 1e-12)


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", " =a", "\t=a"])
def test_a_formula_stays_text(name):
    _, first, _ = csv.reader(io.StringIO(named(name).to_csv()))
    assert first == ["5", f"'{name}", "-1.0"]


def test_json_is_strict():
    result = synthetic.comparison(statuses={1: "infinite", 2: "unidentified"})
    rows = json.loads(result.to_json(), parse_constant=pytest.fail)["summary"]
    assert [row["mle"] for row in rows] == [0.005, "inf", None]
    assert [row["mle_in_ci"] for row in rows] == [True, None, None]


def test_markdown_escapes_its_own_syntax():
    lines = named("1|g_<b>").to_markdown().splitlines()
    assert lines[2] == r"|  5 | 1\|g\_\<b\> | -1.0 |"


def test_latex_escapes_its_own_syntax():
    lines = named(r"a_[$5 & 9%]\x").to_latex().splitlines()
    assert lines[0] == r"\begin{tabular}{rlr}"
    assert lines[4] == r"5 & a\_{[}\$5 \& 9\%{]}\textbackslash{}x & $-$1.0 \\"

"""Published answers, read in place from `../shared/reference`. Their licences keep them out."""

import json
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2] / "shared" / "reference"


def read(name):
    path = ROOT / name
    if not path.exists():
        pytest.skip(f"reference data not found: shared/reference/{name}")
    if path.suffix == ".json":
        return json.loads(path.read_text())
    return pd.read_csv(path)


def classic(name):
    """A data set and its recomputed answers."""
    return read(f"classic/{name}.csv"), read("classic/classic.json")[name]["recomputed"]

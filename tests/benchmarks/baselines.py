"""How often `assert_matches` raises a false alarm, and how often it catches a real shift."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pointpost as pp
from pointpost.results.lazy import Lazy

MODELS = ("coin", "gaussian", "eight_schools")
SEEDS = 50
SHIFT = 0.25


def fails(result, path):
    try:
        pp.testing.assert_matches(result, path)
    except AssertionError:
        return True
    return False


def shifted(result):
    """The result with the posterior of its first entry alone moved by SHIFT sd."""
    moved = object.__new__(type(result))
    table = {name: values.copy() for name, values in result.table.items()}
    for name in ("mean", "median", "ci_lower", "ci_upper"):
        table[name][0] += SHIFT * table["sd"][0]
    vars(moved).update(vars(result), table=Lazy(table))
    return moved


def main():
    print(f"| model | seeds | false alarms | shifts of {SHIFT} sd caught |")
    print("| --- | ---: | ---: | ---: |")
    passed = True
    for name in MODELS:
        problem = pp.Problem(pp.models.GALLERY[name]())
        options = {"progressbar": False, "interval": "wald"}
        results = (pp.compare(problem, random_seed=seed, **options) for seed in range(SEEDS + 1))
        with TemporaryDirectory() as folder:
            path = Path(folder, "baseline.json")
            pp.testing.assert_matches(next(results), path, update=True)
            outcomes = [(fails(result, path), fails(shifted(result), path)) for result in results]
        alarms, caught = map(sum, zip(*outcomes, strict=True))
        print(f"| {name} | {SEEDS} | {alarms} | {caught} |", flush=True)
        passed &= alarms == 0 and caught == SEEDS
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

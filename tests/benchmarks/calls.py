"""Time every public call and command, and how time and memory grow with the job.

    python tests/benchmarks/calls.py [calls] [commands] [edits] [growth]

Every figure is from a fresh process. A cold one starts from empty compile caches, and leaves them
for the warm one. Calls exclude imports, and commands include them.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pymc as pm

import pointpost as pp

SIZES = {"small": (100, 3), "large": (10_000, 10)}
OPTIONS = {"random_seed": 1, "progressbar": False}

CALLS = {
    "fit_mle": lambda model: pp.fit_mle(model, **OPTIONS),
    "fit_mle, sandwich": lambda model: pp.fit_mle(model, interval="sandwich", **OPTIONS),
    "fit_mle, reml": lambda model: pp.fit_mle(model, reml=True, **OPTIONS),
    "fit_mle, fixed": lambda model: pp.fit_mle(model, fixed={"alpha": 0}, **OPTIONS),
    "fit_map": lambda model: pp.fit_map(model, **OPTIONS),
    "compare": lambda model: pp.compare(model, **OPTIONS),
    "compare_models": lambda model: pp.compare_models(
        {"null": pp.Problem(model, fixed={"alpha": 0}), "full": model}, **OPTIONS
    ),
    "predict": lambda model: pp.predict(model, {"X": model["X"].get_value()[:100]}, **OPTIONS),
    "learning_curve": lambda model: pp.learning_curve(model, **OPTIONS),
    "prior_path": lambda model: pp.prior_path(model, **OPTIONS),
    "cross_validate": lambda model: pp.cross_validate(model, **OPTIONS),
    "study": lambda model: pp.study(model, replicates=40, **OPTIONS),
}
# Each is the first use of a finished comparison.
USES = {
    "idata": lambda result: result.idata,
    "information": lambda result: result.information(),
    "derive": lambda result: result.derive(ratio=lambda v: v["beta"][0] / v["beta"][1]),
    "plot": lambda result: result.plot().savefig("plot.png"),
    "to_html": lambda result: result.to_html("page.html"),
    "save": lambda result: result.save("saved.nc"),
    "assert_matches": lambda result: pp.testing.assert_matches(result, "pinned.json", update=True),
}


def gamma_regression(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = rng.gamma(3, np.exp(X @ rng.normal(0, columns**-0.5, columns)) / 3)
    with pm.Model() as model:
        X, shape = pm.Data("X", X), pm.HalfNormal("shape", 10)
        mean = pm.math.exp(pm.Normal("alpha", 0, 2) + X @ pm.Normal("beta", 0, 2, shape=columns))
        pm.Deterministic("mean", mean)
        pm.Gamma("y", alpha=shape, beta=shape / mean, observed=y, shape=X.shape[0])
    return model


def measure(name, rows, columns, draws=None):
    """Prints seconds, and the growth in peak memory in MB."""
    for call in CALLS:
        getattr(pp, call.partition(",")[0])
    OPTIONS.update({"draws": draws} if draws else {})
    subject = gamma_regression(rows, columns)
    subject = CALLS["compare"](subject) if name in USES else subject
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    (CALLS | USES)[name](subject)
    seconds = time.perf_counter() - began
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(json.dumps([seconds, grown / 1024]))


def run(folder, *command):
    """What the command printed, and its seconds."""
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | caches, cwd=folder, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return done.stdout, time.perf_counter() - began


def measured(folder, *arguments):
    return json.loads(run(folder, sys.executable, __file__, "--measure", json.dumps(arguments))[0])


def show(*cells):
    print("| " + " | ".join(c if isinstance(c, str) else f"{c:.2f}" for c in cells) + " |")
    sys.stdout.flush()


def calls():
    show("call", *(f"{size}, {cache}" for size in SIZES for cache in ("cold", "warm")))
    for name in CALLS:
        cells = []
        for size in SIZES.values():
            with tempfile.TemporaryDirectory() as folder:
                cells += [measured(folder, name, *size)[0] for _ in range(2)]
        show(f"`{name}`", *cells)
    with tempfile.TemporaryDirectory() as folder:
        for name in USES:
            small, large = (measured(folder, name, *size)[0] for size in SIZES.values())
            show(f"`{name}`", "", small, "", large)


def commands():
    script = Path(sys.executable).with_name("pointpost")
    show("command", "cold", "warm")
    for code in ("import pymc", "import pointpost"):
        with tempfile.TemporaryDirectory() as folder:
            show(f"`{code}`", *(run(folder, sys.executable, "-c", code)[1] for _ in range(2)))
    lines = [["--help"], ["demo"], ["gallery -o pages"]]
    lines += [[f"compare {size}.py -o {size}.nc", f"report {size}.nc"] for size in SIZES]
    for group in lines:
        with tempfile.TemporaryDirectory() as folder:
            for size, shape in SIZES.items():
                Path(folder, f"{size}.py").write_text(
                    f"import runpy\nmodel = runpy.run_path({__file__!r})['gamma_regression']{shape}"
                )
            for line in group:
                seconds = [run(folder, script, *line.split())[1] for _ in range(2)]
                show(f"`pointpost {line}`", *seconds)


def grouped_counts(sd=2.0, seed=0, rows=600, columns=4, groups=30, prior=pm.HalfNormal):
    rng = np.random.default_rng(seed)
    X, group = rng.normal(size=(rows, columns)), np.arange(rows) % groups
    y = rng.poisson(np.exp(1 + 0.2 * X.sum(axis=1) + rng.normal(0, 0.5, groups)[group]))
    with pm.Model() as model:
        level = pm.Normal("level", pm.Normal("alpha", 0, sd), prior("tau", 1), shape=groups)
        eta = level[group] + X @ pm.Normal("beta", 0, sd, shape=columns)
        pm.Poisson("y", pm.math.exp(eta), observed=y)
    return model


def edits():
    with tempfile.TemporaryDirectory() as folder:
        print(run(folder, sys.executable, __file__, "--edits")[0].decode(), end="")


def measure_edits():
    """In one process: the first run after each change, and then a repeat of it."""

    def seconds(model):
        began = time.perf_counter()
        CALLS["compare"](model)
        return time.perf_counter() - began

    show("changed", "first", "repeat")
    seconds(grouped_counts())
    changes = {"sd": 0.7, "seed": 1, "rows": 900, "columns": 6, "groups": 45}
    for name, value in (changes | {"prior": pm.HalfCauchy}).items():
        show(name, *(seconds(grouped_counts(**{name: value})) for _ in range(2)))


def growth():
    show("rows", "coefficients", "draws", "seconds", "added MB")
    jobs = [(10_000, 10, 1000), (100_000, 10, 1000), (10_000, 100, 1000), (10_000, 10, 10_000)]
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs:
            measured(folder, "fit_map", *job[:2])
            seconds, memory = measured(folder, "compare", *job)
            show(*(f"{number:,}" for number in job), seconds, f"{memory:.0f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*json.loads(sys.argv[2]))
    elif sys.argv[1:] == ["--edits"]:
        measure_edits()
    else:
        parts = {"calls": calls, "commands": commands, "edits": edits, "growth": growth}
        for part in sys.argv[1:] or parts:
            parts[part]()

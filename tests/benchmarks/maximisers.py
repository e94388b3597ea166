"""How right, and how fast, the maximiser is beside its peers.

python tests/benchmarks/maximisers.py nist    digits reached on NIST's certified regressions
python tests/benchmarks/maximisers.py large   1,000 parameters and 10,000 rows
"""

import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pymc as pm
from iminuit import Minuit
from scipy.optimize import least_squares
from scipy.special import expit

from pointpost import fit_mle

sys.path.append(str(Path(__file__).parents[1]))
import nist


def by_pointpost(name, start, residuals):
    table = fit_mle(nist.model(name), initvals=start, interval="wald").summary()
    return table.estimate[list(start)], (table.status == "ok").all()


def by_find_map(name, start, residuals):
    found = pm.find_MAP(
        model=nist.model(name),
        initvals={label: float(value) for label, value in start.items()},
        jitter=False,
        return_inferencedata=True,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    return [found.posterior[label].item() for label in start], found.optimizer_result[
        "success"
    ].item()


def by_iminuit(name, start, residuals):
    def loss(coefficients):
        """Minus the log-likelihood, with sigma at its best."""
        misses = residuals(coefficients)
        return len(misses) / 2 * np.log(misses @ misses)

    minuit = Minuit(loss, np.array(list(start.values()), float))
    minuit.errordef = Minuit.LIKELIHOOD
    return np.array(minuit.migrad().values), minuit.valid


def by_least_squares(name, start, residuals):
    found = least_squares(residuals, list(start.values()))
    return found.x, found.success


def certified():
    """Each method has its default settings. A cell has the least digits from each start."""
    methods = {
        "pointpost": by_pointpost,
        "`find_MAP`": by_find_map,
        "iminuit": by_iminuit,
        "`least_squares`": by_least_squares,
    }
    solved, misled = dict.fromkeys(methods, 0), dict.fromkeys(methods, 0)
    print("| problem | " + " | ".join(methods) + " |\n" + "| --- " * (1 + len(methods)) + "|")
    for name in nist.NAMES:
        record, y, mean = nist.problem(name)

        def residuals(coefficients, record=record, y=y, mean=mean):
            return y - mean(dict(zip(nist.coefficient_names(record), coefficients, strict=True)))

        cells = []
        for title, method in methods.items():
            digits = []
            for start in nist.starts(record):
                estimate, success = method(name, start, residuals)
                error = np.nan_to_num(
                    np.abs(np.array(estimate) / record["certified"] - 1).max(), nan=1
                )
                digits.append(int(np.clip(-np.log10(error + 1e-300), 0, 11)))
                solved[title] += error < 1e-4
                misled[title] += bool(success) and error > 0.01
            cells.append(", ".join(map(str, digits)))
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
    for title, counts in (
        ("pairs right to 4 digits", solved),
        ("successes off by over 1%", misled),
    ):
        print(f"| **{title}** | " + " | ".join(f"**{count}**" for count in counts.values()) + " |")


def large(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 1000))
    y = rng.binomial(1, expit(X @ rng.normal(0, 0.03, 1000)))
    with pm.Model():
        pm.Bernoulli("y", logit_p=X @ pm.Normal("beta", 0, 5, shape=1000), observed=y)
        began = time.perf_counter()
        if method == "fit_mle":
            assert set(fit_mle().summary().status) == {"ok"}
        else:
            point = pm.find_MAP(jitter=False, return_inferencedata=False, progressbar=False)
            pm.find_hessian(point)
    seconds, memory = (
        time.perf_counter() - began,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(f"| {method} | {seconds:.1f} | {memory / 1024:.0f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["nist"]:
            certified()
        case ["large"]:
            print("| call, each run twice | seconds | MB |\n| --- | --- | --- |", flush=True)
            for method in ["fit_mle"] * 2 + ["find_MAP and find_hessian"] * 2:
                subprocess.run([sys.executable, __file__, "large", method], check=True)
        case ["large", method]:
            large(method)
        case _:
            sys.exit(__doc__)

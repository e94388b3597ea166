"""Time from a built model to the table: `pp.compare` beside the plain script and stronger peers.

    python tests/benchmarks/compare.py [MODEL ...] [--peers]

Every run is a fresh process, with imports excluded. The cold run starts from empty compile caches,
and leaves them for the warm one. `--peers` adds nutpie's low-rank mass matrix and CmdStan, which
is found through the CMDSTAN environment variable.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import scipy.optimize
from pymc.blocking import DictToArrayBijection
from pymc.pytensorf import join_nonshared_inputs
from zoo import HIERARCHICAL, MANY_PARAMETERS, MODELS

from pointpost import compare

_REGRESSION = """
data {{ int N; int K; matrix[N, K] X; {data} }}
parameters {{ real alpha; vector[K] beta; {parameters} }}
model {{ alpha ~ normal(0, 5); beta ~ normal(0, 5); {model} }}"""

STAN = {
    "coin": """data { int N; array[N] int y; } parameters { real<lower=0, upper=1> theta; }
        model { theta ~ beta(9, 3); y ~ bernoulli(theta); }""",
    "linear": _REGRESSION.format(
        data="vector[N] y;",
        parameters="real<lower=0> sigma;",
        model="sigma ~ normal(0, 5); y ~ normal_id_glm(X, alpha, beta, sigma);",
    ),
    "logistic": _REGRESSION.format(
        data="array[N] int y;", parameters="", model="y ~ bernoulli_logit_glm(X, alpha, beta);"
    ),
    "poisson": _REGRESSION.format(
        data="array[N] int y;", parameters="", model="y ~ poisson_log_glm(X, alpha, beta);"
    ),
    "schools": """data { int N; vector[N] y; vector[N] se; }
        parameters { real mu; real<lower=0> tau; vector[N] z; }
        model { mu ~ normal(0, 5); tau ~ cauchy(0, 5); z ~ std_normal();
        y ~ normal(mu + tau * z, se); }""",
}


def ours(model, _):
    return compare(model, random_seed=1, progressbar=False).summary()


def plain(model, _, low_rank=False, **sampling):
    start = model.initial_point()
    (loss,), flat = join_nonshared_inputs(start, [-model.observedlogp], model.value_vars)
    function = pm.compile([flat], [loss, pm.gradient(loss, [flat])])
    scipy.optimize.minimize(
        function, DictToArrayBijection.map(start).data, jac=True, method="L-BFGS-B"
    )
    pm.find_MAP(model=model, jitter=False, return_inferencedata=True, progressbar=False)
    if low_rank:
        compiled = nutpie.compile_pymc_model(model)
        trace = nutpie.sample(compiled, chains=4, seed=1, adaptation="low_rank", progress_bar=False)
    else:
        options = {"chains": 4, "cores": os.cpu_count(), "random_seed": 1, "progressbar": False}
        trace = pm.sample(
            model=model,
            nuts_sampler="nutpie",
            compute_convergence_checks=False,
            **options | sampling,
        )
    return az.summary(trace, ci_prob=0.95, round_to="none")


def stan(_, data):
    """The MAP and the posterior. The MLE would need a second program."""
    import cmdstanpy

    file = Path(os.environ["NUMBA_CACHE_DIR"]) / "program.stan"
    source = STAN[data.pop("program")]
    if not file.exists():
        file.write_text(source)
    program = cmdstanpy.CmdStanModel(stan_file=file)
    program.optimize(data, seed=1)
    trace = program.sample(data, chains=4, seed=1, show_progress=False)
    return az.summary(az.from_cmdstanpy(trace), ci_prob=0.95, round_to="none")


RUNNERS = {"ours": ours, "plain": plain, "low_rank": lambda *a: plain(*a, True), "stan": stan}


def measure(runner, name):
    warnings.simplefilter("ignore")
    model, data = MODELS[name]()
    began = time.perf_counter()
    table = RUNNERS[runner](model, data)
    seconds = time.perf_counter() - began
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([seconds, table.ess_bulk.min(), table.ess_tail.min(), memory]))


def run(runner, name, cache):
    """Seconds, least bulk ESS, least tail ESS, and peak memory in MB."""
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
    command = [sys.executable, __file__, name, "--measure", runner]
    done = subprocess.run(command, env=os.environ | caches, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return np.array(json.loads(done.stdout.splitlines()[-1]))


def ratios(own, peer):
    """In time, and in bulk and tail ESS per second."""
    return peer[0] / own[0] * np.array([1, own[1] / peer[1], own[2] / peer[2]])


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main(names, peers):
    columns = ["model", "plain s", "pointpost s", "time", "bulk ESS/s", "tail ESS/s", "cold time"]
    columns += ["MB, plain / ours", *(["low-rank", "CmdStan", "with compile"] * peers)]
    show(*columns)
    show(*["---"] * len(columns))
    results = {}
    for name in names:
        with tempfile.TemporaryDirectory() as mine, tempfile.TemporaryDirectory() as theirs:
            cold, warm = (run("ours", name, mine) for _ in range(2))
            plain_cold, plain_warm = (run("plain", name, theirs) for _ in range(2))
            results[name] = [*ratios(warm, plain_warm), plain_cold[0] / cold[0]]
            cells = [
                f"{plain_warm[0]:.1f}",
                f"{warm[0]:.2f}",
                *(f"{r:.1f}×" for r in results[name]),
            ]
            cells.append(f"{plain_warm[3]:.0f} / {warm[3]:.0f}")
            if peers:
                pairs = [(warm, run("low_rank", name, theirs))]
                if MODELS[name]()[1]:
                    stan_cold, stan_warm = (run("stan", name, theirs) for _ in range(2))
                    pairs += [(warm, stan_warm), (cold, stan_cold)]
                cells += ["{:.1f}× ({:.1f}×)".format(*ratios(*pair)) for pair in pairs]
                cells += [""] * (3 - len(pairs))
        show(name, *cells)
    plain_models = MODELS.keys() - HIERARCHICAL - MANY_PARAMETERS
    for title, wanted in (("no latents", plain_models), ("hierarchical", HIERARCHICAL)):
        if rows := [row for name, row in results.items() if name in wanted]:
            means = [f"{geometric_mean(column):.1f}×" for column in zip(*rows, strict=True)]
            show(f"geometric mean, {title}", "", "", *means, *[""] * (len(columns) - 7))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--measure", choices=RUNNERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure, arguments.models[0])
    else:
        main(arguments.models, arguments.peers)

"""Simulation studies against an expert's nutpie loop, a CmdStan loop and a statsmodels loop.

    study.py [--scale 0.1] [--empty-cache] [--only posterior|points] [MODEL ...]

Every contestant runs in a fresh process. Its clock starts after its own imports, so compiling and
starting workers count. The compile caches have seen one other model, as on a machine in use, or
nothing with `--empty-cache`. CmdStan's program is compiled beforehand. CmdStan is found through
the CMDSTAN environment variable, and left out without it. conda-forge's build needs its own
compiler, so activate its environment or set CXX.

The loops take the same time for each replicate, so they run a tenth of them and the rest is
extrapolated, unless `--full` is given. pointpost always runs them all.
"""

import argparse
import json
import logging
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit

REPLICATES = {"posterior": 400, "points": 20_000}
CHAINS, DRAWS, PRIOR_SD, TARGET = 4, 1000, 2.5, 2.0
ESS_REPLICATES = 40


@dataclass(frozen=True)
class GLM:
    family: str
    rows: int
    correlation: float
    truth: tuple[float, ...]

    @property
    def design(self):
        noise = np.random.default_rng(0).normal(size=(self.rows, len(self.truth)))
        shared = np.sqrt(self.correlation) * noise[:, :1]
        return np.c_[np.ones(self.rows), shared + np.sqrt(1 - self.correlation) * noise[:, 1:]]

    def simulate(self, design, rng):
        linear = design @ self.truth
        if self.family == "logistic":
            return rng.binomial(1, expit(linear))
        return rng.poisson(np.exp(linear)) if self.family == "poisson" else rng.normal(linear, 1)

    def pymc(self):
        import pymc as pm

        design = self.design
        with pm.Model() as model:
            y = pm.Data("y", self.simulate(design, np.random.default_rng(1)))
            linear = design @ pm.Normal("beta", 0, PRIOR_SD, shape=len(self.truth))
            if self.family == "logistic":
                pm.Bernoulli("response", logit_p=linear, observed=y)
            elif self.family == "poisson":
                pm.Poisson("response", pm.math.exp(linear), observed=y)
            else:
                pm.Normal("response", linear, pm.HalfNormal("sigma", PRIOR_SD), observed=y)
        return model


MODELS = {
    "logistic": GLM("logistic", 100, 0.3, (0.3, 1.0, -0.5)),
    "poisson": GLM("poisson", 60, 0.3, (1.0, 0.4, -0.3, 0.0)),
    "linear": GLM("linear", 50, 0.3, (1.0, 0.5, -0.5)),
}


OTHER_MODEL = {"other": GLM("logistic", 80, 0.0, (0.0, 0.5))}

STAN = """
data {
  int n, d, family, prior;
  real prior_sd;
  matrix[n, d] X;
  vector[n] y;
}
transformed data {
  array[n] int counts = to_int(to_array_1d(y));
}
parameters {
  vector[d] beta;
  array[family == 2] real<lower=0> sigma;
}
model {
  if (prior) {
    beta ~ normal(0, prior_sd);
    sigma ~ normal(0, prior_sd);
  }
  if (family == 0) counts ~ bernoulli_logit_glm(X, 0, beta);
  else if (family == 1) counts ~ poisson_log_glm(X, 0, beta);
  else y ~ normal_id_glm(X, 0, beta, sigma[1]);
}
"""


def least_ess(draws):
    """Of draws by chain, draw and parameter."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(np.moveaxis(draws, 2, 0), method="bulk").min())


def loop(began, glm, replicate, count, run):
    """The time of `count` replicates, from that of `run`. ESS is worked out off the clock."""
    rng, design, kept = np.random.default_rng(2), glm.design, []
    set_up = time.perf_counter()
    for number in range(run):
        draws = replicate(glm.simulate(design, rng), number + 1)
        if draws is not None and len(kept) < ESS_REPLICATES:
            kept.append(draws)
    seconds = set_up - began + (time.perf_counter() - set_up) * count / run
    return seconds, np.mean([*map(least_ess, kept)]) if kept else np.nan


def pointpost(glm, task, count, run):
    import pointpost as pp

    study, model = pp.study, glm.pymc()
    truth = {"beta": glm.truth} | ({"sigma": 1.0} if glm.family == "linear" else {})
    options = {"estimators": ["mle", "map"], "interval": "wald"} if task == "points" else {}
    began = time.perf_counter()
    result = study(model, truth, replicates=count, random_seed=1, progressbar=False, **options)
    seconds = time.perf_counter() - began
    assert result.summary()["n_failed"].max() <= 0.01 * count
    return seconds, result.sampler()["ess"].mean() if task == "posterior" else np.nan


def expert(glm, task, count, run):
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.pytensorf import join_nonshared_inputs, rewrite_pregrad
    from scipy.optimize import minimize

    model = glm.pymc()
    began = time.perf_counter()
    compiled = nutpie.compile_pymc_model(model)
    weight = pt.dscalar()
    logp = rewrite_pregrad(model.observedlogp + weight * model.varlogp_nojac)
    (loss,), flat = join_nonshared_inputs(model.initial_point(), [-logp], model.value_vars)
    objective = pm.compile([flat, weight], [loss, pt.grad(loss, flat)], trust_input=True)
    start = np.r_[glm.truth, [0.0] * (glm.family == "linear")]

    def replicate(y, seed):
        model.set_data("y", y)
        for prior in (0.0, 1.0):
            minimize(objective, start, args=(np.array(prior),), jac=True, method="BFGS")
        trace = nutpie.sample(
            compiled.with_data(y=y),
            draws=DRAWS,
            chains=CHAINS,
            seed=seed,
            progress_bar=False,
            save_warmup=False,
        )
        draws = np.dstack([trace.posterior[rv.name].to_numpy() for rv in model.free_RVs])
        np.quantile(draws, [0.025, 0.975], axis=(0, 1))
        return draws

    return loop(began, glm, replicate, count, run)


def cmdstan(glm, task, count, run):
    from cmdstanpy import CmdStanModel

    logging.getLogger("cmdstanpy").disabled = True
    model, design = CmdStanModel(stan_file="glm.stan"), glm.design
    family = ["logistic", "poisson", "linear"].index(glm.family)
    fixed = dict(n=glm.rows, d=len(glm.truth), family=family, prior_sd=PRIOR_SD, X=design)

    def replicate(y, seed):
        for prior in (0, 1):
            data = fixed | {"y": y, "prior": prior}
            model.optimize(data, seed=seed, inits=0, require_converged=False)
        fit = model.sample(data, chains=CHAINS, iter_sampling=DRAWS, seed=seed, show_progress=False)
        draws = np.moveaxis(fit.draws(), 0, 1)[..., len(fit.metadata.method_vars) :]
        np.quantile(draws, [0.025, 0.975], axis=(0, 1))
        return draws

    return loop(time.perf_counter(), glm, replicate, count, max(run // 2, 1))


def statsmodels(glm, task, count, run):
    import statsmodels.api as sm

    families = sm.families
    family = {"logistic": families.Binomial, "poisson": families.Poisson}
    family, design = family.get(glm.family, families.Gaussian)(), glm.design

    def replicate(y, seed):
        sm.GLM(y, design, family).fit().conf_int()

    return loop(time.perf_counter(), glm, replicate, count, run)


CONTESTANTS = {f.__name__: f for f in (pointpost, expert, cmdstan, statsmodels)}


def launch(folder, *job):
    cache = folder / "cache"
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, __file__, "--job", json.dumps(job)],
        env=os.environ | caches,
        cwd=folder,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def prepare(options):
    folder = options.folder
    (folder / "glm.stan").write_text(STAN)
    (folder / "cache").mkdir()
    if not options.empty_cache:
        for contestant in ["pointpost"] + ["expert"] * (options.only != "points"):
            launch(folder, contestant, "other", "posterior", 2, 1)
    shutil.copytree(folder / "cache", folder / "prepared")


def measure(contestant, model, task, options):
    """Seconds, and the mean of each replicate's least bulk ESS."""
    folder, count = options.folder, max(int(REPLICATES[task] * options.scale), 2)
    shutil.rmtree(folder / "cache")
    shutil.copytree(folder / "prepared", folder / "cache")
    return launch(
        folder, contestant, model, task, count, count if options.full else count // 10 + 1
    )


def with_posteriors(options):
    print(f"\n{REPLICATES['posterior'] * options.scale:,.0f} replicates, all three estimators\n")
    print("| model | pointpost | expert | speed-up | ESS | expert's ESS | CmdStan | its ESS |")
    print("| --- |" + " ---: |" * 7)
    for name in options.models:
        (ours, ess), (theirs, their_ess) = (
            measure(who, name, "posterior", options) for who in ("pointpost", "expert")
        )
        stan = "– | –"
        if "CMDSTAN" in os.environ:
            stan = "{:.1f} s | {:,.0f}".format(*measure("cmdstan", name, "posterior", options))
        times = f"{ours:.1f} s | {theirs:.1f} s | {theirs / ours:.1f}×"
        print(f"| {name} | {times} | {ess:,.0f} | {their_ess:,.0f} | {stan} |", flush=True)
        yield theirs / ours >= TARGET and ess >= their_ess


def points_alone(options):
    print(f"\n{REPLICATES['points'] * options.scale:,.0f} replicates, points with Wald intervals\n")
    print("| model | pointpost, MLE and MAP | statsmodels, MLE | speed-up |")
    print("| --- |" + " ---: |" * 3)
    for name in options.models:
        ours, theirs = (
            measure(who, name, "points", options)[0] for who in ("pointpost", "statsmodels")
        )
        print(f"| {name} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.1f}× |", flush=True)
        yield theirs / ours >= TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the replicates")
    parser.add_argument("--only", choices=list(REPLICATES))
    parser.add_argument("--empty-cache", action="store_true", help="as on a first run ever")
    parser.add_argument("--full", action="store_true", help="extrapolate nothing")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        contestant, model, *job = json.loads(options.job)
        print(json.dumps(CONTESTANTS[contestant]((MODELS | OTHER_MODEL)[model], *job)))
        return 0
    tables = {"posterior": with_posteriors, "points": points_alone}
    with TemporaryDirectory() as folder:
        options.folder = Path(folder)
        prepare(options)
        met = [
            ok for task in tables if options.only in (None, task) for ok in tables[task](options)
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The report against ArviZ's forest, density and trace plots saved to files.

Each timing is the median of fresh processes, and runs from a finished comparison to closed files.
It includes whatever must first be imported or computed: for the page, the profile curves and the
prior's draws.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

REPEATS = 3


def regression(n_parameters):
    import pymc as pm

    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, n_parameters - 1))
    y = rng.normal(x @ rng.normal(size=n_parameters - 1))
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 1, shape=n_parameters - 1)
        pm.Normal("y", x @ beta, pm.HalfNormal("sigma", 2), observed=y)
    return model, None


def means(n_parameters):
    import arviz as az
    import pymc as pm

    rng = np.random.default_rng(1)
    y = rng.normal(rng.normal(size=n_parameters), 1, (3, n_parameters))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1, shape=n_parameters), 1, observed=y)
    # The posterior is known exactly, so no time goes on sampling it.
    draws = rng.normal(y.sum(axis=0) / 4, 0.5, (4, 1000, n_parameters))
    return model, az.from_dict({"posterior": {"mu": draws}})


def write_page(result, folder):
    result.to_html(folder / "report.html")


def write_arviz_plots(result, folder):
    import arviz as az
    import xarray as xr

    tree = xr.DataTree.from_dict({n: result.groups[n] for n in ("posterior", "sample_stats")})
    for plot in (az.plot_forest, az.plot_dist, az.plot_trace):
        plot(tree, backend="matplotlib").savefig(folder / f"{plot.__name__}.png")


def measure(writer, n_parameters):
    import pointpost as pp

    model, idata = (regression if n_parameters <= 100 else means)(n_parameters)
    result = pp.compare(model, idata, random_seed=1, progressbar=False)
    with TemporaryDirectory() as name:
        start = time.perf_counter()
        writer(result, Path(name))
        seconds = time.perf_counter() - start
        return seconds, sum(file.stat().st_size for file in Path(name).iterdir()) / 1e6


def in_fresh_processes(writer, n_parameters, repeats):
    command = [
        sys.executable,
        "-Wignore::FutureWarning",
        __file__,
        writer.__name__,
        str(n_parameters),
    ]
    runs = [json.loads(subprocess.check_output(command).splitlines()[-1]) for _ in range(repeats)]
    return [median(column) for column in zip(*runs, strict=True)]


def main():
    plots = in_fresh_processes(write_arviz_plots, 10, REPEATS)
    page = in_fresh_processes(write_page, 10, REPEATS)
    large = in_fresh_processes(write_page, 2000, 1)
    print("| output | parameters | seconds | MB |\n| --- | ---: | ---: | ---: |")
    for name, n, (seconds, size) in (
        ("ArviZ's forest, density and trace plots", 10, plots),
        ("pointpost's page", 10, page),
        ("pointpost's page", 2000, large),
    ):
        print(f"| {name} | {n:,} | {seconds:.2f} | {size:.2f} |")
    print(f"\nThe page takes {page[0] / plots[0]:.0%} of the time of the plots.")
    return 0 if page[0] < plots[0] / 2 and page[1] < 1 and large[1] < 5 else 1


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(measure(globals()[sys.argv[1]], int(sys.argv[2]))))
    else:
        sys.exit(main())

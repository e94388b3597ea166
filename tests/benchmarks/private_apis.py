"""What each use of a private API buys: compile time and a gradient's time with it switched off.

    python tests/benchmarks/private_apis.py [MODEL ...]

Each cell is a fresh process with empty caches, and is a multiple of the CPU time with all on.
The last row is the sampler's time through nutpie's public `from_pyfunc`.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from statistics import geometric_mean
from unittest.mock import patch

import numba
import numpy as np
import pytensor
from pytensor.graph.rewriting.basic import SequentialGraphRewriter
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from zoo import MODELS

from pointpost import Problem, compare
from pointpost.density.native import differentiate, pointers, self_contained, shell, vectorise
from pointpost.density.target import Target
from pointpost.estimators.posterior import nuts


def plain_cfunc(function, signature, cache, _unrolls):
    return numba.cfunc(signature, cache=cache, error_model="numpy")(function)


def plain_lowering(graph):
    with pytensor.config.change_flags(numba__cache=False):
        return numba_funcify_and_cache_key(graph)


def arguments_by_carray(views):
    """The shell's arrays, made by Numba's own `carray` in place of hand-built IR."""
    words = (f"wholes_at(table[LAYOUT])[{place}]" for place in itertools.count())
    arrays = []
    for argument, variable, order in views:
        slot = shell.ARGUMENTS + 2 * (argument or 0)
        start = "x" if argument is None else f"table[{slot}] + table[{slot + 1}] * point"
        start += f" + 8 * {next(words)}"
        lengths = zip(variable.type.shape, words, strict=False)
        shape = "".join(f"{word if known is None else known}, " for known, word in lengths)
        make = "farray" if order == "F" else "carray"
        dtype = "bool_" if variable.dtype == "bool" else variable.dtype
        arrays.append(f"numba.{make}(bytes_at({start}), ({shape}), np.{dtype})")
    names = vars(shell) | vars(pointers)
    exec(f"def arguments(table, point, x): return ({', '.join(arrays)},)", names)
    return numba.njit(**self_contained.CALLEE)(names["arguments"])


SWITCHES = {
    "nothing": (vectorise, "WIDE", vectorise.WIDE),
    "self_contained": (self_contained, "cfunc", plain_cfunc),
    "lowering": (differentiate, "to_numba", plain_lowering),
    "simd": (vectorise, "_FUNCTIONS", {}),
    "vectorise": (differentiate, "simd_rewriter", lambda *_: SequentialGraphRewriter()),
    "hand-built IR": (shell, "_arguments", arguments_by_carray),
}


def measure(switch, name):
    problem = Problem(MODELS[name]()[0])
    with patch.object(*SWITCHES[switch]):
        began = time.process_time()
        density = Target(problem, 1.0, 1.0).density
        compiling = time.process_time() - began
    points = np.tile(problem.general_point, (200, 1))
    assert isinstance(density, nuts.NativeDensity)
    print(json.dumps([compiling, least_time(lambda: density(points), 15)]))


def least_time(work, repeat):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def callback_ratio(name):
    problem = Problem(MODELS[name]()[0])

    def sample():
        compare(problem, random_seed=1, progressbar=False, interval="wald", cores=1)

    native = least_time(sample, 2)
    with patch.object(nuts, "_native_model", nuts._python_model):
        return least_time(sample, 1) / native


def run(switch, name):
    with tempfile.TemporaryDirectory() as cache:
        caches = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        command = [sys.executable, __file__, "--measure", switch, name]
        output = subprocess.check_output(command, env=os.environ | caches, text=True)
    return np.array(json.loads(output.splitlines()[-1]))


def main(names):
    print(f"| switched off (compile, gradient) | {' | '.join(names)} | geometric mean |")
    print("| --- " * (len(names) + 2) + "|")
    whole = [run("nothing", name) for name in names]
    for switch in list(SWITCHES)[1:]:
        ratios = [run(switch, name) / on for name, on in zip(names, whole, strict=True)]
        ratios.append([geometric_mean(column) for column in zip(*ratios, strict=True)])
        cells = ("{:.2f}×, {:.2f}×".format(*ratio) for ratio in ratios)
        print(f"| {switch} | {' | '.join(cells)} |", flush=True)
    ratios = [callback_ratio(name) for name in names]
    cells = (f"{ratio:.2f}×" for ratio in [*ratios, geometric_mean(ratios)])
    print(f"| nutpie's callback (`compare`) | {' | '.join(cells)} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main(sys.argv[1:] or ["linear_100x3", "logistic_2000x10", "ordinal", "weibull_survival"])

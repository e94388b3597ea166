"""NIST's certified regressions, written as a user would write them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import reference

_NAMES = """
Bennett5 BoxBOD Chwirut1 Chwirut2 DanWood ENSO Eckerle4 Filip Gauss1 Gauss2 Gauss3 Hahn1 Kirby2
Lanczos1 Lanczos2 Lanczos3 Longley MGH09 MGH10 MGH17 Misra1a Misra1b Misra1c Misra1d Nelson
Norris Pontius Rat42 Rat43 Roszman1 Thurber
"""
NAMES = _NAMES.split()

_FUNCTIONS = ("exp", "log", "sin", "cos", "arctan", "sqrt")


def problem(name):
    """The record, the response, and the mean as a function of (coefficients, array module)."""
    record = reference.read("nist/nist.json")[name]
    frame = reference.read(f"nist/{name}.csv")
    y = frame["y"].to_numpy(float)
    columns = {column: frame[column].to_numpy(float) for column in frame if column != "y"}

    def mean(coefficients, module=np):
        names = {function: getattr(module, function) for function in _FUNCTIONS}
        return eval(record["formula"], {"pi": np.pi, **names, **columns, **coefficients})

    return record, np.log(y) if record["response"] == "log(y)" else y, mean


def coefficient_names(record):
    return [f"b{1 + index}" for index in range(len(record["certified"]))]


def model(name):
    record, y, mean = problem(name)
    with pm.Model() as result:
        coefficients = {label: pm.Flat(label) for label in coefficient_names(record)}
        pm.Normal("y", mean(coefficients, pt), pm.HalfFlat("sigma"), observed=y)
    return result


def starts(record):
    names = coefficient_names(record)
    given = [record[key] for key in ("start1", "start2") if record.get(key)]
    return [dict(zip(names, start, strict=True)) for start in given or [[0.0] * len(names)]]

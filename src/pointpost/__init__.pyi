from . import models, testing
from .analyses.compare import compare
from .analyses.fit import fit_map, fit_mle
from .errors import PointpostError
from .model.problem import Problem
from .numerics.status import Status
from .results.findings import Finding

from . import models, testing
from .analyses.compare import compare
from .analyses.fit import fit_map, fit_mle
from .errors import PointpostError
from .model.problem import Problem
from .numerics.status import Status
from .results.comparison import Comparison
from .results.findings import Finding
from .results.fit import Fit
from .results.report import report
from .results.storage import load

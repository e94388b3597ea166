"""The table of integers through which Python describes a job to `laplace`.

It begins as the shell's table does. A name in `_AT` is an offset into the job's memory of doubles.
"""

from pointpost.density.native.shell import ARGUMENTS

# The doubles in a cache line. A vector that straddles two lines loads at half the speed.
LINE = 8

# Jobs: the joint density's terms; that density; the integral over the latents; their modes alone;
# the joint density in coordinates that are standard normal under a Gaussian approximation; and the
# latents at such coordinates.
TERMS, JOINT, INTEGRAL, MODES, STANDARDISED, PLACED = range(6)

# The patterns of a run of links: consecutive targets with one source, or with consecutive sources,
# and any other.
ONE_SOURCE, IN_STEP, SCATTERED = range(3)

# Programs. For each cell they give, weighted: the value; that and all its slopes; that and two
# derivatives in the predictors; and the slopes of a linear form in the second derivatives, and of
# one in the first. The last three stand again for the cell's Gaussian approximation.
VALUES, SLOPES, NEWTON, BENDS, TURNS = range(5)
APPROXIMATE, APPROXIMATE_BENDS, APPROXIMATE_TURNS, PROGRAM_COUNT = range(5, 9)

(
    JOB,
    PARAMETERS,
    LATENTS,
    GAUSSIAN,
    # Memory to work in, or 0 for the job's own, and its length.
    MEMORY,
    MEMORY_SIZE,
    # The kernel that gives the parametric tensors, its table, and that table's length.
    OUTER,
    OUTER_TABLE,
    OUTER_TABLE_SIZE,
    # The memory begins with the coefficients.
    # Coefficient `TARGETS[i]` is its `BASE` plus `NUMBERS[i]` times parametric entry `SOURCES[i]`.
    # The links come in runs, each a count and a pattern in LINKS.
    BASE,
    COEFFICIENTS,
    LINK_RUNS,
    LINKS,
    TARGETS,
    SOURCES,
    NUMBERS,
    # One row of `CELL_SLOTS` for each set of cells.
    CELL_SETS,
    CELL_TABLE,
    # The Cholesky factor's pattern. The columns from HEAD on are dense, and go to LAPACK.
    STARTS,
    FACTOR_ROWS,
    ORDER,
    HEAD,
    ENTRIES,
    DGEMM,
    DPOTRF,
    DPOTRI,
    # For a sampler: five coefficients of `numerics.reparameterise.skew` for each parameter,
    # and the rows of `numerics.reparameterise.correlations`.
    SKEWS,
    CORRELATED,
    # The quadrature.
    BLOCKS,
    BLOCK_OF,
    NODES,
    STANDARD,
    LOG_WEIGHTS,
    # For each point: where its search starts, `START_STEP` apart, and what it found, or 0.
    START,
    START_STEP,
    FOUND_LATENTS,
    FOUND_SCALES,
    FOUND_FACTORS,
    OUTER_TABLE_AT,
    PARAMETRIC_AT,
    POINT_AT,
    FORTRAN_AT,
    MODE_AT,
    NODE_AT,
    STEP_AT,
    SLOPE_AT,
    SCALES_AT,
    PRECISION_AT,
    FACTOR_AT,
    LOGS_AT,
    SCRATCH_AT,
    SQUARE_AT,
    # An adjoint is the derivative of the result in the array of the same name.
    ADJOINTS_SIZE,
    COEFFICIENT_ADJOINTS_AT,
    PARAMETRIC_ADJOINTS_AT,
    MODE_ADJOINTS_AT,
    FACTOR_ADJOINTS_AT,
    SLOT_COUNT,
) = range(ARGUMENTS, ARGUMENTS + 58)

# What a column of a predictor's design holds: zeros, which need no work, constants, which need no
# adjoint, or numbers that the parameters move.
EMPTY, CONSTANT, MOVING = range(3)

# A set of cells. Its design is (predictor, column, cell), with a last column for the offsets, and
# its USES are (predictor, column).
(
    CELLS,
    PREDICTORS,
    WIDTH,
    IS_DENSE,
    COLUMNS,
    PAIRS,
    CELL_BLOCKS,
    CELL_TERMS,
    DESIGN_AT,
    WEIGHTS_AT,
    VALUES_AT,
    PREDICTED_AT,
    FIRST_AT,
    SECOND_AT,
    DIRECTION_AT,
    FORM_AT,
    RESULT_AT,
    USES,
    PROGRAMS,
) = range(19)
CELL_SLOTS = PROGRAMS + PROGRAM_COUNT

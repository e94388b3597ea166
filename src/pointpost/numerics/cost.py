"""The one model of cost: rough times in seconds, on one core of a recent processor.

They come from sizes and never from a clock, so that every machine does the same work.
"""

# Python's share of one call to an objective.
PYTHON_CALL = 5e-5
# One multiplication and addition, in a pass over an array.
MULTIPLY_ADD = 5e-10
# The linear algebra behind one point of a search, for each entry of the Hessian.
HESSIAN_ENTRY = 1e-9
# The same for each row of a Hessian that is sparse.
ARROW_ROW = 5e-8


def native_evaluation(terms: int, data: int, factored: int) -> float:
    """A value and gradient. `factored` counts the entries of matrices that are factored."""
    return 5e-7 + 1e-8 * terms + MULTIPLY_ADD * data + 4e-8 * factored


def reference_evaluation(operations: int, terms: int) -> float:
    """The same in NumPy, where each operation is a call and a pass over the terms."""
    return operations * (3e-6 + MULTIPLY_ADD * terms)


def integration(numbers: float, gaussian: bool) -> float:
    """What integrating the latents adds to an evaluation, which then goes through `numbers`."""
    return (1e-4 if gaussian else 4e-4) + 2e-8 * numbers


def native_joint(operations: int, factored: int) -> float:
    """A value and gradient from the cells of a model with latents."""
    return 2e-6 + 4e-10 * operations + 4e-8 * factored


def native_integral(operations: int, products: int, nodes: int, gaussian: bool) -> float:
    """A marginal value and gradient, with Newton's steps unless the latents are Gaussian."""
    at_a_node, factoring = 4e-10 * operations, MULTIPLY_ADD * products
    passes = 2 if gaussian else 10
    return 2e-5 + passes * (at_a_node + factoring) + 1.5 * nodes * at_a_node


def differences(moved: int, size: int) -> float:
    """The gradient of a quantity that `moved` of `size` coordinates change, in NumPy."""
    return 3e-8 * moved * size


def profile_limits(entries: int, interior: bool, evaluation: float) -> float:
    """A traced limit takes gradients alone: a few, or a few dozen away from a strict maximum."""
    return 2 * entries * (10 if interior else 60) * evaluation


def replicate_fit(
    parameters: int, entries: int, evaluation: float, batched: bool, searched_share: float
) -> float:
    """One estimate in a study, where a share of the data sets needs a search from many starts."""
    ascent = 3e-3 * (not batched) + parameters * (20 * evaluation + 2e-8 * entries)
    return ascent + 0.1 * searched_share


def replicate_extras(terms: int, profiled_entries: int, draws: int, hard_posterior: bool) -> float:
    """Simulating one data set, its profile limits, and its `draws` with those of tuning."""
    steps = 30 if hard_posterior else 4
    sampling = 0.01 + draws * (5e-6 + steps * (1e-6 + 2e-8 * terms)) if draws else 0.0
    return 3e-4 + 1e-7 * terms + (1e-3 + 1e-6 * terms) * profiled_entries + sampling

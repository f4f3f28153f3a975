"""Fits one class against the rest, or a ridge regression, by dual coordinate descent."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nlpcli.classify.kernels import coordinate_descent
from nlpcli.numeric.cpu import select_simd_variant
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.types import BoolArray, Float32Array, Float64Array, Int64Array

MAX_PASSES = 1000
# The approximate error allowed in a document's margin, whose target is 1.
TOLERANCE = 0.1
# The root mean squared gradient at which ridge regression stops, for targets of unit variance.
RIDGE_TOLERANCE = 0.005


class Hyperplane(NamedTuple):
    """The solution for one class, and whether the solver converged."""

    weights: Float32Array
    bias: float
    converged: bool


def fit_hyperplane(
    documents: CsrMatrix,
    positive: BoolArray,
    costs: Float64Array,
    variances: Float32Array,
    random: np.random.Generator,
    *,
    logistic: bool = False,
    tolerance: float = TOLERANCE,
) -> Hyperplane:
    """Separate the `positive` rows of `documents` from the rest, to within `tolerance`.

    Minimizes the squared hinge loss, or the log loss if `logistic`; the kernel has the objective. `costs` has
    a value per document, `variances` a prior variance per term, and `random` shuffles the documents.
    """
    weights = np.zeros(len(variances), np.float32)
    duals = np.zeros(documents.row_count)
    signs = np.where(positive, 1.0, -1.0)
    squared_norms = np.zeros(documents.row_count)
    problem = select_simd_variant(coordinate_descent).DualCoordinateDescent(
        *documents, variances, signs, costs, weights, duals, squared_norms
    )
    run_epoch = problem.run_logistic_epoch if logistic else problem.run_hinge_epoch

    all_rows = active = np.flatnonzero(costs)
    for _ in range(MAX_PASSES):
        active = random.permutation(active)
        gradients = np.empty(len(active))
        has_zero_dual = duals[active] == 0
        run_epoch(active, gradients, tolerance / 20)
        is_optimal = has_zero_dual & (gradients > 0)
        # The two sides approximate the duality gap and the objective.
        violation = np.square(gradients[~is_optimal]).sum()
        if violation > tolerance**2 * (duals[active] / costs[active]).sum():
            # Shrinking: documents beyond the margin are skipped until the others converge.
            active = active[~(has_zero_dual & (gradients > np.sqrt(violation / len(active))))]
        elif len(active) < len(all_rows):
            active = all_rows
        else:
            return Hyperplane(weights, problem.bias, converged=True)
    return Hyperplane(weights, problem.bias, converged=False)


def fit_ridge_path(
    documents: CsrMatrix,
    targets: Float64Array,
    rows: Int64Array,
    costs: Sequence[float],
    term_count: int,
    random: np.random.Generator,
) -> Iterator[Hyperplane]:
    """Yield the ridge regression of `targets` on the `rows` of `documents` for each of `costs`.

    Each solution starts from the previous one. `documents` has `term_count` columns, and `random` shuffles
    the rows.
    """
    weights, variances = np.zeros(term_count, np.float32), np.ones(term_count, np.float32)
    row_costs, duals, squared_norms = np.zeros((3, documents.row_count))
    problem = select_simd_variant(coordinate_descent).DualCoordinateDescent(
        *documents, variances, np.ones(documents.row_count), row_costs, weights, duals, squared_norms
    )
    gradients = np.empty(len(rows))
    for cost in costs:
        row_costs[:] = cost
        for _ in range(MAX_PASSES):
            problem.run_ridge_epoch(random.permutation(rows), gradients, targets)
            if converged := bool(np.square(gradients).mean() < RIDGE_TOLERANCE**2):
                break
        yield Hyperplane(weights.copy(), problem.bias, converged)

# nlpcli: simd
"""Dual coordinate descent for one binary classification or ridge regression problem on sparse rows.

The squared hinge loss follows Hsieh et al. (2008), and the logistic loss Yu, Huang and Lin (2011). Both
minimize
    sum(weight[t]**2 / variance[t]) / 2 + bias**2 / 2 + sum(cost[i] * loss(sign[i] * score[i])).

A term's variance is its inverse regularization strength. A row whose cost is zero is excluded.
"""

import cython
from cython.cimports.libc.math import exp, fabs, log

MAX_NEWTON_STEPS = cython.declare(cython.int, 50)


@cython.final
@cython.cclass
class DualCoordinateDescent:
    """Optimizes `weights` and `duals` in place, for a CSR matrix (`offsets`, `terms`, `values`).

    `variances` has an element for each term. `signs`, `costs` and the zeroed `squared_norms` have one for
    each row.
    """

    offsets: cython.const[cython.longlong][::1]
    terms: cython.const[cython.int][::1]
    values: cython.const[cython.float][::1]
    variances: cython.const[cython.float][::1]
    signs: cython.const[cython.double][::1]
    costs: cython.const[cython.double][::1]
    weights: cython.float[::1]
    duals: cython.double[::1]
    # Computed at a row's first update, and zero until then.
    squared_norms: cython.double[::1]
    bias = cython.declare(cython.double, visibility="readonly")

    def __init__(self, offsets, terms, values, variances, signs, costs, weights, duals, squared_norms):  # type: ignore[no-untyped-def]
        self.offsets = offsets
        self.terms = terms
        self.values = values
        self.variances = variances
        self.signs = signs
        self.costs = costs
        self.weights = weights
        self.duals = duals
        self.squared_norms = squared_norms
        self.bias = 0.0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _compute_margin(self, row: cython.Py_ssize_t) -> cython.double:
        total: cython.float = 0.0
        entry: cython.Py_ssize_t
        for entry in range(self.offsets[row], self.offsets[row + 1]):
            total += self.weights[self.terms[entry]] * self.values[entry]
        return self.signs[row] * (total + self.bias)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _get_squared_norm(self, row: cython.Py_ssize_t) -> cython.double:
        total: cython.float = 1.0
        entry: cython.Py_ssize_t
        if self.squared_norms[row] == 0.0:
            for entry in range(self.offsets[row], self.offsets[row + 1]):
                total += self.variances[self.terms[entry]] * self.values[entry] * self.values[entry]
            self.squared_norms[row] = total
        return self.squared_norms[row]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _update_dual(self, row: cython.Py_ssize_t, dual: cython.double) -> cython.void:
        step: cython.float = (dual - self.duals[row]) * self.signs[row]
        entry: cython.Py_ssize_t
        term: cython.int
        for entry in range(self.offsets[row], self.offsets[row + 1]):
            term = self.terms[entry]
            self.weights[term] += step * self.variances[term] * self.values[entry]
        self.bias += step
        self.duals[row] = dual

    def run_hinge_epoch(
        self,
        rows: cython.const[cython.longlong][::1],
        gradients: cython.double[::1],
        tolerance: cython.double,
    ) -> None:
        """Update each of `rows` whose gradient exceeds `tolerance`, and fill `gradients`."""
        position: cython.Py_ssize_t
        row: cython.Py_ssize_t
        gradient: cython.double
        regularization: cython.double
        with cython.nogil:
            for position in range(rows.shape[0]):
                row = rows[position]
                regularization = 0.5 / self.costs[row]
                gradient = self._compute_margin(row) - 1.0 + regularization * self.duals[row]
                gradients[position] = gradient
                if gradient < -tolerance or (gradient > tolerance and self.duals[row] > 0.0):
                    self._update_dual(
                        row,
                        max(self.duals[row] - gradient / (self._get_squared_norm(row) + regularization), 0.0),
                    )

    def run_ridge_epoch(
        self,
        rows: cython.const[cython.longlong][::1],
        gradients: cython.double[::1],
        targets: cython.const[cython.double][::1],
    ) -> None:
        """Update each of `rows` for its squared error in `targets`, and fill `gradients`. Signs must be 1."""
        position: cython.Py_ssize_t
        row: cython.Py_ssize_t
        gradient: cython.double
        regularization: cython.double
        with cython.nogil:
            for position in range(rows.shape[0]):
                row = rows[position]
                regularization = 0.5 / self.costs[row]
                gradient = self._compute_margin(row) - targets[row] + regularization * self.duals[row]
                gradients[position] = gradient
                self._update_dual(
                    row, self.duals[row] - gradient / (self._get_squared_norm(row) + regularization)
                )

    def run_logistic_epoch(
        self,
        rows: cython.const[cython.longlong][::1],
        gradients: cython.double[::1],
        tolerance: cython.double,
    ) -> None:
        """Update each of `rows` whose margin would shift by over `tolerance`. `gradients` gets the shifts."""
        position: cython.Py_ssize_t
        row: cython.Py_ssize_t
        dual: cython.double
        squared_norm: cython.double
        with cython.nogil:
            for position in range(rows.shape[0]):
                row = rows[position]
                squared_norm = self._get_squared_norm(row)
                dual = _solve_logistic_dual(
                    self._compute_margin(row) - squared_norm * self.duals[row], squared_norm, self.costs[row]
                )
                gradients[position] = (self.duals[row] - dual) * squared_norm
                if fabs(gradients[position]) > tolerance:
                    self._update_dual(row, dual)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _solve_logistic_dual(
    base_margin: cython.double, squared_norm: cython.double, cost: cython.double
) -> cython.double:
    """Solve dual = cost * sigmoid(-margin), where margin = base_margin + squared_norm * dual."""
    max_shift: cython.double = squared_norm * cost
    # The equation is symmetric about margin 0. Its positive side is convex, so Newton's method converges
    # there.
    is_mirrored: cython.bint = base_margin + max_shift / 2.0 < 0.0
    if is_mirrored:
        base_margin = -base_margin - max_shift
    margin: cython.double = max(base_margin, log(1.0 + max_shift))
    probability: cython.double = 0.0
    step: cython.double
    for _ in range(MAX_NEWTON_STEPS):
        probability = 1.0 / (1.0 + exp(margin))
        step = (base_margin + max_shift * probability - margin) / (
            1.0 + max_shift * probability * (1.0 - probability)
        )
        if fabs(step) < 1e-7:
            break
        margin = max(margin + step, 0.0)
    return cost * (1.0 - probability if is_mirrored else probability)

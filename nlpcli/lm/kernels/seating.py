"""Gibbs sampling of the seating arrangement in a hierarchical Pitman-Yor process (Teh 2006).

In the Chinese restaurant franchise, each context is a restaurant and each of its n-grams a dish. A table is a
customer of the n-gram's suffix. Node ids are those of the trie: the empty context, then each order in turn.
"""

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals

from nlpcli.numeric.inline.random_numbers import draw_uniform


@cython.final
@cython.cclass
class SeatingSampler:
    """Updates `table_sizes`, `dishes` and `restaurants` in place.

    `contexts` and `suffixes` link the nodes, `base_probability` is that of a word below the unigrams, and
    `state` is the random state, as three 16-bit integers. `first_tables` and `parameters` are described
    below.
    """

    contexts: cython.const[cython.int][::1]
    suffixes: cython.const[cython.int][::1]
    # A dish's table sizes start at `table_sizes[first_tables[dish]]`, and unused ones are zero.
    first_tables: cython.const[cython.longlong][::1]
    table_sizes: cython.int[::1]
    # Rows of (customers, tables).
    dishes: cython.int[:, ::1]
    restaurants: cython.int[:, ::1]
    # A row of (discount, strength) for each order, from 1.
    parameters: cython.const[cython.double][:, ::1]
    base_probability: cython.double
    state: cython.ulonglong

    def __init__(
        self,
        contexts: cython.const[cython.int][::1],
        suffixes: cython.const[cython.int][::1],
        first_tables: cython.const[cython.longlong][::1],
        table_sizes: cython.int[::1],
        dishes: cython.int[:, ::1],
        restaurants: cython.int[:, ::1],
        parameters: cython.const[cython.double][:, ::1],
        base_probability: cython.double,
        state: list[int],
    ) -> None:
        self.contexts = contexts
        self.suffixes = suffixes
        self.first_tables = first_tables
        self.table_sizes = table_sizes
        self.dishes = dishes
        self.restaurants = restaurants
        self.parameters = parameters
        self.base_probability = base_probability
        self.state = state[0] | state[1] << 16 | state[2] << 32

    def run_sweep(
        self,
        order: cython.int,
        first: cython.int,
        observed: cython.const[cython.int][::1],
        is_seated: cython.bint,
    ) -> None:
        """Seat the `observed` customers of the `order` dishes from `first` on, again if `is_seated`."""
        path = cython.declare(cython.int[16])
        index: cython.int
        level: cython.int
        _customer: cython.int
        for index in range(observed.shape[0]):
            if observed[index] == 0:
                continue
            PyErr_CheckSignals()
            path[order - 1] = first + index
            for level in range(order - 1, 0, -1):
                path[level - 1] = self.suffixes[path[level]]
            for _customer in range(observed[index]):
                if is_seated:
                    self._remove_customer(path, order)
                self._add_customer(path, order)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _remove_customer(self, path: cython.p_int, order: cython.int) -> cython.void:
        level: cython.int
        for level in range(order - 1, -1, -1):
            dish: cython.int = path[level]
            sizes: cython.p_int = cython.address(self.table_sizes[self.first_tables[dish]])
            last: cython.int = self.dishes[dish, 1] - 1
            table: cython.int = self._draw_table(sizes, last, 0, self.dishes[dish, 0])
            sizes[table] -= 1
            self._update_counts(dish, 0, -1)
            if sizes[table]:
                return
            sizes[table] = sizes[last]
            sizes[last] = 0
            self._update_counts(dish, 1, -1)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_customer(self, path: cython.p_int, order: cython.int) -> cython.void:
        existing_table_mass = cython.declare(cython.double[16])
        new_table_mass = cython.declare(cython.double[16])
        level: cython.int
        dish: cython.int
        probability: cython.double = self.base_probability
        for level in range(order):
            dish = path[level]
            context: cython.int = self.contexts[dish]
            discount: cython.double = self.parameters[level, 0]
            strength: cython.double = self.parameters[level, 1]
            existing_table_mass[level] = self.dishes[dish, 0] - discount * self.dishes[dish, 1]
            new_table_mass[level] = (strength + discount * self.restaurants[context, 1]) * probability
            probability = (existing_table_mass[level] + new_table_mass[level]) / (
                strength + self.restaurants[context, 0]
            )

        for level in range(order - 1, -1, -1):
            dish = path[level]
            sizes: cython.p_int = cython.address(self.table_sizes[self.first_tables[dish]])
            table_count: cython.int = self.dishes[dish, 1]
            self._update_counts(dish, 0, 1)
            if (
                table_count
                and draw_uniform(cython.address(self.state))
                * (existing_table_mass[level] + new_table_mass[level])
                < existing_table_mass[level]
            ):
                sizes[
                    self._draw_table(
                        sizes, table_count - 1, self.parameters[level, 0], existing_table_mass[level]
                    )
                ] += 1
                return
            sizes[table_count] = 1
            self._update_counts(dish, 1, 1)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _draw_table(
        self, sizes: cython.p_int, last: cython.int, discount: cython.double, total: cython.double
    ) -> cython.int:
        """Draw a table up to `last`, in proportion to its size minus `discount`."""
        table: cython.int
        if last == 0:
            return 0
        remainder: cython.double = draw_uniform(cython.address(self.state)) * total
        for table in range(last):
            remainder -= sizes[table] - discount
            if remainder < 0:
                # Moving large tables toward the front keeps this scan short.
                if table and sizes[table] > sizes[table >> 1]:
                    sizes[table], sizes[table >> 1] = sizes[table >> 1], sizes[table]
                    return table >> 1
                return table
        return last

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _update_counts(self, dish: cython.int, column: cython.int, delta: cython.int) -> cython.void:
        self.dishes[dish, column] += delta
        self.restaurants[self.contexts[dish], column] += delta

"""Some settings, as a column for each parameter."""

import numpy as np

from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.schedules import SCHEDULED
from gpu_core.parameters.catalogue import Declarations
from gpu_core.parameters.declaration import View, among, count_settings, is_broadcast
from gpu_core.validation import Array


class Columns(dict[str, Array]):
    """A checked column for every parameter. Row i is setting i."""

    def __init__(self, columns: View, declared: Declarations) -> None:
        super().__init__(columns)
        self.declared = declared

    @property
    def algorithm(self) -> Algorithm:
        """The first setting's algorithm, which is every setting's where they share a kernel."""
        return self.declared.algorithms[self["algorithm"][0]]

    @property
    def q_tables(self) -> int:
        """The count of the first setting's Q-tables, which is every setting's where they share a kernel."""
        count = self.algorithm.q_tables
        return int(self[count][0]) if isinstance(count, str) else count

    @property
    def is_network(self) -> Array:
        """Whether each setting's algorithm learns a network."""
        networks = [name for name, algorithm in self.declared.algorithms.items() if algorithm.is_network]
        return among(self["algorithm"], networks)

    @property
    def has_rollouts(self) -> Array:
        """Whether each setting's algorithm learns from rollouts."""
        names = [name for name, algorithm in self.declared.algorithms.items() if algorithm.has_rollouts]
        return among(self["algorithm"], names)

    @property
    def has_only_own_rules(self) -> bool:
        """Whether these are settings of a game in which every player is given an algorithm of its own."""
        return self.declared.has_only_own_rules

    def fraction(self, name: str) -> Array:
        """Return the share of the budget that this parameter's schedule lasts, or 0 where it is not given so."""
        fraction = self.declared[f"{name}_decay"].replaced_by
        return self[fraction] if fraction else np.zeros(count_settings(self))

    def with_defaults(self, *names: str) -> "Columns":
        """Return the same settings, with these parameters at their defaults."""
        defaults = {name: np.full(count_settings(self), self.declared[name].default) for name in names}
        return Columns({**self, **defaults}, self.declared)

    def shown(self) -> list[str]:
        """Return the names of the parameters that results list, for the settings that use them."""
        names = []
        for name, parameter in self.declared.items():
            if not parameter.is_quiet or (self[name] != parameter.default_in(self)).any():
                names.append(name)
        return names

    def views(self) -> list[View]:
        """Return these columns themselves, and then as they are seen by each player that has overrides."""
        return [self, *map(self.seen_by, self.declared.players)]

    def seen_by(self, player: int) -> dict[str, Array]:
        """Return the columns with that player's overrides in place of what they override."""
        declared = self.declared
        seen = {name: self[name] for name in declared.for_one_player}
        for name, parameter in declared.items():
            if parameter.player == player:
                seen[parameter.base_name] = self[name]
        for name in SCHEDULED:
            decay = f"{name}_decay"
            fraction = declared[decay].replaced_by
            if fraction and any(f"player{player}_{part}" in declared for part in (decay, fraction)):
                # A player's own decay overrides the others' fraction too, and its own fraction their decay.
                has_own_decay = seen[decay] != self[decay]
                has_own_fraction = seen[fraction] != self[fraction]
                seen[decay] = np.where(has_own_fraction & ~has_own_decay, 0.0, seen[decay])
                seen[fraction] = np.where(has_own_decay & ~has_own_fraction, 0.0, seen[fraction])
        return seen


def select(columns: Columns, rows: Array | slice) -> Columns:
    """Return the settings in these rows."""
    return Columns({name: column[rows] for name, column in columns.items()}, columns.declared)


def _varies(column: Array) -> bool:
    return not is_broadcast(column) and bool((column != column[0]).any())


def variant_groups(columns: Columns) -> list[Array]:
    """Return the settings' positions, split so that each group needs one kernel."""
    # Each thing that selects a kernel is one digit of a setting's key.
    key = np.zeros(count_settings(columns), np.int64)
    for name, parameter in columns.declared.items():
        if parameter.selects_program and _varies(columns[name]):
            values, codes = np.unique(columns[name], return_inverse=True)
            key = key * len(values) + codes
    # A schedule that is given by its fraction is of another kind than one that is given by its decay.
    fractions = [name for name, parameter in columns.declared.for_one_player.items() if parameter.is_fraction]
    for view in columns.views():
        for name in fractions:
            if not is_broadcast(view[name]):
                key = 2 * key + np.where(view[name] > 0, 1, 0)
    # An agent has a tree of priorities, or room for its gradient, only where it needs that. A worker cannot compile a
    # user's rule again for a pack that happens to have none of the settings that do.
    if not is_broadcast(columns["priority_exponent"]):
        key = 2 * key + (columns["priority_exponent"] > 0)
    if not is_broadcast(columns["max_grad_norm"]) and columns.is_network.any():
        key = 2 * key + (columns.is_network & (columns["max_grad_norm"] > 0))
    return [np.flatnonzero(key == value) for value in np.unique(key)]

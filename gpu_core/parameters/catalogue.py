"""All the parameters of a sweep: the shared ones, its learners' own, and its players' overrides."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from gpu_core.errors import InputError
from gpu_core.foreign_names import unknown_parameter
from gpu_core.learners.algorithms import BUILT_IN, Algorithm
from gpu_core.learners.declarations import Parameter
from gpu_core.learners.network_rules import OWN_PARAMETERS
from gpu_core.learners.schedules import SCHEDULED
from gpu_core.metrics import TARGET_METRICS, TRAINING_METRICS
from gpu_core.parameters.declaration import Declaration
from gpu_core.parameters.shared import CHOOSING_PARTS, shared_declarations
from gpu_core.validation import Choice, Number

OVERRIDE = re.compile(r"player(?P<player>[1-4])_(?P<name>.+)")
ENVIRONMENT_PREFIX = "env_"
MISSPELT_OVERRIDE = re.compile(r"player_?\d+_(?P<name>.+)")
# A player has none of these of its own.
OF_WHOLE_GAME = ("patience", "stable_steps", *CHOOSING_PARTS)

# Sobol's dimensions and the results' columns follow the parameters' order, so these keep theirs. Others go after them.
FIRST_RELEASED = (
    *("algorithm", "alpha", "gamma", "epsilon", "q_init", "tie_break"),
    *("epsilon_schedule", "epsilon_decay", "epsilon_final", "alpha_schedule", "alpha_decay", "alpha_final"),
    *("schedule_unit", "patience", "planning_steps", "num_envs", "replay_size", "batch_size"),
    *("priority_exponent", "importance_exponent", "hidden", "target_period", "train_period"),
)

# A user's parameter may shadow any of ours but these, and may not take the name of a column either.
NEVER_SHADOWED = (*FIRST_RELEASED, *CHOOSING_PARTS, "exploration", "temperature_schedule", "q_start", "stable_steps")
RESULT_COLUMNS = (  # of the results' tables, and of MLflow
    *("env", "setting", "rank", "seeds", "seed", "phase", "steps", "episodes", "mean", "low", "high", "undefined"),
    *("tie", "score", "best", "settings", "x", "progress", "diverged", "episode_cut", "stopped", "stable", "state"),
    "device",
)
DERIVED_COLUMNS = ("first_of_ties", "tie_multiplier", *(f"{name}_rate" for name in SCHEDULED))  # which kernels read
COMMON_METRICS = tuple(metric.name for metric in (*TRAINING_METRICS, *TARGET_METRICS))  # `make_task` knows the rest
RESERVED = {*NEVER_SHADOWED, *RESULT_COLUMNS, *DERIVED_COLUMNS, *COMMON_METRICS}
RESERVED_PREFIXES = ("score_", "confirm_")
MAY_HAVE_OWN_DEFAULT = ("alpha", "gamma", "epsilon", "num_envs", "replay_size", "batch_size")  # of those that all share


def _either(known: Number | Choice, added: Number | Choice) -> Number | Choice:
    """Return the values that either of two learners allows for a parameter which both declare."""
    if isinstance(known, Number) and isinstance(added, Number):
        return Number(min(added.low, known.low), max(added.high, known.high), added.integer and known.integer)
    if isinstance(known, Choice) and isinstance(added, Choice) and added != known:
        return Choice(tuple(dict.fromkeys(known.names + added.names)))
    return added


class Declarations(Mapping[str, Declaration]):
    """The parameters of the built-in learners and of some of the user's, by name, in the order of the results.

    Args:
        users: The user's learners.
        has_tilings: Whether `tilings` is given. Alpha may then reach 2.
        given: The names that were given. Overrides such as player2_alpha are declared only if they are among these.
        game_players: In a sweep of games, the most players that one has. Otherwise 0.
        of_environment: The values that each `env_` parameter may take.

    Attributes:
        in_order: The declarations, in the order in which to ask whether each is used.
        shared: The names of those that belong to no one learner.
        players: The numbers of the players that have overrides.
        for_one_player: The same parameters, without the overrides.
    """

    def __init__(
        self,
        users: Iterable[Algorithm] = (),
        has_tilings: bool = False,
        given: Iterable[object] = (),
        game_players: int = 0,
        of_environment: Mapping[str, Number | Choice] | None = None,
    ) -> None:
        self.of_environment = dict(of_environment or {})
        self.has_tilings = has_tilings
        self.given = tuple(map(str, given))
        self.game_players = game_players
        self.algorithms = BUILT_IN | {algorithm.name: algorithm for algorithm in users}
        of_all = shared_declarations(self.algorithms, has_tilings, is_game=game_players > 0)
        self.in_order = {shared.name: shared for shared in of_all}
        self._drop_shadowed_fractions()
        self.shared = set(self.in_order)
        for algorithm in self.algorithms.values():
            self._add_algorithm(algorithm)
        for name, allowed in self.of_environment.items():
            meaning = f"the kwarg {name.removeprefix(ENVIRONMENT_PREFIX)} of the environment that the agent trains in"
            self.in_order[name] = Declaration(name, allowed, None, meaning, is_of_environment=True)

        overrides = self._overrides(self.given)
        self._add_overrides(overrides)
        self.players = sorted({override.player for override in overrides})
        self.for_one_player = Declarations(self.users, has_tilings, (), game_players) if overrides else self
        self.names = [*FIRST_RELEASED, *sorted(self.in_order.keys() - set(FIRST_RELEASED))]

    @property
    def users(self) -> list[Algorithm]:
        """The user's own learners."""
        return [algorithm for algorithm in self.algorithms.values() if algorithm.digest]

    @property
    def has_only_own_rules(self) -> bool:
        """Whether they are for games in which every player is given an algorithm of its own."""
        players = range(1, self.game_players + 1)
        return bool(players) and all(f"player{player}_algorithm" in self.in_order for player in players)

    def for_game(self, players: int) -> "Declarations":
        """Return the same parameters, as they are used in a sweep that has a game of so many players."""
        if players <= self.game_players:
            return self
        return Declarations(self.users, self.has_tilings, self.given, players, self.of_environment)

    def with_environments(self, allowed: Mapping[str, Number | Choice]) -> "Declarations":
        """Return the same parameters, and these that set kwargs of the environment."""
        return Declarations(self.users, self.has_tilings, self.given, self.game_players, allowed)

    def __getitem__(self, name: str) -> Declaration:
        return self.in_order[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def named(self, name: object) -> Declaration:
        """Return the declaration of a name that the user gave, or refuse the name."""
        if isinstance(name, str) and name in self:
            return self[name]
        if override := OVERRIDE.fullmatch(str(name)):
            base = override["name"]
            if base in OF_WHOLE_GAME:
                raise InputError(f"{name} is given, but {base} belongs to the whole game, and to no one player.")
            if base not in self:
                raise InputError(unknown_parameter(base, self))
        elif misspelt := MISSPELT_OVERRIDE.fullmatch(str(name)):
            base = misspelt["name"]
            raise InputError(f"{name} is given, but a player's own is named player1_{base} to player4_{base}.")
        raise InputError(unknown_parameter(name, self))

    def _drop_shadowed_fractions(self) -> None:
        """Take its fraction from a schedule where a user's parameter has that name, which keeps its own meaning."""
        own_names = {name for algorithm in self.algorithms.values() for name in algorithm.parameters}
        for name in SCHEDULED:
            if f"{name}_fraction" in own_names:
                del self.in_order[f"{name}_fraction"]
                self.in_order[f"{name}_decay"] = replace(self.in_order[f"{name}_decay"], replaced_by="")

    def _add_algorithm(self, algorithm: Algorithm) -> None:
        for name, parameter in algorithm.parameters.items():
            self.in_order[name] = self._with_owner(name, parameter, algorithm)
        for name, default in algorithm.defaults.items():
            if name not in (*algorithm.parameters, *MAY_HAVE_OWN_DEFAULT):
                others = ", ".join(MAY_HAVE_OWN_DEFAULT)
                raise InputError(f"{algorithm.name}.defaults has {name}, but takes only its parameters, {others}.")
            known = self.in_order[name]
            allowed = algorithm.parameters[name].allowed if name in algorithm.parameters else known.allowed
            checked = allowed.check(f"{algorithm.name}.defaults[{name!r}]", default)
            self.in_order[name] = replace(known, own_defaults={**known.own_defaults, algorithm.name: checked})

    def _with_owner(self, name: str, parameter: Parameter, algorithm: Algorithm) -> Declaration:
        """Return the declaration of a name once one more learner has declared it.

        Each class has its own default and limits. The column takes what any of them does.
        """
        is_users_own = algorithm.digest and parameter is not OWN_PARAMETERS.get(name)
        if is_users_own and (name in RESERVED or name.startswith(RESERVED_PREFIXES)):
            raise InputError(
                f"algorithm {algorithm.name} declares {name}, which is a name that qsweep uses. Rename it."
            )
        known = self._known_of_same_kind(name, parameter, algorithm)
        if known is None:
            structural = isinstance(parameter.allowed, Choice)
            known = Declaration(name, parameter.allowed, parameter.default, parameter.meaning, structural)
            allowed = parameter.allowed
        else:
            allowed = _either(known.allowed, parameter.allowed)
        owners = known.used_with.get("algorithm", ())
        return replace(
            known,
            allowed=allowed,
            structural=known.structural or name in algorithm.sizes,
            used_with={**known.used_with, "algorithm": (*owners, algorithm.name)},
            own_defaults={**known.own_defaults, algorithm.name: parameter.default},
        )

    def _known_of_same_kind(self, name: str, parameter: Parameter, algorithm: Algorithm) -> Declaration | None:
        """Return the declaration that the name has so far, if both are numbers or both are choices."""
        known = self.in_order.get(name)
        if known is None or type(known.allowed) is type(parameter.allowed):
            return known
        owners = known.used_with.get("algorithm", ())
        if name in self.shared or any(self.algorithms[owner].digest for owner in owners):
            raise InputError(f"{name} is a number for one learner and a choice for another. Rename {algorithm.name}'s.")
        # It takes the place of built-in learners' own, and so they cannot be used beside it.
        return None

    def _overrides(self, given: Iterable[object]) -> list[Declaration]:
        """Declare the overrides that the given names call for."""
        of_users = {name for algorithm in self.users for name in algorithm.parameters}
        wanted: set[tuple[int, str]] = set()  # players, and the names that they override
        for name in given:
            match = OVERRIDE.fullmatch(str(name))
            if match is None or name in self.in_order:
                continue
            player = int(match["player"])
            wanted.add((player, match["name"]))
            # A player with an algorithm of its own also has that algorithm's defaults.
            if match["name"] == "algorithm":
                wanted.update((player, own) for own in of_users)

        overrides = []
        for player, base in sorted(wanted):
            if base in self.in_order and base not in OF_WHOLE_GAME:
                name = f"player{player}_{base}"
                overrides.append(replace(self.in_order[base], name=name, player=player, is_quiet=True))
        return overrides

    def _add_overrides(self, overrides: list[Declaration]) -> None:
        """Put each override just after the parameter that it overrides."""
        in_order = {}
        for name, declaration in self.in_order.items():
            in_order[name] = declaration
            for override in overrides:
                if override.base_name == name:
                    in_order[override.name] = override
        self.in_order = in_order


PARAMETERS = Declarations()

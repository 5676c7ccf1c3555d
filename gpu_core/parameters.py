"""Every hyperparameter, declared once. Validation, packing, result columns and the manual's table come from here."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.foreign_names import advice_on_value, unknown_parameter
from gpu_core.learners.algorithms import BUILT_IN, Algorithm
from gpu_core.learners.declarations import Parameter
from gpu_core.learners.exploration import EXPLORATIONS
from gpu_core.learners.schedules import SCHEDULED, SCHEDULES
from gpu_core.metrics import TARGET_METRICS, TRAINING_METRICS
from gpu_core.validation import FLOAT32, UNIT, Array, Choice, Number, Shape, refusal

POSITIVE = ("above 0",)


@dataclass(frozen=True)
class Declaration:
    name: str
    allowed: Number | Choice
    default: float | str | None  # None: a setting that uses the parameter must give it
    meaning: str
    # Structural parameters select a kernel variant, so a pack holds one value of each.
    structural: bool = False
    # A setting uses the parameter if any of these other parameters has one of the listed values. Empty: always.
    used_with: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignored_by: tuple[str, ...] = ()  # algorithms, whatever the other parameters are
    own_defaults: Mapping[str, float | str] = field(default_factory=dict)  # by algorithm
    is_quiet: bool = False  # results leave it out while it is at its default, as those from before it was added do
    is_fraction: bool = False  # of a schedule. At 0 it counts as not given
    replaced_by: str = ""  # for a schedule's decay: the fraction that a setting may have in its place
    player: int = 0  # from 1, where it overrides another for one player of a game

    def defaults(self, algorithms: Array) -> Any:
        """For each setting, or one for all."""
        found: Any = self.default or (0 if isinstance(self.allowed, Number) and self.allowed.integer else 0.0)
        for algorithm, own in self.own_defaults.items():
            found = np.where(algorithms == algorithm, own, found) if own != self.default else found
        return found

    @property
    def base_name(self) -> str:
        return self.name.partition("_")[2] if self.player else self.name

    def default_in(self, columns: "Columns") -> Any:
        """An override's default is what the other players have."""
        return columns[self.base_name] if self.player else self.defaults(columns["algorithm"])

    def checked(self, key: str, values: Any) -> Array:
        """Return the values as a column. `key` is what a refusal calls them."""
        try:
            return self.allowed.column(key, values)
        except InputError as error:
            for value in np.asarray(values, object).ravel().tolist():
                if advice := advice_on_value(self.base_name, value):
                    raise InputError(f"{error} {advice}") from None
            raise

    def as_given(self, column: Array) -> Array:
        """For results."""
        return self.allowed.as_given(column) if isinstance(self.allowed, Shape) else column

    def used(self, columns: "Columns") -> Array:
        """Which settings use this parameter, for any player that it applies to."""
        if self.player:
            return self.used_by(columns.seen_by(self.player))
        used = self.used_by(columns)
        for seen in map(columns.seen_by, columns.declared.players) if self.used_with or self.ignored_by else ():
            used = used | (self.used_by(seen) & (seen[self.name] == columns[self.name]))
        return used

    def used_by(self, columns: Mapping[str, Array]) -> Array:
        """For one agent, or one player."""
        used = np.full(count_settings(columns), not self.used_with)
        for name, values in self.used_with.items():
            used |= columns[name] > 0 if values == POSITIVE else among(columns[name], values)
        if self.is_fraction:
            used &= columns[self.base_name] > 0
        if self.replaced_by:
            used &= columns[self.replaced_by] == 0
        return used & ~among(columns["algorithm"], self.ignored_by) if self.ignored_by else used


def among(column: Array, values: Iterable[str]) -> Array:
    """A column that is one value broadcast has no stride, and is then quick to test."""
    return np.broadcast_to(np.isin(column if column.strides[0] else column[:1], list(values)), len(column))


def _schedule(name: str, kinds: tuple[str, ...], values: Number = UNIT, **where: Any) -> tuple[Declaration, ...]:
    moving = {f"{name}_schedule": kinds[1:]}
    return (
        Declaration(f"{name}_schedule", Choice(kinds), "constant", f"how {name} changes", structural=True, **where),
        Declaration(
            f"{name}_fraction",
            UNIT,
            0.0,
            "the share of the budget at which a linear schedule reaches f",
            used_with={f"{name}_schedule": ("linear",)},
            is_quiet=True,
            is_fraction=True,
        ),
        Declaration(
            f"{name}_decay", Number(0, 1000), None, "the schedule's d", used_with=moving, replaced_by=f"{name}_fraction"
        ),
        Declaration(f"{name}_final", values, 0.0, "the schedule's f", used_with=moving),
    )


def _whole(low: int, high: int) -> Number:
    return Number(low, high, integer=True)


TIMED = SCHEDULES[1:-1]
BINS = Shape(("auto",))
Q_STARTS = Choice(("constant", "uniform_rivals"))
OVERRIDE = re.compile(r"player([1-4])_(.+)")
# A player has none of these of its own.
OF_WHOLE_GAME = ("patience", "stable_steps", "bins", "tilings", "num_envs", "replay_size")
NOT_NEGATIVE = Number(0, 1e30)
REPLAY, SOFTMAX = {"replay_size": POSITIVE}, {"exploration": ("softmax",)}


def _shared(algorithms: Mapping[str, Algorithm], has_tilings: bool) -> list[Declaration]:
    """Those that belong to no one learner. A parameter stands after any that say whether it is used."""
    not_exploring = tuple(name for name, each in algorithms.items() if not each.explores)
    reading_epsilon = tuple(name for name, each in algorithms.items() if each.reads_epsilon)
    by_epsilon: dict[str, Any] = {
        "used_with": {"exploration": ("epsilon_greedy",)} | ({"algorithm": reading_epsilon} if reading_epsilon else {}),
        "ignored_by": tuple(name for name in not_exploring if name not in reading_epsilon),
    }
    for_tables: dict[str, Any] = {"structural": True, "is_quiet": True}
    for_tables["ignored_by"] = tuple(name for name, each in algorithms.items() if each.is_network)
    timed = {f"{name}_schedule": TIMED for name in SCHEDULED}
    return [
        Declaration("algorithm", Choice(tuple(algorithms)), "q_learning", "the learning rule", structural=True),
        Declaration(
            "exploration",
            Choice(tuple(EXPLORATIONS)),
            "epsilon_greedy",
            "how actions are chosen while learning",
            structural=True,
            ignored_by=not_exploring,
            is_quiet=True,
        ),
        Declaration("alpha", Number(0, 2) if has_tilings else UNIT, 0.1, "learning rate; Adam's, for DQN"),
        Declaration("gamma", UNIT, 0.99, "discount used in learning"),
        Declaration("epsilon", UNIT, 0.1, "chance of exploring, uniformly over all legal actions", **by_epsilon),
        Declaration("q_start", Q_STARTS, "constant", "in a game, what Q starts from", structural=True, is_quiet=True),
        Declaration("q_init", FLOAT32, 0.0, "the value that every Q starts at", used_with={"q_start": ("constant",)}),
        Declaration("tie_break", Choice(("random", "first")), "random", "among equal Q, in acting and in scoring"),
        *_schedule("epsilon", SCHEDULES[:-1], **by_epsilon),
        *_schedule("alpha", SCHEDULES),
        Declaration("temperature", NOT_NEGATIVE, 1.0, "of softmax; at 0 it is greedy", used_with=SOFTMAX),
        *_schedule("temperature", SCHEDULES[:-1], NOT_NEGATIVE, used_with=SOFTMAX),
        Declaration("ucb_c", NOT_NEGATIVE, 1.0, "the weight of UCB's bonus", used_with={"exploration": ("ucb",)}),
        Declaration(
            "schedule_unit",
            Choice(("episode", "step")),
            "episode",
            "what a schedule's t counts, from 0",
            structural=True,
            used_with=timed,
        ),
        Declaration(
            "patience",
            _whole(0, 10_000),
            0,
            "stop after this many greedy-curve points with no improvement; 0 never stops",
        ),
        Declaration(
            "stable_steps",
            _whole(0, 10**9),
            0,
            "stop a game once no greedy action has changed for this many steps; 0 never stops",
            is_quiet=True,
        ),
        Declaration("bins", BINS, "auto", "into which a simulator's observation is cut", **for_tables),
        Declaration("tilings", _whole(1, 64), 1, "shifted copies of the bins", **for_tables),
        Declaration("num_envs", _whole(1, 65_536), 1, "environments that feed one table", structural=True),
        Declaration("replay_size", _whole(0, 2**22), 0, "transitions kept for replay", structural=True),
        Declaration(
            "batch_size", _whole(1, 4096), 32, "transitions replayed at once", structural=True, used_with=REPLAY
        ),
        Declaration(
            "priority_exponent",
            UNIT,
            0.0,
            "priority is the size of the TD error to this power; 0 is uniform",
            used_with=REPLAY,
        ),
        Declaration(
            "importance_exponent",
            UNIT,
            0.5,
            "how far importance weights undo the priorities",
            used_with={"priority_exponent": POSITIVE},
        ),
    ]


# Sobol's dimensions and the results' columns follow the parameters' order, so these keep theirs. Others go after them.
FIRST_RELEASED = (
    *("algorithm", "alpha", "gamma", "epsilon", "q_init", "tie_break"),
    *(f"{name}_{part}" for name in ("epsilon", "alpha") for part in ("schedule", "decay", "final")),
    *("schedule_unit", "patience", "planning_steps", "num_envs", "replay_size", "batch_size"),
    *("priority_exponent", "importance_exponent", "hidden", "target_period", "train_period"),
)
# A user's parameter may shadow any other. It cannot be one of these, nor a column of the results or of MLflow.
RESERVED = {
    *(*FIRST_RELEASED, "exploration", "temperature_schedule", "bins", "tilings", "q_start", "stable_steps"),
    *(metric.name for metric in (*TRAINING_METRICS, *TARGET_METRICS)),
    *(
        "env",
        "setting",
        "rank",
        "seeds",
        "seed",
        "phase",
        "steps",
        "episodes",
        "mean",
        "low",
        "high",
        "undefined",
        "tie",
    ),
    *("score", "best", "settings", "x", "progress", "diverged", "episode_cut", "stopped", "stable", "state", "device"),
    *("first_of_ties", "tie_multiplier", *(f"{name}_rate" for name in SCHEDULED)),
    *(f"{prefix}_{end}" for prefix in ("score", "confirm") for end in ("mean", "low", "high")),
}


class Declarations(Mapping[str, Declaration]):
    """The parameters of the built-in learners and of some of the user's, by name."""

    def __init__(self, users: Iterable[Algorithm] = (), has_tilings: bool = False, given: Iterable[Any] = ()) -> None:
        """Where `tilings` is given, alpha may reach 2. Of overrides such as player2_alpha, it has those `given`."""
        self.algorithms = BUILT_IN | {each.name: each for each in users}
        # In the order in which to ask whether each is used.
        self.in_order = {each.name: each for each in _shared(self.algorithms, has_tilings)}
        self._yield_fractions()
        self.shared = set(self.in_order)
        for algorithm in self.algorithms.values():
            for name, default in algorithm.defaults.items():
                known = self.in_order[name]
                self.in_order[name] = replace(known, own_defaults={**known.own_defaults, algorithm.name: default})
            for name, parameter in algorithm.parameters.items():
                self.in_order[name] = self._with_owner(name, parameter, algorithm)
        overrides = self._overrides(given)
        self.players = sorted({each.player for each in overrides})
        self.for_one_player = Declarations(self.users, has_tilings) if overrides else self
        self.in_order = {
            each.name: each
            for base in self.in_order.values()
            for each in (base, *(own for own in overrides if own.base_name == base.name))
        }
        self.names = [*FIRST_RELEASED, *sorted(self.in_order.keys() - set(FIRST_RELEASED))]

    @property
    def users(self) -> list[Algorithm]:
        return [each for each in self.algorithms.values() if each.digest]

    def _yield_fractions(self) -> None:
        """A parameter of the user's that has a fraction's name keeps its meaning, so that schedule goes without."""
        own_names = {name for algorithm in self.algorithms.values() for name in algorithm.parameters}
        for name in SCHEDULED:
            if f"{name}_fraction" in own_names:
                del self.in_order[f"{name}_fraction"]
                self.in_order[f"{name}_decay"] = replace(self.in_order[f"{name}_decay"], replaced_by="")

    def _overrides(self, given: Iterable[Any]) -> list[Declaration]:
        matches = (OVERRIDE.fullmatch(str(name)) for name in given if name not in self.in_order)
        wanted = {(int(match[1]), match[2]) for match in matches if match}
        # A player with an algorithm of its own also has that algorithm's defaults.
        differing = {name for each in self.users for name in each.parameters if name in self.in_order}
        wanted |= {(player, each) for player, name in wanted if name == "algorithm" for each in differing}
        return [
            replace(self.in_order[name], name=f"player{player}_{name}", player=player, is_quiet=True)
            for player, name in sorted(wanted)
            if name in self.in_order and name not in OF_WHOLE_GAME
        ]

    def _with_owner(self, name: str, parameter: Parameter, algorithm: Algorithm) -> Declaration:
        """Each class has its own default and limits. The column takes what any of them does."""
        if algorithm.digest and (name in RESERVED or name.startswith(("score_", "confirm_"))):
            raise InputError(
                f"algorithm {algorithm.name} declares {name}, which is a name that qsweep uses. Rename it."
            )
        known, allowed = self.in_order.get(name), parameter.allowed
        owners = known.used_with.get("algorithm", ()) if known else ()
        if known and type(known.allowed) is not type(allowed):
            if name in self.shared or any(self.algorithms[each].digest for each in owners):
                raise InputError(
                    f"{name} is a number for one learner and a choice for another. Rename {algorithm.name}'s."
                )
            # It takes the place of built-in learners' own, and so they cannot be used beside it.
            known, owners = None, ()
        if known is None:
            structural = isinstance(allowed, Choice)
            known = Declaration(name, allowed, parameter.default, parameter.meaning, structural)
        elif isinstance(allowed, Number) and isinstance(known.allowed, Number):
            ends = min(allowed.low, known.allowed.low), max(allowed.high, known.allowed.high)
            allowed = Number(*ends, allowed.integer and known.allowed.integer)
        elif isinstance(allowed, Choice) and isinstance(known.allowed, Choice) and allowed != known.allowed:
            allowed = Choice(tuple(dict.fromkeys(known.allowed.names + allowed.names)))
        used_with = {**known.used_with, "algorithm": (*owners, algorithm.name)}
        own_defaults = {**known.own_defaults, algorithm.name: parameter.default}
        return replace(known, allowed=allowed, used_with=used_with, own_defaults=own_defaults)

    def __getitem__(self, name: str) -> Declaration:
        return self.in_order[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def named(self, name: object) -> Declaration:
        if not isinstance(name, str) or name not in self:
            match = OVERRIDE.fullmatch(str(name))
            if match and match[2] in OF_WHOLE_GAME:
                raise InputError(f"{name} is given, but {match[2]} belongs to the whole game, and to no one player.")
            if not match and (meant := re.fullmatch(r"player_?\d+_(.+)", str(name))):
                raise InputError(
                    f"{name} is given, but a player's own is named player1_{meant[1]} to player4_{meant[1]}."
                )
            raise InputError(unknown_parameter(match[2] if match and match[2] not in self else name, self))
        return self[name]


PARAMETERS = Declarations()


class Columns(dict[str, Array]):
    """A checked column for every parameter. Row i is setting i."""

    def __init__(self, columns: Mapping[str, Array], declared: Declarations) -> None:
        super().__init__(columns)
        self.declared = declared

    @property
    def algorithm(self) -> Algorithm:
        """The first setting's, and so every setting's in one variant."""
        return self.declared.algorithms[self["algorithm"][0]]

    @property
    def is_network(self) -> Array:
        return among(self["algorithm"], (name for name, each in self.declared.algorithms.items() if each.is_network))

    def fraction(self, name: str) -> Array:
        """Return the share of the budget that this parameter's schedule lasts, or 0 where it is not given so."""
        fraction = self.declared[f"{name}_decay"].replaced_by
        return self[fraction] if fraction else np.zeros(count_settings(self))

    def with_defaults(self, *names: str) -> "Columns":
        """Return the same settings, with these parameters at their defaults."""
        defaults = {name: np.broadcast_to(self.declared[name].default, count_settings(self)) for name in names}
        return Columns({**self, **defaults}, self.declared)

    def shown(self) -> list[str]:
        """The parameters that results list, for the settings that use them."""
        return [
            name
            for name, each in self.declared.items()
            if not each.is_quiet or (self[name] != each.default_in(self)).any()
        ]

    def seen_by(self, player: int) -> dict[str, Array]:
        """With that player's overrides in place of what they override."""
        declared = self.declared
        seen = {name: self[name] for name in declared.for_one_player}
        seen |= {each.base_name: self[name] for name, each in declared.items() if each.player == player}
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


def count_settings(columns: Mapping[str, Array]) -> int:
    return len(next(iter(columns.values())))


def complete(given: Mapping[str, Any], declared: Declarations = PARAMETERS) -> Columns:
    """Checked columns of one length for every parameter. A value that its setting ignores becomes the default."""
    checked = {}
    for name, values in given.items():
        values = values.to_numpy() if hasattr(values, "to_numpy") else values
        is_column = isinstance(values, list | tuple | range) or (isinstance(values, np.ndarray) and values.ndim > 0)
        if isinstance(values, np.ndarray) and values.ndim > 1:
            raise InputError(f"{name} has shape {values.shape}, but must be one value or one column of values.")
        checked[name] = declared.named(name).checked(name, values if is_column else [values])
    lengths = {name: len(column) for name, column in checked.items() if len(column) != 1}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        raise InputError(f"parameter columns must have one length, of at least 1, but have {lengths}.")
    count = max(lengths.values(), default=1)

    algorithms = checked.get("algorithm", np.array(["q_learning"]))
    columns = Columns(
        {name: np.broadcast_to(checked.get(name, each.defaults(algorithms)), count) for name, each in declared.items()},
        declared,
    )
    for name, parameter in declared.in_order.items():
        if parameter.player and name not in checked:  # the player's algorithm comes first, and so is known by now
            own = columns.seen_by(parameter.player)["algorithm"] if parameter.base_name != "algorithm" else algorithms
            columns[name] = np.broadcast_to(checked.get(parameter.base_name, parameter.defaults(own)), count)
    for name, parameter in declared.in_order.items():
        if not (parameter.used_with or parameter.ignored_by):
            continue
        if parameter.replaced_by and not parameter.player:
            _refuse_decay_with_fraction(parameter, columns)
        if name in checked or parameter.player:
            columns[name] = np.where(parameter.used(columns), columns[name], parameter.default_in(columns))
        elif parameter.default is None:
            _refuse_lacking(parameter, columns, checked)
    for name in () if declared.players else np.unique(algorithms).tolist():
        _refuse_for_algorithm(
            declared.algorithms[name],
            select(columns, among(columns["algorithm"], [name])) if len(algorithms) > 1 else columns,
        )
    _refuse_combinations(columns)
    for player in declared.players:
        of_player(columns, player)
    return columns


def _refuse_decay_with_fraction(decay: Declaration, columns: Columns) -> None:
    fraction = columns.declared[decay.replaced_by]
    for seen in (columns, *map(columns.seen_by, columns.declared.players)):
        if (fraction.used_by(seen) & (seen[decay.name] > 0)).any():
            raise InputError(
                f"{decay.name} and {fraction.name} are both given, but a linear schedule takes one or the other. To "
                "try both, put them in separate blocks of parameters."
            )


def _refuse_lacking(parameter: Declaration, columns: Columns, given: Iterable[str]) -> None:
    """A parameter that has no default, and is not given."""
    others = (player for player in columns.declared.players if f"player{player}_{parameter.name}" not in given)
    for seen in (columns, *map(columns.seen_by, others)):
        if (lacking := parameter.used_by(seen) & ~among(seen["algorithm"], parameter.own_defaults)).any():
            user = next(f"{key}: {seen[key][lacking][0]}" for key in parameter.used_with)
            message = f"{user} needs {parameter.name}, {parameter.allowed}."
            if parameter.replaced_by:
                message += f" A linear schedule may have {parameter.replaced_by}, above 0, in its place."
            if any(name.endswith(f"_{parameter.name}") for name in given):
                message += f" In a game, give one player's as plain {parameter.name}, and override it for the others."
            raise InputError(message)


def of_player(columns: Columns, player: int) -> Columns:
    """Checked as one agent's are. Players count from 1."""
    return complete(columns.seen_by(player), columns.declared.for_one_player) if columns.declared.players else columns


def _refuse_pair(columns: Columns, bad: Array, first: str, second: str, rule: str) -> None:
    if bad.any():
        raise InputError(f"{first} is {columns[first][bad][0]} and {second} is {columns[second][bad][0]}, but {rule}.")


def _refuse_for_algorithm(algorithm: Algorithm, columns: Columns) -> None:
    """The columns are of its settings alone."""
    declared = columns.declared
    for name, parameter in algorithm.parameters.items():
        if algorithm.name not in declared[name].own_defaults:
            raise InputError(f"{algorithm.name} cannot be swept beside a learner whose {name} is of another kind.")
        if parameter.allowed != declared[name].allowed:
            parameter.allowed.column(f"{name} for {algorithm.name}", columns[name])
        if name in declared.shared:  # the learner's own shadows it
            needed = among(columns["exploration"], ("ucb",) if name == "ucb_c" else ("softmax",))
            _refuse_pair(columns, needed, "exploration", "algorithm", f"that class has a {name} of its own")
    for name, values in algorithm.refuses.items():
        _refuse_pair(
            columns,
            among(columns[declared.named(name).name], values),
            name,
            "algorithm",
            "the two make no sense together",
        )


def _refuse_combinations(columns: Columns) -> None:
    is_too_fast = (columns["alpha"] > 1) & (columns["tilings"] == 1)
    _refuse_pair(columns, is_too_fast, "alpha", "tilings", "alpha may pass 1 only with several tilings")
    _refuse_pair(
        columns,
        columns.is_network & (columns["num_envs"] > 1),
        "num_envs",
        "algorithm",
        "DQN learns from replay, whose batches already mix many episodes. More environments would only mean fewer updates for each step, which train_period gives",
    )
    _refuse_pair(
        columns,
        columns.is_network & among(columns["exploration"], ["ucb"]),
        "exploration",
        "algorithm",
        "UCB counts the visits to each state, and a network tells no states apart",
    )
    for name in SCHEDULED:
        growing = (columns[f"{name}_decay"] > 1) & among(columns[f"{name}_schedule"], ["multiplicative"])
        if growing.any():
            raise refusal(
                f"{name}_decay", columns[f"{name}_decay"][growing][0], "at most 1 for a multiplicative schedule"
            )


def refuse_unused(given: Iterable[str], used: Iterable[str], declared: Declarations) -> None:
    """A parameter that no setting uses is a mistake: whoever gave it expects it to do something."""
    for name in sorted(set(given) - set(used)):
        parameter = declared[name]
        needs = " or ".join(f"{key}: {', '.join(values)}" for key, values in parameter.used_with.items())
        message = f"{name} is given, but no setting uses it." + f" It needs {needs}." * bool(needs)
        if name in ("bins", "tilings"):
            message += " A network takes the observation as it is."
        elif parameter.ignored_by:
            choose = "chooses" if len(parameter.ignored_by) == 1 else "choose"
            message += f" It does nothing for {', '.join(parameter.ignored_by)}, which {choose} actions another way."
        if name.removesuffix("_decay") in SCHEDULED and name.endswith("_decay"):
            message += f" To multiply by it each episode, add {name[:-6]}_schedule: multiplicative."
        if parameter.is_fraction:
            message += " It must be above 0."
        if name == "n_steps":
            message += " Returns of several steps are not supported for DQN."
        raise InputError(message)


def refuse_overridden(given: Iterable[str], columns: Columns, players: int) -> None:
    """A parameter that is swept, and reaches no player of a game, would give settings that are all alike."""
    if not columns.declared.players:
        return
    seats = [columns.seen_by(player + 1) for player in range(players)]
    for name in sorted(columns.declared.for_one_player.keys() & set(given)):
        parameter = columns.declared[name]
        is_swept = len(np.unique(columns[name][parameter.used(columns)])) > 1
        if is_swept and not any((parameter.used_by(seen) & (seen[name] == columns[name])).any() for seen in seats):
            raise InputError(f"{name} is swept, but it reaches no player: each has its own, or has no use for it.")


def select(columns: Columns, rows: Array | slice) -> Columns:
    return Columns({name: column[rows] for name, column in columns.items()}, columns.declared)


def variant_groups(columns: Columns) -> list[Array]:
    """The settings' positions, split so that each group needs one kernel variant."""
    key = np.zeros(count_settings(columns), np.int64)
    for name, parameter in columns.declared.items():
        # A column that is one value broadcast has no stride.
        if parameter.structural and columns[name].strides[0] and (columns[name] != columns[name][0]).any():
            values, codes = np.unique(columns[name], return_inverse=True)
            key = key * len(values) + codes
    # A schedule that is given by its fraction is of another kind than one that is given by its decay.
    fractions = [name for name, parameter in columns.declared.for_one_player.items() if parameter.is_fraction]
    for seen in (columns, *map(columns.seen_by, columns.declared.players)):
        for name in fractions:
            if seen[name].strides[0]:
                key = 2 * key + (seen[name] > 0)
    return [np.flatnonzero(key == value) for value in np.unique(key)]

"""The parameters that belong to no one learner."""

from collections.abc import Mapping
from dataclasses import replace

from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.exploration import EXPLORATIONS
from gpu_core.learners.schedules import SCHEDULED, SCHEDULES
from gpu_core.parameters.declaration import POSITIVE, Declaration
from gpu_core.validation import FLOAT32, UNIT, Choice, Number, Shape

# The schedules that follow a count of steps or of episodes.
TIMED = tuple(kind for kind in SCHEDULES if kind not in ("constant", "visits"))
BINS = Shape(("auto",))
NOT_NEGATIVE = Number(0, 1e30)


def _whole(low: int, high: int) -> Number:
    return Number(low, high, integer=True)


def _schedule(scheduled: Declaration, kinds: tuple[str, ...], values: Number) -> list[Declaration]:
    """Declare a parameter's schedule, which is used wherever that parameter is. `kinds` are those that move."""
    name = scheduled.name
    moving = {f"{name}_schedule": kinds}
    return [
        Declaration(
            f"{name}_schedule",
            Choice(("constant", *kinds)),
            "constant",
            f"how {name} changes",
            structural=True,
            used_with=scheduled.used_with,
            ignored_by=scheduled.ignored_by,
            follows_rule=scheduled.follows_rule,
        ),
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
    ]


def _epsilon(algorithms: Mapping[str, Algorithm]) -> Declaration:
    """Declare epsilon. A learner that reads it for itself uses it whatever the exploration is."""
    used_with: dict[str, tuple[str, ...]] = {"exploration": ("epsilon_greedy",)}
    readers = tuple(name for name, algorithm in algorithms.items() if algorithm.reads_epsilon)
    if readers:
        used_with["algorithm"] = readers
    ignored_by = tuple(name for name, algorithm in algorithms.items() if not algorithm.explores and name not in readers)
    meaning = "chance of exploring, uniformly over all legal actions"
    return Declaration("epsilon", UNIT, 0.1, meaning, used_with=used_with, ignored_by=ignored_by, follows_rule=True)


def _for_readers(
    rate: Declaration, algorithms: Mapping[str, Algorithm], also_used_with: Mapping[str, tuple[str, ...]]
) -> Declaration:
    """Have a rate used only by the rules that may read it, and by the settings in which qsweep itself does."""
    readers = tuple(name for name, algorithm in algorithms.items() if rate.name not in algorithm.never_reads)
    if len(readers) == len(algorithms):
        return rate
    return replace(rate, used_with={"algorithm": readers, **also_used_with}, follows_rule=True)


def _of_learning(algorithms: Mapping[str, Algorithm], has_tilings: bool, is_game: bool) -> list[Declaration]:
    """Declare the rule, the exploration, their rates and the rates' schedules."""
    alpha = Declaration("alpha", Number(0, 2) if has_tilings else UNIT, 0.1, "learning rate; Adam's, for a network")
    alpha = _for_readers(alpha, algorithms, {"replay_size": POSITIVE})  # a priority is a change divided by alpha
    gamma = Declaration("gamma", UNIT, 0.99, "discount used in learning")
    if not is_game:  # whose study of equilibria discounts by each player's gamma, whatever its rule
        gamma = _for_readers(gamma, algorithms, {"q_start": ("uniform_rivals",)})
    epsilon = _epsilon(algorithms)
    temperature = Declaration(
        "temperature", NOT_NEGATIVE, 1.0, "of softmax; at 0 it is greedy", used_with={"exploration": ("softmax",)}
    )
    return [
        Declaration("algorithm", Choice(tuple(algorithms)), "q_learning", "the learning rule", structural=True),
        Declaration(
            "exploration",
            Choice(tuple(EXPLORATIONS)),
            "epsilon_greedy",
            "how actions are chosen while learning",
            structural=True,
            ignored_by=tuple(name for name, algorithm in algorithms.items() if not algorithm.explores),
            is_quiet=True,
        ),
        alpha,
        gamma,
        epsilon,
        Declaration(
            "q_start",
            Choice(("constant", "uniform_rivals")),
            "constant",
            "in a game, what Q starts from",
            structural=True,
            is_quiet=True,
        ),
        Declaration("q_init", FLOAT32, 0.0, "the value that every Q starts at", used_with={"q_start": ("constant",)}),
        Declaration("tie_break", Choice(("random", "first")), "random", "among equal Q, in acting and in scoring"),
        *_schedule(epsilon, TIMED, UNIT),
        *_schedule(alpha, (*TIMED, "visits"), UNIT),
        temperature,
        *_schedule(temperature, TIMED, NOT_NEGATIVE),
        Declaration("ucb_c", NOT_NEGATIVE, 1.0, "the weight of UCB's bonus", used_with={"exploration": ("ucb",)}),
        Declaration(
            "schedule_unit",
            Choice(("episode", "step")),
            "episode",
            "what a schedule's t counts, from 0",
            structural=True,
            used_with={f"{name}_schedule": TIMED for name in SCHEDULED},
        ),
    ]


def _of_stopping() -> list[Declaration]:
    return [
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
    ]


# These choose an agent's values or its experience. At their defaults it learns a plain table, one step at a time.
CHOOSING_PARTS = ("bins", "tilings", "num_envs", "replay_size")


def _of_bins(algorithms: Mapping[str, Algorithm]) -> list[Declaration]:
    """Declare how an observation is cut up. A network takes it as it is."""
    networks = tuple(name for name, algorithm in algorithms.items() if algorithm.is_network)
    declarations = [
        Declaration("bins", BINS, "auto", "into which a simulator's observation is cut"),
        Declaration("tilings", _whole(1, 64), 1, "shifted copies of the bins"),
    ]
    return [replace(declaration, structural=True, is_quiet=True, ignored_by=networks) for declaration in declarations]


def _of_batches(algorithms: Mapping[str, Algorithm]) -> list[Declaration]:
    with_replay = {"replay_size": POSITIVE}
    with_rollouts = tuple(name for name, algorithm in algorithms.items() if algorithm.has_rollouts)
    return [
        Declaration("num_envs", _whole(1, 65_536), 1, "environments that feed one agent", structural=True),
        Declaration(
            "replay_size", _whole(0, 2**22), 0, "transitions kept for replay", structural=True, ignored_by=with_rollouts
        ),
        Declaration(
            "batch_size",
            _whole(0, 4096),
            32,
            "transitions learned from at once; 0 for a whole rollout",
            structural=True,
            used_with={**with_replay, "algorithm": with_rollouts},
        ),
        Declaration(
            "priority_exponent",
            UNIT,
            0.0,
            "priority is the size of the TD error to this power; 0 is uniform",
            used_with=with_replay,
        ),
        Declaration(
            "importance_exponent",
            UNIT,
            0.5,
            "how far importance weights undo the priorities",
            used_with={"priority_exponent": POSITIVE},
        ),
    ]


def shared_declarations(algorithms: Mapping[str, Algorithm], has_tilings: bool, is_game: bool) -> list[Declaration]:
    """Declare them for these algorithms. A parameter stands after any that say whether it is used."""
    return [
        *_of_learning(algorithms, has_tilings, is_game),
        *_of_stopping(),
        *_of_bins(algorithms),
        *_of_batches(algorithms),
    ]

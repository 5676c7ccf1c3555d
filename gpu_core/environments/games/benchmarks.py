"""What a game's players earn a step under competition and under cooperation, by which their profits are scaled."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_core.validation import FLOAT32, Array, refusal

Pair = tuple[float, float]  # the competitive reward a step, and the cooperative one
PAIR = "two different rewards a step: the competitive one, then the cooperative"
FOR_EACH = "one pair of a competitive and a cooperative reward, or such a pair for each of the {} players"


class Benchmarks(NamedTuple):
    """A `Game`'s two fields."""

    mean: Pair | None = None  # over the players
    by_player: tuple[Pair, ...] | None = None  # None where all have the same


def benchmarks_of(pairs: Sequence[Pair]) -> Benchmarks:
    """Return the benchmarks of players who have these. Equal pairs make the same game as one pair for all."""
    if len(set(pairs)) == 1:
        return Benchmarks(pairs[0])
    competitive, cooperative = (math.fsum(rewards) / len(pairs) for rewards in zip(*pairs, strict=True))
    return Benchmarks((competitive, cooperative), tuple(pairs))


def check_benchmarks(given: Any, players: int) -> Benchmarks:
    """Read one pair for all the players, a list with a pair for each, or a mapping from the players to their pairs."""
    if given is None:
        return Benchmarks()
    listed = _in_players_order(given, players) if isinstance(given, Mapping) else _as_list(given)
    if not isinstance(listed, list) or not any(isinstance(_as_list(entry), list) for entry in listed):
        if isinstance(given, Mapping):
            raise refusal("benchmarks", given, FOR_EACH.format(players))
        benchmarks = Benchmarks(_pair("benchmarks", given))
    elif len(listed) == players:
        pairs = [_pair(f"benchmarks for player {player}", pair) for player, pair in enumerate(listed, 1)]
        benchmarks = benchmarks_of(pairs)
    else:
        raise refusal("benchmarks", given, FOR_EACH.format(players))
    if benchmarks.mean and benchmarks.mean[0] == benchmarks.mean[1]:
        raise refusal("benchmarks", given, f"{PAIR}, on average over the players")
    return benchmarks


def _as_list(given: Any) -> Any:
    """Return a tuple or an array as a list, and anything else as it is."""
    if isinstance(given, np.ndarray):
        return given.tolist()
    return list(given) if isinstance(given, tuple) else given


def _in_players_order(given: Mapping[Any, Any], players: int) -> list[Any]:
    """Read a mapping whose keys are 1, 2, ... as those of `actions` are, or player1, ... as those of `payoffs` are."""
    numbers = range(1, players + 1)
    for keys in (list(numbers), [str(number) for number in numbers], [f"player{number}" for number in numbers]):
        if set(given) == set(keys):
            return [given[key] for key in keys]
    raise refusal("benchmarks", given, f"a mapping with the keys player1 to player{players}, where it is a mapping")


def _pair(key: str, given: Any) -> Pair:
    listed = _as_list(given)
    if not isinstance(listed, list) or len(listed) != 2:
        raise refusal(key, given, PAIR)
    competitive, cooperative = FLOAT32.column(key, listed).tolist()
    return competitive, cooperative


def profit_gain(rewards: Array, benchmarks: Pair | None) -> Array:
    """Scale rewards a step, so that competition gives 0 and cooperation 1. It is NaN where those give the same."""
    if benchmarks is None or benchmarks[0] == benchmarks[1]:
        return np.full(rewards.shape, np.nan)
    competitive, cooperative = benchmarks
    return (rewards.astype(np.float64) - competitive) / (cooperative - competitive)

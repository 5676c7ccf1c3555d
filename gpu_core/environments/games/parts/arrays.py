"""A game as the devices read it: its arrays, joined into one of each type."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.play import rewards_against_uniform_rivals
from gpu_core.environments.tables.parts.packing import thresholds_of
from gpu_core.validation import Array

TYPES = {"game_words": np.uint32, "game_singles": np.float32, "game_doubles": np.float64}
INPUTS = tuple(TYPES)


class Span(NamedTuple):
    """Where one of the game's arrays lies."""

    name: str
    input_name: str
    first: int
    shape: tuple[int, ...]


class GameArrays(NamedTuple):
    spans: tuple[Span, ...]
    joined: dict[str, Array]


_made: WeakKeyDictionary[Game, GameArrays] = WeakKeyDictionary()


def arrays_of(game: Game) -> GameArrays:
    if game not in _made:
        spans = []
        joined = {}
        for input_name, arrays in _by_input(game).items():
            first = 0
            for name, array in arrays.items():
                spans.append(Span(name, input_name, first, array.shape))
                first += array.size
            flat = [array.ravel() for array in arrays.values()]
            joined[input_name] = np.concatenate([[], *flat]).astype(TYPES[input_name])
        _made[game] = GameArrays(tuple(spans), joined)
    return _made[game]


def _by_input(game: Game) -> dict[str, dict[str, Array]]:
    words = {}
    singles = {"rewards": game.rewards}
    doubles = {"exact_rewards": game.rewards}
    for player, rewards in enumerate(rewards_against_uniform_rivals(game)):
        singles[f"against_uniform{player}"] = rewards
    listing = game.listing
    if listing:
        starts = np.flatnonzero(listing.start)
        offsets = np.append(listing.offsets, listing.offsets[-1] + len(starts))
        thresholds = thresholds_of(np.append(listing.probability, listing.start[starts]), offsets)
        words = {"offsets": offsets, "thresholds": thresholds, "next_states": np.append(listing.next_state, starts)}
        doubles |= {"probabilities": listing.probability, "start_chances": listing.start}
    if game.observations is not None:
        for player, count in enumerate(game.observation_counts):
            words[f"observations{player}"] = np.append(game.observations[player], count)  # the end is seen as the end
    return {"game_words": words, "game_singles": singles, "game_doubles": doubles}

"""A game as the cores read it: its arrays, joined into one of each type."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.play import rewards_against_uniform_rivals
from gpu_core.environments.tables.layout import thresholds_of
from gpu_core.validation import Array

TYPES = {"game_words": np.uint32, "game_singles": np.float32, "game_doubles": np.float64}  # by the job's field


class Part(NamedTuple):
    name: str
    field: str
    first: int
    shape: tuple[int, ...]


class GameArrays(NamedTuple):
    parts: tuple[Part, ...]
    joined: dict[str, Array]


_made: WeakKeyDictionary[Game, GameArrays] = WeakKeyDictionary()


def arrays_of(game: Game) -> GameArrays:
    if game not in _made:
        parts, joined = [], {}
        for field, arrays in _by_field(game).items():
            firsts = np.cumsum([0, *(each.size for each in arrays.values())]).tolist()
            parts += [
                Part(name, field, first, each.shape)
                for (name, each), first in zip(arrays.items(), firsts, strict=False)
            ]
            joined[field] = np.concatenate([[], *(each.ravel() for each in arrays.values())]).astype(TYPES[field])
        _made[game] = GameArrays(tuple(parts), joined)
    return _made[game]


def _by_field(game: Game) -> dict[str, dict[str, Array]]:
    words, singles, doubles = {}, {"rewards": game.rewards}, {"exact_rewards": game.rewards}
    singles |= {f"against_uniform{player}": each for player, each in enumerate(rewards_against_uniform_rivals(game))}
    if listing := game.listing:
        starts = np.flatnonzero(listing.start)
        offsets = np.append(listing.offsets, listing.offsets[-1] + len(starts))
        thresholds = thresholds_of(np.append(listing.probability, listing.start[starts]), offsets)
        words = {"offsets": offsets, "thresholds": thresholds, "next_states": np.append(listing.next_state, starts)}
        doubles |= {"probabilities": listing.probability, "start_chances": listing.start}
    return {"game_words": words, "game_singles": singles, "game_doubles": doubles}

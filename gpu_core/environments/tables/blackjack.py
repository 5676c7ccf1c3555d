"""Gymnasium's Blackjack as an exact table. The deck is infinite, so the totals say all that matters."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tables.table import Table

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
SHAPE = (32, 11, 2)  # of the observation: the player's total, the dealer's card, a usable ace
NATURAL = int(np.prod(SHAPE)) - 1  # plus the dealer's card. Hidden: it looks like any other 21, but may pay more
BUST, DEALT_21 = 0, 22  # the dealer's results beside 17 to 21


def state_of(observation: Any) -> int:
    return int(np.ravel_multi_index(tuple(observation), SHAPE))


def _add(total: int, usable_ace: bool, card: int) -> tuple[int, bool]:
    hard = total - 10 * usable_ace + card
    usable_ace = (usable_ace or card == 1) and hard <= 11
    return hard + 10 * usable_ace, usable_ace


@cache
def _dealer_results(total: int, usable_ace: bool, one_card: bool) -> dict[int, float]:
    if total >= 17:
        return {BUST if total > 21 else total: 1.0}
    results: dict[int, float] = {}
    for card, chance in CARDS.items():
        hand = _add(total, usable_ace, card)
        for result, share in ({DEALT_21: 1.0} if one_card and hand[0] == 21 else _dealer_results(*hand, False)).items():
            results[result] = results.get(result, 0) + chance * share
    return results


def blackjack(natural: bool = False, sab: bool = True) -> Table:
    """The options are Gymnasium's, with the defaults that it registers for Blackjack-v1."""

    def rows(state: int, total: int, shown: int, usable_ace: bool) -> Iterator[tuple[Any, ...]]:
        endings: dict[tuple[int, float], float] = {}
        for result, chance in _dealer_results(*_add(0, False, shown), True).items():
            reward = float(np.sign(total - min(result, 21)))
            if state > NATURAL and sab:
                reward = float(result != DEALT_21)
            elif state > NATURAL and natural and reward == 1:
                reward = 1.5
            endings[0, reward] = endings.get((0, reward), 0) + chance
        for card, chance in CARDS.items():
            after, ace = _add(total, usable_ace, card)
            if after > 21:
                endings[1, -1] = endings.get((1, -1), 0) + chance
            else:
                yield state, 1, chance, state_of((after, shown, ace)), 0, False
        for (action, reward), chance in endings.items():
            yield state, action, chance, 0, reward, True

    start = np.zeros(NATURAL + 11)
    for first, second, shown in product(CARDS, repeat=3):
        total, ace = _add(*_add(0, False, first), second)
        state = NATURAL + shown if total == 21 else state_of((total, shown, ace))
        start[state] += CARDS[first] * CARDS[second] * CARDS[shown]
    hands = [(total, shown, ace) for ace in (False, True) for total in range(12 if ace else 4, 22) for shown in CARDS]
    states = [(state_of(hand), *hand) for hand in hands] + [(NATURAL + shown, 21, shown, True) for shown in CARDS]
    return build_table(
        "Blackjack-v1",
        Outcomes.from_rows(row for state in states for row in rows(*state)),
        start,
        2,
        hidden=[state_of((21, shown, 1)) for shown in CARDS],
        state_names=tuple(map(str, np.ndindex(SHAPE))),
        state_values=tuple(np.ndindex(SHAPE)),
        action_names=("stick", "hit"),
    )

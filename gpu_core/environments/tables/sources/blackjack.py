"""Gymnasium's Blackjack as an exact table. The deck is infinite, so the totals say all that matters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from gpu_core.environments.tables.building import Outcomes, Row, build_table
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

ACE = 1
CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(ACE, 11)}  # each one's chance
STICK, HIT = range(2)
SHAPE = (32, 11, 2)  # of the observation: the player's total, the dealer's card, a usable ace
VISIBLE_STATES = int(np.prod(SHAPE))
DEALER_STICKS_AT = 17
# The dealer's results, beside the totals from 17 to 21.
BUST = 0
DEALT_21 = 22


class Hand(NamedTuple):
    """What matters of the cards that someone holds. A usable ace is one that counts as 11."""

    total: int = 0
    usable_ace: bool = False

    def plus(self, card: int) -> "Hand":
        """Return the hand with one more card."""
        hard_total = self.total + card
        if self.usable_ace:
            hard_total -= 10
        has_ace = self.usable_ace or card == ACE
        if has_ace and hard_total + 10 <= 21:
            return Hand(hard_total + 10, True)
        return Hand(hard_total, False)


def state_of(observation: Iterable[int]) -> int:
    """Return the number of one of Gymnasium's observations."""
    return int(np.ravel_multi_index(tuple(observation), SHAPE))


def _visible_state(hand: Hand, shown: int) -> int:
    return state_of((hand.total, shown, hand.usable_ace))


def _natural_state(shown: int) -> int:
    """Return the state in which the player was dealt 21. It is hidden: it looks like any other 21, but may pay more."""
    return VISIBLE_STATES + shown - ACE


@cache
def _dealer_results(hand: Hand, has_one_card: bool) -> dict[int, float]:
    """Return the chance of each result that the dealer may come to from this hand."""
    if hand.total > 21:
        return {BUST: 1.0}
    if hand.total >= DEALER_STICKS_AT:
        return {hand.total: 1.0}
    results: dict[int, float] = {}
    for card, chance in CARDS.items():
        next_hand = hand.plus(card)
        is_dealt_21 = has_one_card and next_hand.total == 21
        later = {DEALT_21: 1.0} if is_dealt_21 else _dealer_results(next_hand, False)
        for result, share in later.items():
            results[result] = results.get(result, 0) + chance * share
    return results


class _Rules(NamedTuple):
    """Gymnasium's options. With `sab` a natural beats a dealer's later 21, and with only `natural` its win pays 1.5."""

    natural: bool
    sab: bool

    def reward(self, total: int, is_natural: bool, dealer_result: int) -> float:
        """Return what sticking at this total pays."""
        if is_natural and self.sab:
            return 0.0 if dealer_result == DEALT_21 else 1.0
        reward = float(np.sign(total - min(dealer_result, 21)))
        if is_natural and self.natural and reward == 1:
            return 1.5
        return reward


def _rows(rules: _Rules, hand: Hand, shown: int, is_natural: bool) -> Iterator[Row]:
    """Yield the outcomes of sticking and of hitting. Those that end the game with the same reward are merged."""
    state = _natural_state(shown) if is_natural else _visible_state(hand, shown)
    endings: dict[tuple[int, float], float] = defaultdict(float)  # the chance, by action and reward
    for result, chance in _dealer_results(Hand().plus(shown), True).items():
        endings[STICK, rules.reward(hand.total, is_natural, result)] += chance
    for card, chance in CARDS.items():
        next_hand = hand.plus(card)
        if next_hand.total > 21:
            endings[HIT, -1] += chance
        else:
            yield state, HIT, chance, _visible_state(next_hand, shown), 0, False
    for (action, reward), chance in endings.items():
        yield state, action, chance, 0, reward, True


def _start() -> Array:
    """Return each state's chance of being dealt."""
    start = np.zeros(VISIBLE_STATES + len(CARDS))
    for first, second, shown in product(CARDS, repeat=3):
        hand = Hand().plus(first).plus(second)
        state = _natural_state(shown) if hand.total == 21 else _visible_state(hand, shown)
        start[state] += CARDS[first] * CARDS[second] * CARDS[shown]
    return start


def blackjack(natural: bool = False, sab: bool = True) -> Table:
    """Build the table. The options are Gymnasium's, with the defaults that it registers for Blackjack-v1."""
    rules = _Rules(natural, sab)
    hard_hands = [Hand(total, False) for total in range(4, 22)]
    soft_hands = [Hand(total, True) for total in range(12, 22)]
    dealt_21 = Hand(21, True)
    rows: list[Row] = []
    for shown in CARDS:
        for hand in hard_hands + soft_hands:
            rows += _rows(rules, hand, shown, is_natural=False)
        rows += _rows(rules, dealt_21, shown, is_natural=True)
    return build_table(
        "Blackjack-v1",
        Outcomes.from_rows(rows),
        _start(),
        actions=2,
        hidden=[_visible_state(dealt_21, shown) for shown in CARDS],
        state_names=tuple(map(str, np.ndindex(SHAPE))),
        state_values=tuple(np.ndindex(SHAPE)),
        action_names=("stick", "hit"),
    )

"""Repeated games: one from its payoffs, and those that are built in."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from gpu_core.environments.games.game import PLAYERS, Game, check_benchmarks, check_game_size
from gpu_core.environments.games.payoffs import other_reading, read_payoffs
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, Number, show

MEMORY = Number(0, 1000, integer=True)
DIGITS = 12  # kept of what a maths library works out, so that a game is the same on every machine
MONEY = Number(-1e6, 1e6)
NEGLIGIBLE_PROFIT = 1e-6


def _check_size(name: str, actions: tuple[int, ...], memory: int) -> int:
    """Refuse a game that has too many states or actions. Return the memory, once that is checked."""
    memory = MEMORY.check("memory", memory)
    joint_actions = math.prod(actions)
    advice = f" A state is the last {memory} of its {joint_actions:,} joint actions: use less memory, or fewer actions."
    check_game_size(name, actions, joint_actions**memory, advice)
    return memory


def _repeated(
    name: str, payoffs: Array, action_values: Iterable[Iterable[Hashable]], memory: int, benchmarks: object
) -> Game:
    """Build a repeated game. `payoffs` is [player 1's action, player 2's action, ..., player]."""
    *actions, players = payoffs.shape
    memory = _check_size(name, tuple(actions), memory)
    rewards = payoffs.reshape(-1, players) + 0.0  # -0.0 becomes 0.0, or the digest would differ
    return Game(name, tuple(map(tuple, action_values)), rewards, memory=memory, benchmarks=check_benchmarks(benchmarks))


def game_from_payoffs(payoffs: object, *, memory: int = 1, benchmarks: object = None) -> Game:
    """Build a repeated game from its payoffs.

    `payoffs[a1][a2]` lists each player's reward; or `payoffs` maps player1, player2, ... to each one's matrix.
    """
    rewards = read_payoffs(payoffs)
    action_values = [range(count) for count in rewards.shape[:-1]]
    game = _repeated("payoffs", rewards, action_values, memory, benchmarks)
    caveat = other_reading(payoffs, rewards)
    if caveat:
        return replace(game, caveats={"payoffs_ambiguous": caveat})
    return game


def prisoners_dilemma(
    *, memory: int = 1, reward: float = 3, sucker: float = 0, temptation: float = 5, punishment: float = 1
) -> Game:
    """Build the repeated prisoner's dilemma."""
    given = {"temptation": temptation, "reward": reward, "punishment": punishment, "sucker": sucker}
    temptation, reward, punishment, sucker = (FLOAT32.check(name, payoff) for name, payoff in given.items())
    if not temptation > reward > punishment > sucker:
        raise InputError(
            f"a prisoner's dilemma has temptation > reward > punishment > sucker, and these are {show(given)}. "
            "Give any other game as env.payoffs."
        )
    if_first_cooperates = [[reward, reward], [sucker, temptation]]
    if_first_defects = [[temptation, sucker], [punishment, punishment]]
    payoffs = np.array([if_first_cooperates, if_first_defects])
    return _repeated("PrisonersDilemma", payoffs, [("cooperate", "defect")] * 2, memory, (punishment, reward))


def pricing(
    *,
    firms: int = 2,
    prices: int = 15,
    memory: int = 1,
    quality: float = 2,
    outside: float = 0,
    mu: float = 0.25,
    cost: float = 1,
    margin: float = 0.1,
) -> Game:
    """Build the game of Calvano, Calzolari, Denicolò and Pastorello (2020), in which firms face a logit demand.

    They choose among equally spaced prices, which reach `margin` times the gap beyond the Nash and monopoly prices.
    """
    from scipy.optimize import brentq
    from scipy.special import softmax

    firms = PLAYERS.check("firms", firms)
    prices = Number(2, 2**20, integer=True).check("prices", prices)
    quality = MONEY.check("quality", quality)
    outside = MONEY.check("outside", outside)
    cost = MONEY.check("cost", cost)
    mu = Number(1e-6, 1e6).check("mu", mu)
    margin = Number(0, 100).check("margin", margin)
    _check_size("Pricing", (prices,) * firms, memory)

    def demand(charged: Array) -> Array:
        """Return each firm's share of the market. Both arrays are [..., firm]."""
        buying_nothing = np.full((*charged.shape[:-1], 1), outside)
        utilities = np.concatenate([quality - charged, buying_nothing], axis=-1)
        return softmax(utilities / mu, axis=-1)[..., :-1]

    def demand_at(price: float) -> float:
        """Return one firm's share, where all charge this price."""
        return demand(np.full(firms, price))[0]

    def best_price(owned: int) -> float:
        """Return the price, charged by all, from which an owner of so many of the firms gains nothing by moving."""

        def gain_from_raising(price: float) -> float:
            return mu - (price - cost) * (1 - owned * demand_at(price))

        too_high = max(cost, quality - outside) + 20 * mu  # where hardly anyone buys
        return float(brentq(gain_from_raising, cost, too_high, xtol=1e-14))

    def profit_at(price: float) -> float:
        return round(float((price - cost) * demand_at(price)), DIGITS)

    nash_price = best_price(1)
    monopoly_price = best_price(firms)
    competitive = profit_at(nash_price)
    collusive = profit_at(monopoly_price)
    if collusive - competitive < NEGLIGIBLE_PROFIT * collusive or collusive < NEGLIGIBLE_PROFIT:
        raise InputError(
            f"with these kwargs the firms earn {competitive:.3g} each if they compete and {collusive:.3g} if they "
            "collude, so Pricing has nothing to learn. Raise quality, or lower cost or outside."
        )
    reach = margin * (monopoly_price - nash_price)
    grid = np.linspace(nash_price - reach, monopoly_price + reach, prices).round(DIGITS)
    charged = np.stack(np.meshgrid(*[grid] * firms, indexing="ij"), axis=-1)
    payoffs = ((charged - cost) * demand(charged)).round(DIGITS)
    return _repeated("Pricing", payoffs, [grid.tolist()] * firms, memory, (competitive, collusive))


GAMES: dict[str, Callable[..., Game]] = {"Pricing": pricing, "PrisonersDilemma": prisoners_dilemma}

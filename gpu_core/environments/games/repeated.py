"""Repeated games: one from its payoffs, and those that are built in."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.environments.games.game import PLAYERS, Game, check_benchmarks, check_game_size
from gpu_core.environments.games.payoffs import other_reading, read_payoffs
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, Number, show

MEMORY = Number(0, 1000, integer=True)
DIGITS = 12  # kept of what a maths library works out, so that a game is the same on every machine


def _check_size(name: str, actions: tuple[int, ...], memory: Any) -> int:
    memory, joint_actions = MEMORY.check("memory", memory), int(np.prod(actions, dtype=object))
    advice = f" A state is the last {memory} of its {joint_actions:,} joint actions: use less memory, or fewer actions."
    check_game_size(name, actions, joint_actions**memory, advice)
    return memory


def _repeated(name: str, payoffs: Array, values: Any, memory: Any, benchmarks: Any) -> Game:
    memory, rewards = _check_size(name, payoffs.shape[:-1], memory), payoffs.reshape(-1, payoffs.shape[-1]) + 0.0
    return Game(name, tuple(map(tuple, values)), rewards, memory=memory, benchmarks=check_benchmarks(benchmarks))


def game_from_payoffs(payoffs: Any, *, memory: int = 1, benchmarks: Any = None) -> Game:
    """`payoffs[a1][a2]` lists each player's reward; or `payoffs` maps player1, player2, ... to each one's matrix."""
    rewards = read_payoffs(payoffs)
    game = _repeated("payoffs", rewards, map(range, rewards.shape[:-1]), memory, benchmarks)
    if caveat := other_reading(payoffs, rewards):
        return replace(game, caveats={"payoffs_ambiguous": caveat})
    return game


def prisoners_dilemma(
    *, memory: int = 1, reward: float = 3, sucker: float = 0, temptation: float = 5, punishment: float = 1
) -> Game:
    given = {"temptation": temptation, "reward": reward, "punishment": punishment, "sucker": sucker}
    temptation, reward, punishment, sucker = (FLOAT32.check(*each) for each in given.items())
    if not temptation > reward > punishment > sucker:
        raise InputError(
            f"a prisoner's dilemma has temptation > reward > punishment > sucker, and these are {show(given)}. "
            "Give any other game as env.payoffs."
        )
    payoffs = np.array([[[reward, reward], [sucker, temptation]], [[temptation, sucker], [punishment, punishment]]])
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
    """Calvano, Calzolari, Denicolò and Pastorello (2020): firms with logit demand choose among equally spaced prices.

    Those reach `margin` times the gap beyond the Nash price and the monopoly price.
    """
    from scipy.optimize import brentq
    from scipy.special import softmax

    firms, count = PLAYERS.check("firms", firms), Number(2, 2**20, integer=True).check("prices", prices)
    money = Number(-1e6, 1e6)
    quality, outside, cost = money.check("quality", quality), money.check("outside", outside), money.check("cost", cost)
    mu, margin = Number(1e-6, 1e6).check("mu", mu), Number(0, 100).check("margin", margin)
    _check_size("Pricing", (count,) * firms, memory)

    def demand(charged: Array) -> Array:
        """[..., firm]."""
        utilities = np.concatenate([quality - charged, np.full((*charged.shape[:-1], 1), outside)], axis=-1)
        return softmax(utilities / mu, axis=-1)[..., :-1]

    def best_price(owned: int) -> float:
        """Where all charge alike, and an owner of so many of the firms gains nothing by changing its price."""

        def gain(price: float) -> float:
            return mu - (price - cost) * (1 - owned * demand(np.full(firms, price))[0])

        return float(brentq(gain, cost, max(cost, quality - outside) + 20 * mu, xtol=1e-14))

    nash, monopoly = best_price(1), best_price(firms)
    profits = [round(float((each - cost) * demand(np.full(firms, each))[0]), DIGITS) for each in (nash, monopoly)]
    if profits[1] - profits[0] < 1e-6 * profits[1] or profits[1] < 1e-6:
        raise InputError(
            f"with these kwargs the firms earn {profits[0]:.3g} each if they compete and {profits[1]:.3g} if they "
            "collude, so Pricing has nothing to learn. Raise quality, or lower cost or outside."
        )
    reach = margin * (monopoly - nash)
    grid = np.linspace(nash - reach, monopoly + reach, count).round(DIGITS)
    charged = np.stack(np.meshgrid(*[grid] * firms, indexing="ij"), axis=-1)
    payoffs = ((charged - cost) * demand(charged)).round(DIGITS)
    return _repeated("Pricing", payoffs, [grid.tolist()] * firms, memory, profits)


GAMES: dict[str, Callable[..., Game]] = {"Pricing": pricing, "PrisonersDilemma": prisoners_dilemma}

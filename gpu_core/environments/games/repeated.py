"""Repeated games: one from its payoffs, and those that are built in."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu_core.environments.games.benchmarks import Benchmarks, benchmarks_of, check_benchmarks
from gpu_core.environments.games.game import PLAYERS, Game, check_game_size
from gpu_core.environments.games.logit_market import LogitMarket
from gpu_core.environments.games.payoffs import other_reading, read_payoffs
from gpu_core.environments.tables.names import plain
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, Number, refusal, show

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
    name: str, payoffs: Array, action_values: Iterable[Iterable[Hashable]], memory: int, benchmarks: Benchmarks
) -> Game:
    """Build a repeated game. `payoffs` is [player 1's action, player 2's action, ..., player]."""
    *actions, players = payoffs.shape
    memory = _check_size(name, tuple(actions), memory)
    rewards = payoffs.reshape(-1, players) + 0.0  # -0.0 becomes 0.0, or the digest would differ
    return Game(
        name,
        tuple(map(tuple, action_values)),
        rewards,
        memory=memory,
        benchmarks=benchmarks.mean,
        player_benchmarks=benchmarks.by_player,
    )


def game_from_payoffs(payoffs: object, *, memory: int = 1, benchmarks: object = None) -> Game:
    """Build a repeated game from its payoffs.

    `payoffs[a1][a2]` lists each player's reward; or `payoffs` maps player1, player2, ... to each one's matrix.
    """
    rewards = read_payoffs(payoffs)
    action_values = [range(count) for count in rewards.shape[:-1]]
    game = _repeated("payoffs", rewards, action_values, memory, check_benchmarks(benchmarks, rewards.shape[-1]))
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
    benchmarks = Benchmarks((punishment, reward))
    return _repeated("PrisonersDilemma", payoffs, [("cooperate", "defect")] * 2, memory, benchmarks)


def _count_firms(firms: int | None, by_firm: Mapping[str, object]) -> int:
    """Return the count of firms, which the lists give where `firms` does not."""
    counts = {} if firms is None else {"firms": PLAYERS.check("firms", firms)}
    for name, given in by_firm.items():
        if isinstance(given, list | tuple):
            if not PLAYERS.low <= len(given) <= PLAYERS.high:
                raise refusal(name, given, "a number, or a list with one for each of 2 to 4 firms")
            counts[name] = len(given)
    if len(set(counts.values())) > 1:
        said = " and ".join(f"{count} by {name}" for name, count in counts.items())
        raise InputError(f"Pricing's firms number {said}. A list has one number for each firm.")
    return next(iter(counts.values()), 2)


def _for_each_firm(name: str, given: object, firms: int) -> Array:
    return MONEY.column(name, given if isinstance(given, list | tuple) else [given] * firms)


def pricing(
    *,
    firms: int | None = None,
    prices: int = 15,
    memory: int = 1,
    quality: float | Sequence[float] = 2,
    outside: float = 0,
    mu: float = 0.25,
    cost: float | Sequence[float] = 1,
    margin: float = 0.1,
) -> Game:
    """Build the game of Calvano, Calzolari, Denicolò and Pastorello (2020), in which firms face a logit demand.

    Each chooses among equally spaced prices, which reach `margin` times the gap beyond its own Nash and monopoly
    prices. `quality` and `cost` are one number for all, or a list with one for each. By default there are as many
    firms as such a list has numbers, or else two.
    """
    quality = plain(quality) if isinstance(quality, np.ndarray) else quality
    cost = plain(cost) if isinstance(cost, np.ndarray) else cost
    firms = _count_firms(firms, {"quality": quality, "cost": cost})
    prices = Number(2, 2**20, integer=True).check("prices", prices)
    market = LogitMarket(
        qualities=_for_each_firm("quality", quality, firms),
        costs=_for_each_firm("cost", cost, firms),
        outside=MONEY.check("outside", outside),
        mu=Number(1e-6, 1e6).check("mu", mu),
    )
    margin = Number(0, 100).check("margin", margin)
    _check_size("Pricing", (prices,) * firms, memory)

    nash_prices = market.nash_prices()
    monopoly_prices = market.monopoly_prices()
    profits = zip(market.profits(nash_prices).tolist(), market.profits(monopoly_prices).tolist(), strict=True)
    benchmarks = benchmarks_of([(round(nash, DIGITS), round(monopoly, DIGITS)) for nash, monopoly in profits])
    assert benchmarks.mean
    competitive, collusive = benchmarks.mean
    if collusive - competitive < NEGLIGIBLE_PROFIT * collusive or collusive < NEGLIGIBLE_PROFIT:
        raise InputError(
            f"with these kwargs the firms earn {competitive:.3g} on average if they compete and {collusive:.3g} if "
            "they collude, so Pricing has nothing to learn. Raise quality, or lower cost or outside."
        )
    grids = []
    for nash_price, monopoly_price in zip(nash_prices, monopoly_prices, strict=True):
        reach = margin * (monopoly_price - nash_price)
        grids.append(np.linspace(nash_price - reach, monopoly_price + reach, prices).round(DIGITS))
    charged = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
    payoffs = market.profits(charged).round(DIGITS)
    return _repeated("Pricing", payoffs, [grid.tolist() for grid in grids], memory, benchmarks)


GAMES: dict[str, Callable[..., Game]] = {"Pricing": pricing, "PrisonersDilemma": prisoners_dilemma}

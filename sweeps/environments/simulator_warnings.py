"""What playing a simulator shows to be wrong."""

from collections.abc import Sequence

import numpy as np

from analysis.wording import number, warning
from gpu_core import Simulator
from gpu_core.engine import Episode, GreedyPolicy
from gpu_core.validation import Array
from sweeps.environments.base import Environment, Warnings

MANY_OUTSIDE = 0.05  # of observations
# Whole numbers beyond the bounds are often a place that random play never reached, such as a room behind a door.
MANY_WHOLE_OUTSIDE = 0.01  # of a trained policy's observations
MANY_UNENDED = 0.05  # of episodes
MANY_UNREWARDED = 0.5  # of the winner's agents
MANY_UNSEEN = 0.5  # of the states that their greedy policies meet
GROWTH = 5  # of an episode's length, from the longest of random play. CartPole's is about that
MOST_JUDGED = 2_000  # observations of each agent


def of_play(
    environment: Environment[Simulator],
    played: Sequence[Sequence[Episode]],
    whose: str,
    has_own_horizon: bool,
    has_bins: bool,
) -> Warnings:
    """Warn of what some policies met. `played` has each one's own episodes."""
    episodes = [episode for own_episodes in played for episode in own_episodes]
    yield from _of_bounds(environment, episodes, whose, has_bins)
    yield from _of_horizon(environment, played, whose, has_own_horizon)


def of_best_play(environment: Environment[Simulator], episodes: Sequence[Episode], has_bins: bool) -> Warnings:
    """Warn where the saved policy leaves the bounds. Narrow ones may keep the other agents from getting that far."""
    whose = "the greedy play of the winner's best agent"
    yield from _of_bounds(environment, episodes, whose, has_bins, MANY_WHOLE_OUTSIDE)


def _of_bounds(
    environment: Environment[Simulator],
    episodes: Sequence[Episode],
    whose: str,
    has_bins: bool,
    many_whole: float = MANY_OUTSIDE,
) -> Warnings:
    """Warn of observations outside the bounds. A network has bounds only for its one-hot choices."""
    dimensions = environment.loaded.observations.dimensions
    seen = np.concatenate([episode.observations for episode in episodes])
    low, high = np.array([(dimension.low, dimension.high) for dimension in dimensions]).T
    rounding = 1e-6 * np.maximum(abs(low), abs(high))  # of float32
    is_outside = (seen < low - rounding) | (seen > high + rounding)
    is_outside &= [has_bins or dimension.is_choice for dimension in dimensions]
    share = is_outside.any(axis=1).mean()
    whole_share = (is_outside & [dimension.is_whole for dimension in dimensions]).any(axis=1).mean()
    if share >= MANY_OUTSIDE or whole_share >= many_whole:
        worst = int(is_outside.sum(axis=0).argmax())
        yield warning(
            "out_of_bounds",
            f"{share:.0%} of the observations in {whose} on {environment.name} lie outside the bounds, and so count "
            f"as the nearest within them. {dimensions[worst].name} ran from {number(seen[:, worst].min())} to "
            f"{number(seen[:, worst].max())}, and its bounds are {number(low[worst])} and {number(high[worst])}. "
            "Give wider env.bounds.",
        )


def _of_horizon(
    environment: Environment[Simulator], played: Sequence[Sequence[Episode]], whose: str, has_own_horizon: bool
) -> Warnings:
    """Warn of episodes that do not end. Those that do have made the horizon long enough."""
    horizon = environment.protocol.eval_horizon
    # Each policy plays as many steps, so pooling their episodes would favour those that end them.
    shares = []
    for episodes in played:
        shares.append(np.mean([len(episode.rewards) >= horizon and not episode.has_ended for episode in episodes]))
    share = float(np.mean(shares))
    if environment.may_be_cut(has_own_horizon) and share >= MANY_UNENDED:
        yield environment.horizon_warning(share, whose)


def likely_length(environment: Environment[Simulator], random_episodes: Sequence[Episode]) -> float:
    """Return about the most that a trained policy's episodes should take, going by random play."""
    lengths = [len(episode.rewards) for episode in random_episodes]
    # A time limit is as a rule there because episodes grow, as they do where the task is to keep going.
    may_grow = environment.loaded.time_limit is not None and min(lengths) < max(lengths)
    return max(lengths) * (GROWTH if may_grow else 1)


def of_learning(
    environment: Environment[Simulator],
    policies: Sequence[GreedyPolicy],
    played: Sequence[Sequence[Episode]],
    reward_per_step: Array,
) -> Warnings:
    """Warn where the winner's agents learned nothing, or little of where they go. `played` has each one's episodes."""
    unrewarded = np.mean(reward_per_step == 0)
    if unrewarded >= MANY_UNREWARDED:
        yield warning(
            "never_rewarded",
            f"{unrewarded:.0%} of the winner's agents never got a reward on {environment.name}, so they learned "
            "nothing. Try more exploration, a higher q_init, or a larger budget.",
        )
        return
    is_known = []
    for policy, episodes in zip(policies, played, strict=True):
        observations = np.concatenate([episode.observations for episode in episodes])[:MOST_JUDGED]
        is_known += [policy.has_learned(observation) for observation in observations.tolist()]
    share = 1 - np.mean(is_known)
    if share > MANY_UNSEEN:
        yield warning(
            "unseen_states",
            f"{share:.0%} of the states that the winner's greedy policy meets on {environment.name} have values that "
            "training never changed, so it acts blindly there. The saved policy always takes the first of such tied "
            "actions, and so may return far less than a score that picks among them at random. Try fewer bins, several "
            "tilings, or a larger budget.",
        )

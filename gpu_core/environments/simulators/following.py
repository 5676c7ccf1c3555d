"""Following a policy's episodes past the horizon, to find how long a horizon they need."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from gpu_core.environments.simulators.given_policies import Playing, play_given
from gpu_core.environments.simulators.long_episodes import ENOUGH_LONG_EPISODES, MOST_UNENDED, PlayingOn, horizon_for
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.exact.chain import NOTABLY_CUT
from gpu_core.environments.tables.exact.optimal_horizon import LONGEST_EPISODE
from gpu_core.environments.traits import CutAgents
from gpu_core.errors import InputError
from gpu_core.protocol import MOST_SCORED_STEPS, Protocol

# The most that are played in looking for agents' long episodes.
MOST_SINGLE_EPISODES = 64
MOST_WHOLE_SCORINGS = 16
# A few agents share this many turns, since an agent may end only some of its episodes.
FEWEST_TURNS = MOST_UNENDED // 2


def fitting_horizon(lengths: list[int], protocol: Protocol) -> int:
    """Return a horizon for episodes of these lengths, with less to spare where a scoring would pass its limit."""
    within_limit = MOST_SCORED_STEPS // (protocol.eval_episodes or 1)
    return min(horizon_for(lengths), max(within_limit, *lengths))


def long_episodes_of(simulator: Simulator, policy: Any, name: str, playing: Playing, scorings: int) -> list[int]:
    """Return the lengths of some of a given policy's episodes that end, but only after the horizon."""
    limits = PlayingOn(playing.horizon)
    if playing.horizon < LONGEST_EPISODE:
        # The class may fail so far into an episode, where nothing that is scored ever takes it.
        with suppress(InputError):
            play_given(simulator, policy, name, playing, scorings, limits)
    return limits.long_lengths


def long_episodes_of_agents(agents: CutAgents, protocol: Protocol) -> list[int]:
    """Return the lengths of some episodes that end after the horizon; none where 1% or fewer are that long."""
    if protocol.eval_horizon >= LONGEST_EPISODE:
        return []
    episodes = protocol.eval_episodes or 1
    follower = Follower(agents, protocol)
    # One episode at a time comes first, so that a policy that never ends costs one episode and not a whole scoring.
    played = follower.play(episodes=1, scorings=MOST_SINGLE_EPISODES)

    # The share of episodes that explains why so many agents had one cut, if the agents are alike.
    share_if_alike = 1 - (1 - agents.share) ** (1 / episodes)
    if share_if_alike <= NOTABLY_CUT:
        share_seen = agents.share * len(follower.lengths) / played
        return follower.lengths if share_seen > NOTABLY_CUT else []
    if not follower.lengths:  # the long episodes are rare, or are never the first
        follower.play(episodes=episodes, scorings=MOST_WHOLE_SCORINGS)
    return follower.lengths


class Follower:
    """Scores some agents in turn with a far horizon, and drops each that has an episode which still does not end.

    Attributes:
        lengths: The length of each scoring's longest episode, where that ended after the protocol's horizon.
    """

    def __init__(self, agents: CutAgents, protocol: Protocol) -> None:
        self.agents = agents
        self.protocol = protocol
        self.lengths: list[int] = []
        count = len(agents.q)
        self.turns = [turn % count for turn in range(max(count, FEWEST_TURNS))]

    def play(self, episodes: int, scorings: int) -> int:
        """Play at most so many scorings, of so many episodes each, and return how many were played."""
        far = replace(self.protocol, eval_horizon=LONGEST_EPISODE, eval_episodes=episodes)
        played = 0
        while self.turns and played < scorings and len(self.lengths) < ENOUGH_LONG_EPISODES:
            agent = self.turns.pop(0)
            # The class may fail so far into an episode, where nothing that is scored ever takes it.
            with suppress(InputError):
                [scored] = self.agents.score(far, self.agents.q[[agent]], [played])
                if scored["longest_episode"] > self.protocol.eval_horizon:
                    self.lengths.append(int(scored["longest_episode"]))
                if not scored["cut"]:
                    self.turns.append(agent)
            played += 1
        return played

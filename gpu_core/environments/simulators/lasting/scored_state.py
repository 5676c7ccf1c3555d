"""What outlives `reset`, where every scoring then begins, and which episodes of a cycle it takes."""

import math
from typing import NamedTuple

from gpu_core.protocol import Protocol


def position_in_cycle(episode: int, episodes: int, span: int) -> int:
    """Return the middle of that one of `episodes` equal parts of `span`. Compiled code calls this too."""
    return (2 * episode + 1) * span // (2 * episodes)


class Lasting(NamedTuple):
    """What may outlive `reset`, at first sight."""

    anything: bool = False
    from_steps: bool = False  # anything that `step` writes, and so anything that the actions can bear on


class Spread(NamedTuple):
    """So many episodes, taken evenly from a longer run of them."""

    episodes: int
    span: int  # in episodes: a whole number of cycles
    passed_steps: int  # the most that are played at random of each of the rest. 0 where a reset alone passes over it

    def passed_over_before(self, episode: int) -> int:
        """Return how many episodes of the run lie between this one of those that are taken and the one before."""
        position = position_in_cycle(episode, self.episodes, self.span)
        if episode == 0:
            return position
        return position - position_in_cycle(episode - 1, self.episodes, self.span) - 1


class ScoredState(NamedTuple):
    """The state in which every scoring begins, and the episodes that it takes from there."""

    warm_up_steps: int = 0  # of random play, in the copy from which scoring begins
    spread: Spread | None = None  # None where episodes are taken as they come

    @classmethod
    def of(cls, protocol: Protocol) -> "ScoredState":
        episodes = protocol.eval_episodes or 1
        spread = None
        if protocol.cycle and episodes % protocol.cycle:
            span = math.ceil(episodes / protocol.cycle) * protocol.cycle
            passed_steps = protocol.eval_horizon if protocol.cycle_moves_by == "step" else 0
            spread = Spread(episodes, span, passed_steps)
        return cls(protocol.warm_up_steps or 0, spread)

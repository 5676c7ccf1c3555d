"""Finding how long the episodes are that a horizon cuts, at a bounded cost where they never end."""

from collections.abc import Sequence

from gpu_core.environments.tables.exact.chain import ROUND_HORIZONS
from gpu_core.environments.tables.exact.optimal_horizon import LONGEST_EPISODE

ENOUGH_LONG_EPISODES = 10
MOST_UNENDED = 8  # episodes that are followed in vain
MOST_FOLLOWED_IN_FULL = 2  # of those, where Python plays them. The rest get only SHORTER_FOLLOWING
SHORTER_FOLLOWING = 10  # horizons


def horizon_for(lengths: Sequence[int]) -> int:
    """Return a round horizon for episodes like these. Lengths that vary get room for longer ones, not yet seen."""
    is_fixed = len(lengths) > 1 and min(lengths) == max(lengths)
    wanted = max(lengths) if is_fixed else 2 * max(lengths)
    rounded = next(horizon for horizon in ROUND_HORIZONS if horizon >= wanted)
    return min(rounded, LONGEST_EPISODE)


class EpisodeLimits:
    """Give each episode the same horizon, and counts those that it cuts."""

    def __init__(self, horizon: int) -> None:
        self.horizon = horizon
        self.unended = 0

    def next_limit(self) -> int:
        """Return the most steps that the next episode may take."""
        return self.horizon

    def note_end(self, length: int) -> None:
        """Take note that an episode ended by itself, after so many steps."""

    def note_cut(self) -> None:
        """Take note that an episode reached its limit."""
        self.unended += 1


class PlayingOn(EpisodeLimits):
    """Lets episodes go on past the horizon, until enough is known of them. Any later episode gets no steps."""

    def __init__(self, horizon: int) -> None:
        super().__init__(horizon)
        self.long_lengths: list[int] = []

    def next_limit(self) -> int:
        if len(self.long_lengths) >= ENOUGH_LONG_EPISODES or self.unended >= MOST_UNENDED:
            return 0
        if self.unended >= MOST_FOLLOWED_IN_FULL:
            return min(SHORTER_FOLLOWING * self.horizon, LONGEST_EPISODE)
        return LONGEST_EPISODE

    def note_end(self, length: int) -> None:
        if length > self.horizon:
            self.long_lengths.append(length)

"""Finding how long the episodes are that a horizon cuts, at a bounded cost where they never end."""

from collections.abc import Sequence

from gpu_core.environments.tables.exact.chain import ROUND_HORIZONS
from gpu_core.environments.tables.exact.optimal_horizon import LONGEST_EPISODE

ENOUGH_LONG_EPISODES = 10
MOST_UNENDED = 8  # episodes that are followed in vain
MOST_FOLLOWED_IN_FULL = 2  # of those, where Python plays them. The rest get ten horizons each


def horizon_for(lengths: Sequence[int]) -> int:
    """A round horizon for episodes like these. Lengths that vary get room for longer ones that were not seen."""
    is_fixed = len(lengths) > 1 and min(lengths) == max(lengths)
    wanted = max(lengths) if is_fixed else 2 * max(lengths)
    return min(next(horizon for horizon in ROUND_HORIZONS if horizon >= wanted), LONGEST_EPISODE)


class EpisodeLimits:
    """Gives each episode the same horizon, and counts those that it cuts."""

    def __init__(self, horizon: int) -> None:
        self.horizon = horizon
        self.unended = 0

    def next_limit(self) -> int:
        return self.horizon

    def note_end(self, length: int) -> None:
        pass

    def note_cut(self) -> None:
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
            return min(10 * self.horizon, LONGEST_EPISODE)
        return LONGEST_EPISODE

    def note_end(self, length: int) -> None:
        if length > self.horizon:
            self.long_lengths.append(length)

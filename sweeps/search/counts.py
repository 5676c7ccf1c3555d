"""How many settings and seeds each round gets. None of it depends on results."""

from collections.abc import Sequence
from typing import NamedTuple

from sweeps.search.space import SearchOptions

FIRST_RUNG = 8
DEFAULTS = {"top": 16, "seeds": 256, "final_seeds": 4096}
LEAST = {"seeds": 32, "final_seeds": 128}


class Rung(NamedTuple):
    settings: int
    seeds: int


class Confirmation(NamedTuple):
    top: int
    seeds: int  # 0 with one finalist, as there is nothing to choose
    final_seeds: int
    finalists: int  # over all groups
    winners: int

    @property
    def agents(self) -> int:
        return self.finalists * self.seeds + self.winners * self.final_seeds


def rungs(sweep: SearchOptions, settings: int) -> list[Rung]:
    """With halving, each rung has half the settings and twice the seeds of the one before."""
    ladder = [Rung(settings, min(FIRST_RUNG, sweep.seeds) if sweep.halving else sweep.seeds)]
    while ladder[-1].seeds < sweep.seeds:
        ladder.append(Rung(-(-ladder[-1].settings // 2), min(2 * ladder[-1].seeds, sweep.seeds)))
    return ladder


def search_agents(sweep: SearchOptions, settings: int) -> int:
    ladder = rungs(sweep, settings)
    return sum(
        rung.settings * (rung.seeds - below.seeds) for below, rung in zip([Rung(0, 0), *ladder], ladder, strict=False)
    )


def confirmation(sweep: SearchOptions, settings: int, groups: Sequence[int] = ()) -> Confirmation | None:
    """Counts that the sweep does not give shrink together, so as to cost no more than the search.

    `groups` has each group's count of settings. Grouped by environment, the whole sweep has finalists of its own too.
    """
    if sweep.confirm is None:
        return None
    counts = DEFAULTS | sweep.confirm
    fields = [*groups, settings] if not groups or "env" in sweep.group_by else groups
    top, finalists = min(counts["top"], max(fields)), min(sum(min(counts["top"], each) for each in fields), settings)
    weights = {"seeds": finalists * (finalists > 1), "final_seeds": min(len(fields), settings)}
    room = search_agents(sweep, settings) - sum(weights[key] * counts[key] for key in weights if key in sweep.confirm)
    free = [key for key in weights if key not in sweep.confirm]
    for at, key in enumerate(free):
        share = room / max(1, sum(weights[each] * DEFAULTS[each] for each in free[at:]))
        counts[key] = min(DEFAULTS[key], max(LEAST[key], int(share * DEFAULTS[key])))
        room -= weights[key] * counts[key]
    return Confirmation(
        top, counts["seeds"] * (finalists > 1), counts["final_seeds"], finalists, weights["final_seeds"]
    )

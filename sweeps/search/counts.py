"""How many settings and seeds each round gets. None of it depends on results."""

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

    @property
    def agents(self) -> int:
        return self.top * self.seeds + self.final_seeds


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


def confirmation(sweep: SearchOptions, settings: int) -> Confirmation | None:
    """Counts that the sweep does not give shrink together, so as to cost no more than the search."""
    if sweep.confirm is None:
        return None
    counts = DEFAULTS | sweep.confirm
    top = min(counts["top"], settings)
    weights = {"seeds": top * (top > 1), "final_seeds": 1}
    room = search_agents(sweep, settings) - sum(weights[key] * counts[key] for key in weights if key in sweep.confirm)
    free = [key for key in weights if key not in sweep.confirm]
    for at, key in enumerate(free):
        share = room / max(1, sum(weights[each] * DEFAULTS[each] for each in free[at:]))
        counts[key] = min(DEFAULTS[key], max(LEAST[key], int(share * DEFAULTS[key])))
        room -= weights[key] * counts[key]
    return Confirmation(top, counts["seeds"] * (top > 1), counts["final_seeds"])

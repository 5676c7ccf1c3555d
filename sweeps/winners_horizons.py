"""Whether the winners of a finished search need longer horizons than they were scored over."""

from collections.abc import Mapping, Sequence

from analysis.format import WinnerTables
from gpu_core.engine import followed_seeds, is_cut, likeliest_to_end, longer_horizon
from gpu_core.validation import Array
from sweeps.execution.packing import Pack
from sweeps.rounds import Rounds
from sweeps.search.phases import SearchResult


def horizons_for_winners(
    rounds: Rounds, searches: Sequence[SearchResult], tables: Mapping[tuple[str, int], WinnerTables]
) -> dict[int, int]:
    """Return a longer horizon for each environment that needs one, by its index.

    That depends only on stored results, so a resumed sweep finds the same.
    """
    horizons = {}
    for searched in searches:
        for index in rounds.plan.indices_of(searched.environments):
            if not rounds.plan.environments[index].may_lengthen:
                continue
            if horizon := _horizon_in(index, rounds, searched, tables):
                horizons[index] = horizon
    return horizons


def _horizon_in(
    index: int, rounds: Rounds, searched: SearchResult, tables: Mapping[tuple[str, int], WinnerTables]
) -> int | None:
    name = rounds.plan.environments[index].name
    needed: dict[str, int | None] = {}  # for each winner that was cut
    for winner in searched.fields:
        best = winner.best
        headline = winner.headline
        if not best or best["setting"] in needed or name not in winner.environments:
            continue
        pack = Pack(index, headline.phase, headline.settings, range(headline.seeds))
        [flags] = rounds.store.agents(pack, ["flags"])["flags"]
        if is_cut(flags):
            needed[best["setting"]] = _horizon_of(rounds, pack, flags, tables[best["setting"], index].q)
    if not needed:
        return None
    horizons = [horizon for horizon in needed.values() if horizon]
    return max(horizons) if horizons else _horizon_of_rival(index, rounds, searched, set(needed))


def _horizon_of(rounds: Rounds, pack: Pack, flags: Array, q: Array) -> int | None:
    """Return the horizon that the pack's one setting needs, if any. `q` has the tables of its first seeds."""
    environment = rounds.plan.environments[pack.environment]
    seeds = followed_seeds(flags[: len(q)])
    # Where none of those was cut, the long episodes are rare, and any agent may meet one.
    followed = q[seeds] if len(seeds) else q[:1]
    return longer_horizon(environment.loaded, environment.protocol, pack.settings.columns, flags, followed)


def _horizon_of_rival(index: int, rounds: Rounds, searched: SearchResult, followed: set[str]) -> int | None:
    """Return the horizon that another setting needs, where the winners are cut and do not end.

    They may have tied with a setting that was cut on its way to an end.
    """
    request = next(request for request in searched.requests if request.phase == "search")
    agents = rounds.store.agents(
        Pack(index, "search", request.settings, range(request.seeds)), ["flags", "episode_length"]
    )
    row = likeliest_to_end(agents["flags"], agents["episode_length"])
    if row is None or request.settings[row : row + 1].names()[0] in followed:
        return None
    pack = Pack(index, "search", request.settings[row : row + 1], range(request.seeds))
    flags = agents["flags"][row]
    seeds = min(int(followed_seeds(flags)[-1]) + 1, rounds.plan.environments[index].kept_tables(pack.settings.columns))
    return _horizon_of(rounds, pack, flags, rounds.tables_of(pack, seeds, "the winner's rival"))

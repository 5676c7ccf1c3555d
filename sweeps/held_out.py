"""Scoring each winner's agents in `test_env`, once every choice has been made."""

from collections.abc import Sequence

from gpu_core.engine import followed_seeds, is_cut, longer_horizon
from gpu_core.validation import Array
from sweeps.environments import Environment
from sweeps.rounds import Rounds, requested_pack
from sweeps.search.phases import SearchResult
from sweeps.spec.horizons import Horizons
from sweeps.storage.held_out_scores import Tested

MOST_TESTED_NUMBERS = 2**28  # in the Q-tables of one winner's agents, which are in memory together


def measure_winners(rounds: Rounds, searches: Sequence[SearchResult]) -> dict[int, Tested]:
    """Return what was measured in each environment's `test_env`, by the environment's index."""
    tested = {}
    for searched in searches:
        for index in rounds.plan.indices_of(searched.environments):
            environment = rounds.plan.environments[index]
            if environment.held_out:
                winners = [field for field in searched.fields if field.best and environment.name in field.environments]
                tested[index] = _measure_in(index, rounds, winners)
    return tested


def _measure_in(index: int, rounds: Rounds, winners: Sequence[SearchResult]) -> Tested:
    """Measure them all over one horizon, which grows until it cuts no episode of theirs that would end."""
    plan = rounds.plan
    environment = plan.environments[index]
    while True:
        assert environment.held_out
        measured: dict[str, dict[str, Array]] = {}
        horizons = []
        for winner in winners:
            assert winner.best
            if winner.best["setting"] not in measured:
                metrics, horizon = _measure(index, rounds, environment.held_out, winner)
                measured[winner.best["setting"]] = metrics
                horizons.append(horizon or 0)
        if not any(horizons):
            return Tested(environment.held_out, measured)
        environment = Horizons(plan.sweep, plan.settings, plan.document).with_test_baselines(environment, max(horizons))


def _measure(
    index: int, rounds: Rounds, test: Environment, winner: SearchResult
) -> tuple[dict[str, Array], int | None]:
    """Return the metrics of one winner's agents, and a longer horizon if their episodes need one."""
    assert winner.best
    pack = requested_pack(winner.headline, index)
    columns = pack.settings.columns
    seeds = min(len(pack.seeds), rounds.plan.environments[index].tested_tables(columns, MOST_TESTED_NUMBERS))
    q = rounds.tables_of(pack, seeds, "the winner")
    metrics, flags = test.measure(winner.best["parameters"], q)
    if not (test.may_lengthen and is_cut(flags)):
        return metrics, None
    return metrics, longer_horizon(test.loaded, test.protocol, columns, flags, q[followed_seeds(flags)])

"""How often the headline's interval covers the winner's true value: python -m benchmarks.coverage

The real search runs on simulated agents, so the truth is known. As on FrozenLake, an agent either finds a good policy
or does not, and settings that share a seed share some of its luck.
"""

import time

import numpy as np
from scipy.special import ndtr

from benchmarks.work import print_table
from gpu_core.validation import Array
from sweeps.search.judging import Evaluate, Request
from sweeps.search.phases import search
from sweeps.spec.plan import Plan, make_plan

GOOD, POOR = 0.74, 0.1


def simulated_plan(settings: int, seeds: int) -> Plan:
    """A setting's alpha stands for its chance of finding the good policy."""
    sweep = {"env": "FrozenLake-v1", "steps": 1, "method": "random", "samples": settings, "seeds": seeds}
    return make_plan(sweep | {"confirm": {"final_seeds": 4096}, "parameters": {"alpha": {"min": 0.2, "max": 0.95}}})


def simulated_agents(sweep_number: int) -> Evaluate:
    def evaluate(request: Request, names: tuple[str, ...]) -> list[dict[str, Array]]:
        generator = np.random.default_rng([sweep_number, *request.phase.encode()])
        shared, own = (
            generator.normal(size=request.seeds),
            generator.normal(size=(len(request.settings), request.seeds)),
        )
        found = ndtr(0.6 * shared + 0.8 * own) < request.settings.columns["alpha"][:, None]
        scores = np.where(found, GOOD, POOR).astype(np.float32)
        return [{name: np.zeros(scores.shape, np.uint8) if name == "flags" else scores for name in names}]

    return evaluate


def simulate(settings: int, sweeps: int) -> tuple[float, float, float]:
    """The share of intervals that cover the truth, and the mean errors of the headline and of the search score."""
    plan, rows = simulated_plan(settings, seeds=8), []
    for number in range(sweeps):
        best = search(plan.sweep, plan.settings, ["simulated"], simulated_agents(number)).best
        assert best
        truth = POOR + (GOOD - POOR) * best["parameters"]["alpha"]
        rows.append((best["low"] <= truth <= best["high"], best["mean"] - truth, best["search_mean"] - truth))
    covered, headline_error, search_error = np.mean(rows, axis=0).tolist()
    return covered, headline_error, search_error


def ranking_seconds() -> float:
    """Of the whole search over 100,000 settings × 32 seeds, simulating the agents included."""
    plan, started = simulated_plan(100_000, seeds=32), time.perf_counter()
    search(plan.sweep, plan.settings, ["simulated"], simulated_agents(0))
    return time.perf_counter() - started


def main() -> None:
    results = {settings: simulate(settings, 500) for settings in (10, 10_000)}
    rows = [
        [f"{count:,}", f"{share:.1%}", *(f"{each:+.4f}" for each in errors)]
        for count, (share, *errors) in results.items()
    ]
    print_table(["settings", "intervals that cover the truth", "headline's bias", "search score's bias"], rows)
    print(f"Ranking 100,000 settings × 32 seeds: {ranking_seconds():.2f} s")


if __name__ == "__main__":
    main()

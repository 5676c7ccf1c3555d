"""How often the intervals cover the true values: python -m benchmarks.coverage

The real search runs on simulated agents, so the truth is known. As on FrozenLake, an agent either finds a good policy
or does not, and settings that share a seed share some of its luck.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.statistics import Estimate
from benchmarks.work import print_table
from gpu_core import load_environment
from gpu_core.engine import Playing, Rule, mix
from gpu_core.environments.simulators.given_policies import FEWEST_EPISODES
from gpu_core.environments.simulators.rules.compiled_player import CompiledRulePlayer
from gpu_core.environments.simulators.rules.player import Effort
from gpu_core.environments.simulators.rules.tuning import tune
from gpu_core.validation import Array
from sweeps.environments.base import Baseline
from sweeps.search.judging import Evaluate, Request
from sweeps.search.phases import search
from sweeps.spec.plan import Plan, make_plan
from sweeps.storage.held_out_scores import Tested, headline

GOOD, POOR, BASELINE = 0.74, 0.1, 0.45
CHANCES = tuple(BASELINE - 0.0002 * coin for coin in range(16))  # of the candidates of a tuned baseline


def simulated_plan(settings: int, seeds: int, **changes: Any) -> Plan:
    """A setting's alpha stands for its chance of finding the good policy."""
    sweep = {"env": "FrozenLake-v1", "steps": 1, "method": "random", "samples": settings, "seeds": seeds}
    sweep |= {"confirm": {"final_seeds": 4096}, "parameters": {"alpha": {"min": 0.2, "max": 0.95}}}
    return make_plan(sweep | changes)


def simulated_agents(sweep_number: int) -> Evaluate:
    def evaluate(request: Request, names: tuple[str, ...]) -> list[dict[str, Array]]:
        generator = np.random.default_rng([sweep_number, *request.phase.encode()])
        key, shared = generator.integers(2**63, dtype=np.uint64), generator.normal(size=request.seeds)
        # Like a real one, an agent has the same result whatever it is asked for with.
        words = mix(mix(request.settings.ids ^ key)[:, None] + np.arange(request.seeds, dtype=np.uint64))
        own = ndtri(((words >> np.uint64(12)) + 0.5) * 2.0**-52)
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
        truth = _truth(best)
        rows.append((best["low"] <= truth <= best["high"], best["mean"] - truth, best["search_mean"] - truth))
    covered, headline_error, search_error = np.mean(rows, axis=0).tolist()
    return covered, headline_error, search_error


def _truth(best: dict[str, Any]) -> float:
    return POOR + (GOOD - POOR) * best["parameters"]["alpha"]


def simulate_groups(sweeps: int) -> dict[str, float]:
    """Four algorithms, of which two are worse, with the counts of seeds that a sweep of this size gets by default."""
    algorithms = {"q_learning": 0.9, "sarsa": 0.9, "expected_sarsa": 0.8, "double_q": 0.6}
    blocks = [{"algorithm": name, "alpha": {"min": 0.2, "max": most}} for name, most in algorithms.items()]
    plan = simulated_plan(200, 32, parameters=blocks, group_by="algorithm", confirm=True)
    covered: dict[str, list[bool]] = {}

    def note(kind: str, low: float, truth: float, high: float) -> None:
        covered.setdefault(kind, []).append(low <= truth <= high)

    for number in range(sweeps):
        searched = search(plan.sweep, plan.settings, ["simulated"], evaluate := simulated_agents(number))
        winner = searched.best
        assert winner
        for _, own, difference in searched.groups:
            assert own.best and difference
            note("a group's winner", own.best["low"], _truth(own.best), own.best["high"])
            if own.best["setting"] != winner["setting"]:
                note(
                    "its difference from the sweep's",
                    difference["low"],
                    _truth(own.best) - _truth(winner),
                    difference["high"],
                )
        returns = Estimate.of(evaluate(searched.headline, ("greedy_return",))[0]["greedy_return"][0])
        # A sampled baseline has the fewest episodes that any gets, and each is a success or a failure.
        episodes = np.random.default_rng(number).random(FEWEST_EPISODES) < BASELINE
        for kind, baseline in (("an exact", Estimate(BASELINE)), ("a sampled", Estimate.of(episodes.astype(float)))):
            gain = returns.minus(baseline)
            note(f"the gain over {kind} baseline", gain.low, _truth(winner) - BASELINE, gain.high)
    return {kind: float(np.mean(each)) for kind, each in covered.items()}


class Coins:
    """An episode is one toss of the chosen coin."""

    action_space = len(CHANCES)

    def reset(self) -> int:
        return 0

    def step(self, coin: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        # Each coin has a draw of its own, so that common episodes do not make the choice easy.
        tosses = np.random.random(len(CHANCES))
        return 0, float(tosses[coin] < CHANCES[coin]), True, False, {}


def always(observation: int, coin: int) -> int:
    return coin


class BrieflyTuned(CompiledRulePlayer):
    """Its choice is mostly luck, so that any of that luck which got into the score would show."""

    effort = Effort(steps_each=20_000, most_steps=2**63, finalists=4, finalist_steps=20_000, leader_steps=0)


def simulate_tuned(sweeps: int) -> float:
    """The share of intervals that cover the gain over a rule, which is really compiled, tuned and measured."""
    plan = simulated_plan(10, seeds=8)
    rule = Rule(always, {"coin": tuple(range(len(CHANCES)))})
    player = BrieflyTuned(load_environment({"python": Coins, "time_limit": 1}), rule, "rule", Playing(1, 1, 20, 0))
    covered = []
    for number in range(sweeps):
        evaluate = simulated_agents(number)
        searched = search(plan.sweep, plan.settings, ["simulated"], evaluate)
        assert searched.best
        returns = Estimate.of(evaluate(searched.headline, ("greedy_return",))[0]["greedy_return"][0])
        player.playing = player.playing._replace(random_seed=number)
        coin = tune(player).best
        gain = returns.minus(Estimate.of(player.measure(coin, seeds=1).returns.mean(axis=1)))
        covered.append(gain.low <= _truth(searched.best) - CHANCES[coin] <= gain.high)
    return float(np.mean(covered))


class NextYearsCoins(Coins):
    """The first coin has become a poor one, and the second a good one."""

    def step(self, coin: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        return 0, float(np.random.random() < (GOOD if coin == 1 else POOR)), True, False, {}


def simulate_test(sweeps: int) -> dict[str, float]:
    """The shares of intervals that cover a winner's score and its gain in `test_env`, where it is really scored.

    Each of its final agents has found the second coin, with a chance that differs from sweep to sweep.
    """
    keys = {"python": Coins, "time_limit": 1, "bounds": [[0, 0]]}
    plan = make_plan({"env": keys, "test_env": keys | {"python": NextYearsCoins}, "steps": 1})
    held_out = plan.environments[0].held_out
    assert held_out and plan.confirmation
    parameters = plan.settings.parameters(0)
    player = CompiledRulePlayer(held_out.loaded, Rule(always, {"coin": (1,)}), "rule", Playing.of(held_out.protocol))
    covered: dict[str, list[bool]] = {"a winner's score in test_env": [], "its gain there over a baseline": []}
    for number in range(sweeps):
        generator = np.random.default_rng(number)
        chance = generator.uniform(0.5, 0.95)
        q = np.zeros((plan.confirmation.final_seeds, 1, len(CHANCES)), np.float32)
        q[:, 0, 1] = np.where(generator.random(len(q)) < chance, 1, -1)
        player.playing = player.playing._replace(random_seed=number)
        baseline = Baseline(Estimate.of(player.measure(0, len(q)).returns.mean(axis=1)), None)
        test = replace(held_out, protocol=replace(held_out.protocol, random_seed=number), baselines={"rule": baseline})
        tested = Tested(test, {"winner": test.measure(parameters, q)[0]})
        truth = POOR + (GOOD - POOR) * chance
        score = headline([tested], "winner", "greedy_return", None)
        gain = tested.described("winner")["gains"]["rule"]
        assert score
        covered["a winner's score in test_env"].append(score["low"] <= truth <= score["high"])
        covered["its gain there over a baseline"].append(gain["low"] <= truth - GOOD <= gain["high"])
    return {kind: float(np.mean(hits)) for kind, hits in covered.items()}


def simulate_ties(sweeps: int, confirm: bool) -> float:
    """The share of sweeps whose winner or ties include the best of five groups' winners, which are all close."""
    blocks = [{"gamma": gamma, "alpha": {"min": 0.78, "max": 0.8}} for gamma in (0.5, 0.6, 0.7, 0.8, 0.9)]
    plan, kept = simulated_plan(50, 32, parameters=blocks, group_by="gamma", confirm=confirm), []
    for number in range(sweeps):
        searched = search(plan.sweep, plan.settings, ["simulated"], simulated_agents(number))
        assert searched.best
        truly_best = max((group.searched.best for group in searched.groups if group.searched.best), key=_truth)
        kept.append(truly_best["setting"] in (searched.best["setting"], *searched.ties))
    return float(np.mean(kept))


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
    shares = simulate_groups(2000) | {"the gain over a tuned baseline": simulate_tuned(2000)} | simulate_test(2000)
    print_table(["interval of", "covers the truth"], [[kind, f"{share:.1%}"] for kind, share in shares.items()])
    rows = [[str(confirm).lower(), f"{simulate_ties(2000, confirm):.1%}"] for confirm in (True, False)]
    print_table(["confirm", "the best group's winner wins or ties"], rows)
    print(f"Ranking 100,000 settings × 32 seeds: {ranking_seconds():.2f} s")


if __name__ == "__main__":
    main()

"""Ray Tune's searchers as the method, and its remaining spaces. Neither needs a running Ray."""

import json
from pathlib import Path

import numpy as np
import pytest
from ray import tune
from ray.tune.search import BasicVariantGenerator, ConcurrencyLimiter, Repeater, Searcher
from ray.tune.search.hyperopt import HyperOptSearch
from ray.tune.search.optuna import OptunaSearch

import analysis
import sweeps
from gpu_core import InputError
from sweeps.spec.plan import make_plan
from tests.support.commands import SMALL, assert_same_results, interrupted_after, qsweep, run, stored_packs, sweep_file
from tests.support.mlflow_runs import empty_store

SPACE = {"alpha": {"min": 0.01, "max": 1, "scale": "log"}, "epsilon": {"min": 0, "max": 1}, "gamma": 0.9}
SEARCH = {"env": "CliffWalking-v1", "eval_horizon": 30, "metric": "reward_per_step", "parameters": SPACE, "samples": 60}
SEARCHERS = {"optuna": lambda: OptunaSearch(seed=1), "hyperopt": lambda: HyperOptSearch(random_state_seed=1)}


class Scripted(Searcher):
    def __init__(self, *suggestions, **options):
        super().__init__(**options)
        self.suggestions, self.told = list(suggestions), []

    def suggest(self, trial_id):
        return self.suggestions.pop(0) if self.suggestions else Searcher.FINISHED

    def on_trial_complete(self, trial_id, result=None, error=False):
        self.told.append(result)


@pytest.mark.parametrize("name", SEARCHERS)
def test_a_searcher_learns_and_goes_on_after_an_interruption(name, monkeypatch):
    search = SEARCH | {"confirm": {"top": 3}, "samples": 120}
    kept = interrupted_after(2, monkeypatch, search | {"method": SEARCHERS[name]()})
    resumed = run(search | {"method": SEARCHERS[name]()})
    assert_same_results(resumed, run(search | {"method": SEARCHERS[name]()}, "unbroken"))
    assert kept.items() <= stored_packs("out").items() and len(stored_packs("out")) == 4 + 2
    assert resumed.best["phase"] == "final" and "suggestions_replayed" not in str(resumed.summary["warnings"])
    # Exploring is what costs reward on the cliff.
    [path] = Path("out/store").glob("suggestions-*")
    first, *_, last = ([each["epsilon"] for each in batch] for batch in json.loads(path.read_text()))
    assert np.median(last) < 0.6 * np.median(first)


def test_a_searcher_that_does_not_repeat_itself_goes_on_with_the_stored_suggestions(monkeypatch):
    interrupted_after(2, monkeypatch, SEARCH | {"method": OptunaSearch(seed=1)})
    resumed = run(SEARCH | {"method": OptunaSearch(seed=2)})
    assert (resumed.summary["settings"], resumed.summary["agents_trained"]) == (60, 30 * 6)
    assert "suggestions_replayed" in [each["code"] for each in resumed.summary["warnings"]]


def test_a_searcher_that_is_used_again_says_that_it_keeps_its_space():
    searcher = Repeater(OptunaSearch(seed=0), 2)
    assert (
        run({"method": searcher, "samples": 8, "parameters": {"alpha": tune.uniform(0.4, 0.5)}}).summary["settings"]
        == 4
    )
    wider = run({"method": searcher, "samples": 4, "parameters": {"alpha": tune.uniform(0.1, 0.9)}}, "wider")
    assert "searcher_keeps_space" in [each["code"] for each in wider.summary["warnings"]]
    with pytest.raises(InputError, match="has been used before"):
        run({"method": searcher, "samples": 4, "parameters": {"alpha": tune.uniform(0.6, 0.9)}}, "other")


def test_a_searcher_that_cannot_be_told_of_stored_points_still_goes_on():
    def searcher(seed):
        return OptunaSearch(
            lambda trial: {"alpha": trial.suggest_float("alpha", 0, 1)}, "greedy_return", "max", seed=seed
        )

    run({"method": searcher(0), "samples": 4, "parameters": {}})
    assert run({"method": searcher(1), "samples": 6, "parameters": {}}).summary["agents_trained"] == 12


def test_a_searcher_named_in_a_file_reaches_the_report_and_mlflow():
    Path("search.py").write_text(
        "from ray.tune.search.optuna import OptunaSearch\n\ndef make():\n    return OptunaSearch(seed=1)\n"
    )
    space = {"gamma": {"min": 0.5, "max": 0.99, "scale": "log_complement"}, "patience": {"min": 1, "max": 3}}
    space |= {"alpha": {"min": 0.15, "max": 0.95, "step": 0.2}, "algorithm": ["sarsa", "q_learning"]}
    empty_store()
    qsweep("run", sweep_file({"method": {"python": "search:make"}, "samples": 12, "parameters": space}), "--out", "out")
    results = analysis.load("out")
    assert results.summary["mlflow_run_id"] and results.summary["sweep"]["method"] == {"python": "search:make"}
    settings = results.settings
    assert set(settings.alpha) <= {0.15, 0.35, 0.55, 0.75, 0.95} and set(settings.patience) == {1, 2, 3}
    assert settings.gamma.between(0.5, 0.99).all() and settings.algorithm.nunique() == 2
    assert sweeps.run("out/sweep.yaml", out="out", track=False, quiet=True).summary["agents_trained"] == 0


def test_a_searcher_is_told_each_mean_in_the_metrics_own_direction():
    searcher = Scripted({"alpha": 0.1}, {"alpha": np.float64(0.5)}, {"alpha": 0.1}, metric="episode_length", mode="min")
    search = {"samples": 40, "metric": "episode_length", "parameters": {"epsilon": 0.5}}
    means = run(search | {"method": ConcurrencyLimiter(searcher, 2)}).settings.set_index("alpha").episode_length
    assert [each["episode_length"] for each in searcher.told] == pytest.approx(means[[0.1, 0.5, 0.1]].tolist())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": BasicVariantGenerator()}, "instance of ray.tune.search.Searcher"),
        ({"method": {"python": "nowhere:make"}}, "No module named"),
        ({"method": Scripted(), "samples": None}, "needs samples"),
        ({"method": Scripted()}, "suggested no setting"),
        ({"method": Scripted(metric="loss", mode="min")}, "Make them agree"),
        ({"method": Scripted({"alpha": 0.3})}, "lacks epsilon"),
        ({"method": Scripted({"alpha": 0.5, "epsilon": 1})}, "suggested alpha 0.5, but parameters.alpha is"),
        ({"method": Scripted({"lr": 0.5})}, "alpha"),
        ({"method": Scripted({"alpha": 7, "epsilon": 1})}, "the searcher's alpha is 7"),
        ({"method": Scripted(), "parameters": [{}, {}]}, "a searcher takes one"),
        ({"method": OptunaSearch({"alpha": tune.uniform(0, 1)})}, "OptunaSearch, which raised RuntimeError"),
    ],
)
def test_bad_searchers_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run({"samples": 4} | changes)


def columns_of(parameters, **changes):
    return make_plan(SMALL | {"method": "random", "samples": 2000, "parameters": parameters} | changes).settings.columns


def test_normal_spaces_are_cut_off_where_the_parameter_ends():
    columns = columns_of(
        {"q_init": tune.randn(3, 2), "alpha": tune.randn(0, 0.1), "epsilon": tune.qrandn(0.5, 9, 0.25)}
    )
    assert (columns["q_init"].mean(), columns["q_init"].std()) == pytest.approx((3, 2), abs=0.15)
    assert columns["alpha"].min() > 0 and columns["alpha"].mean() == pytest.approx(0.1 * np.sqrt(2 / np.pi), rel=0.05)
    assert set(columns["epsilon"]) == {0, 0.25, 0.5, 0.75, 1}
    with pytest.raises(InputError, match="has no grid"):
        columns_of({"alpha": tune.randn()}, method="grid", samples=None)


def test_sample_from_sees_the_other_values_and_repeats():
    space = {"alpha": tune.uniform(0.1, 1), "epsilon": tune.sample_from(lambda config: config["alpha"] / 2)}
    space["gamma"] = tune.sample_from(lambda _: np.random.uniform(0.9, 1))
    before, first, longer = np.random.get_state()[1].copy(), columns_of(space, samples=9), columns_of(space, samples=20)
    assert np.allclose(first["epsilon"], first["alpha"] / 2) and len(set(first["gamma"])) == 9
    assert np.array_equal(first["gamma"], longer["gamma"][:9]) and np.array_equal(before, np.random.get_state()[1])
    settings = run({"parameters": space, "method": "tpe", "samples": 5}).settings
    assert np.allclose(settings.epsilon, settings.alpha / 2) and settings.gamma.nunique() == 5
    with pytest.raises(InputError, match="sample_from, which raised ZeroDivisionError"):
        columns_of({"alpha": tune.sample_from(lambda _: 1 / 0)})
    with pytest.raises(InputError, match="no setting uses it"):
        columns_of({"planning_steps": tune.sample_from(lambda _: 1)}, samples=2)

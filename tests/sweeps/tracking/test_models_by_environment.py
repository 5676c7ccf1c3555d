"""Each environment's policy and model go by its own winner, and by what was saved in that environment."""

import copy

import pytest

import analysis
from sweeps.tracking.model import model_suffixes
from tests.support.commands import run


@pytest.fixture(scope="module")
def two_simulators():
    environments = [
        {"id": "MountainCar-v0", "name": "short", "time_limit": 20},
        {"id": "MountainCar-v0", "name": "long", "time_limit": 30},
    ]
    return {"env": environments, "steps": 100, "seeds": 2, "eval_episodes": 1, "parameters": {"alpha": [0.1, 0.5]}}


def test_a_simulators_own_winner_has_a_model(two_simulators):
    results = run(two_simulators | {"group_by": "env"})
    assert model_suffixes(results) == {"short": "-short", "long": "-long"}


def test_a_policy_is_found_where_the_first_environment_has_none(two_simulators):
    whole = run(two_simulators)
    summary = copy.deepcopy(whole.summary)
    del summary["best"]["environments"][0]["policy"]  # as where it could not take raw observations
    results = analysis.Results(whole.folder, summary)
    assert model_suffixes(results) == {"long": "-long"}
    assert results.policy("long").description["env"] == "long"
    with pytest.raises(analysis.ResultsError, match="no policy was saved for short"):
        results.policy("short")

"""Folders of every kind that commit 3c027de wrote. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import analysis
import sweeps
from analysis.report.single import Report
from gpu_core import InputError
from sweeps.replay import replay
from tests.support.commands import ROOT

pytestmark = pytest.mark.quick

FIXTURES = ROOT / "tests/fixtures/3c027de"
POLICIES = json.loads((FIXTURES / "actions.json").read_text())


@pytest.fixture(autouse=True)
def in_the_project(in_empty_folder):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)


def run_again(kind):
    return sweeps.run(Path(kind, "sweep.yaml"), out=kind, track=False, quiet=True, executor="local")


@pytest.mark.parametrize("kind", [*POLICIES, "game"])
def test_it_opens_whole(kind):
    results = analysis.load(kind)
    assert (len(results.agents), len(results.settings)) == (results.summary["agents"], results.summary["settings"])
    assert results.best["setting"][:8] in Report(results).html()
    assert all(path.stat().st_size for path in analysis.export_csv(results))


@pytest.mark.parametrize("kind", POLICIES)
def test_its_policy_keeps_its_actions(kind):
    policy = analysis.load(kind).policy()
    assert [policy(observation) for observation in POLICIES[kind]["observations"]] == POLICIES[kind]["actions"]


@pytest.mark.parametrize("kind", ["simulator", "tiles", "network"])
def test_a_simulators_folder_is_never_mixed_with_other_arithmetic(kind):
    with pytest.raises(InputError, match="network_version" if kind == "network" else "simulator_version"):
        run_again(kind)
    with pytest.raises(InputError, match="simulator_version"):
        replay(analysis.load(kind), None, None, 0, None, "cpu", None)


def test_only_a_users_learner_is_trained_again():
    before = analysis.load(FIXTURES / "learner")
    [built_in] = before.find({"algorithm": "q_learning"})
    after = run_again("learner")
    assert after.summary["agents_trained"] == 2
    assert_frame_equal(*(results.rows_of("agents", [built_in]).reset_index(drop=True) for results in (before, after)))


def test_a_game_keeps_its_bits():
    assert replay(analysis.load("game"), None, None, 1, None, "cpu", None).differing == []
    assert run_again("game").summary["agents_trained"] == 0

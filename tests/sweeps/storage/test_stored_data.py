"""What earlier releases stored stays readable, and never mixes with other arithmetic. Never regenerate the fixture."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import analysis
import sweeps
from analysis.report.single import Report
from gpu_core import InputError
from gpu_core.parameters import complete
from sweeps.replay import replay
from sweeps.search.settings import Settings
from tests.support.commands import ROOT, assert_same_curves

pytestmark = pytest.mark.quick

FIXTURE = ROOT / "tests/fixtures/format-1"


@pytest.fixture
def folder():
    return Path(shutil.copytree(FIXTURE, "old"))


def run_again(folder):
    return sweeps.run(FIXTURE / "sweep.yaml", out=folder, track=False, quiet=True, executor="local")


def assert_as_stored(results):
    """Agents bit for bit. The last digits of an interval are SciPy's, and change with its version."""
    stored = analysis.load(FIXTURE)
    assert_frame_equal(results.agents, stored.agents, check_exact=True)
    assert_frame_equal(results.settings, stored.settings, rtol=1e-8, atol=0)
    assert_same_curves(results, stored)
    for name in ("setting", "parameters", "phase", "seeds", "mean", "search_mean"):
        assert results.best[name] == stored.best[name]
    assert [results.best[end] / stored.best[end] for end in ("low", "high")] == pytest.approx([1, 1], rel=1e-8)


def alter(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_format_1_folder_opens_whole(folder):
    results = analysis.load(folder)
    assert (len(results.agents), len(results.settings)) == (results.summary["agents"], results.summary["settings"])
    assert results.scores("final").mean(axis=None) == pytest.approx(results.best["mean"])
    assert results.best["setting"][:8] in Report(results).html()
    assert all(path.stat().st_size for path in analysis.export_csv(results))
    assert replay(results, None, None, 1, None, "cpu", None).differing == []


def test_its_packs_still_serve(folder):
    assert run_again(folder).summary["agents_trained"] == 0
    assert_as_stored(analysis.load(folder))


def test_its_agents_are_pinned(device):
    """If this fails, the random streams or the arithmetic changed: undo that, or raise CORE_VERSION."""
    assert_as_stored(sweeps.run(FIXTURE / "sweep.yaml", device=device, track=False, quiet=True))


def test_a_newer_format_is_refused_by_name(folder):
    alter(folder / "summary.json", format_version=99)
    alter(folder / "store/protocol.json", format_version=99)
    with pytest.raises(analysis.ResultsError, match="format_version 99"):
        analysis.load(folder)
    with pytest.raises(InputError, match="format_version 99"):
        run_again(folder)


def test_a_folder_from_an_older_core_opens_and_is_never_extended(folder):
    alter(folder / "store/protocol.json", core_version=0)
    assert len(analysis.load(folder).agents)
    with pytest.raises(InputError, match="core_version 0"):
        run_again(folder)


def test_networks_of_one_layer_keep_their_released_ids():
    columns = complete({"algorithm": "dqn", "hidden": [64, 32, 1024], "target_period": [100, 7, 100]})
    assert Settings.of(columns).names() == ["56a59e4e6e22f07b", "0fbe737518d4f5ca", "7bc6f32677e454cb"]


def test_networks_of_older_arithmetic_open_and_are_never_extended_or_replayed():
    sweep = {"env": "FrozenLake-v1", "steps": 20, "seeds": 2, "confirm": False}
    sweep["parameters"] = {"algorithm": ["q_learning", "dqn"]}
    again = partial(sweeps.run, sweep, out="old", track=False, quiet=True, executor="local")
    names = again().settings.set_index("algorithm").setting
    alter(Path("old/store/protocol.json"), network_version=1)
    results = analysis.load("old")
    assert not replay(results, names["q_learning"], None, 0, None, "auto", None).differing
    for refused in (again, partial(replay, results, names["dqn"], None, 0, None, "auto", None)):
        with pytest.raises(InputError, match="network_version 1"):
            refused()

    # Where the older sweep was stopped before it wrote results, only its tables serve.
    Path("old/agents.parquet").unlink()
    for pack in Path("old/store").rglob("*-search-*.npz"):
        np.savez(pack, **{name: each for name, each in np.load(pack).items() if name != "network_version"})
    assert again().summary["agents_trained"] == 2

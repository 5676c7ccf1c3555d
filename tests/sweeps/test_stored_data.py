"""What earlier releases stored stays readable, and never mixes with other arithmetic. Never regenerate the fixture."""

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
from tests.support.commands import ROOT, assert_same_curves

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

"""Two projects submit `sweep.yaml` to one real head, which has no worker at first."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import analysis
from analysis.mlflow_store import store_uri
from sweeps.replay import replay
from sweeps.tracking.client import open_client
from tests.support.cluster import cluster
from tests.support.commands import running, wait_until
from tests.support.shop_project import PACKAGE, SHOP, SWEEP, write


@pytest.mark.thorough
def test_two_projects_wait_for_a_worker_and_keep_their_own_results():
    sweep = SWEEP | {"env": SHOP, "parameters": {"algorithm": "shop.rules:Mine"}}
    files = PACKAGE | {"sweep.yaml": json.dumps(sweep)}
    write("alice", files)
    write("bob", files | {"pyproject.toml": "[project]\nname = 'depot'"})
    with cluster("--num-cpus=0") as ray, ExitStack() as stack:

        def submit(name, project, *options):
            command = ray.submit(name, "run", "sweep.yaml", *options)
            variables = ray.env | {"PYTHONUNBUFFERED": "1"}
            return stack.enter_context(running(command, cwd=project, env=variables, stdout=subprocess.PIPE))

        def finish(job):
            printed = job.stdout.read()
            assert job.wait() == 0, printed
            return printed

        first = submit("first", "alice")
        assert any("for a worker with 1 CPU. The Ray cluster has no CPU" in line for line in first.stdout)
        ray.add_node(cpus=1)
        finish(first)

        held = Path("held").absolute()
        options = ["--no-wait", "--submission-id", "holder", "--entrypoint-num-cpus", "1"]
        holder = ray.job_command("submit", *options, "--", "sh", "-c", f"touch {held}; sleep 600")
        subprocess.run(holder, env=ray.env, check=True, capture_output=True)
        wait_until(held.exists)
        Path("alice/notes.md").write_text("It works.")
        other, second = submit("other", "bob", "--no-track"), submit("second", "alice")
        assert any("The Ray cluster has 1 CPU, with 0 free" in line for line in other.stdout)
        printed = finish(second)
        assert "2 of 2 agents, and trained 0" in printed and "Waiting     for a worker" not in printed
        subprocess.run(ray.job_command("stop", "holder"), env=ray.env, check=True, capture_output=True)
        finish(other)

        root = ray.home / "qsweep/results"
        assert sorted(root.glob("*/sweep*")) == [root / "@depot/sweep", root / "@shop/sweep"]
        results = analysis.load(shutil.copytree(root / "@shop/sweep", "kept"))
        tags = open_client(store_uri(root)).get_run(results.summary["mlflow_run_id"]).data.tags
        assert (tags["ray.first_job_id"], tags["ray.job_id"]) == ("first", "second")
    assert results.agents.greedy_return.max() == 5 * (2 + 2)
    assert not Path(results.summary["learners"]["shop.rules:Mine"]["file"]).exists()
    assert replay(results, None, None, 1, None, "cpu", None, base_dir="alice").differing == []

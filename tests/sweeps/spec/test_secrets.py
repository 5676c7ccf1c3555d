"""Sweeps whose environments are given made-up secrets."""

import shutil
import traceback
from pathlib import Path

import pytest

import analysis
import sweeps
from analysis.report import write_page
from gpu_core import InputError, load_environment
from sweeps.cli.terminal import Terminal
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from sweeps.tracking.destination import Destination, choose_destination
from sweeps.tracking.sync import sync_folder
from tests.support.mlflow_runs import empty_store
from tests.support.secret_search import files_with_secret

FEED = """
import sys

import gymnasium as gym


class Feed(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, api_key="", db="", price=1.0):
        assert api_key.startswith("FA" + "KE") and "${" not in db
        print("connecting to", db, "with", api_key)
        self.price = price

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, action * self.price, False, False, {}


class Account(Feed):
    def __init__(self, token):
        self.token, self.log = token, sys.stderr

    def step(self, action):
        if self.token.endswith("expired"):
            raise PermissionError(13, "refused", self.token)
        return 0, action * len(self.token), False, False, {}


def lake(api_key, db, slippery):
    return gym.make("FrozenLake-v1", is_slippery=slippery)
"""
SWEEP = """# The feed. Its old key: api_key=FAKEOLD000
env:
  python: feed:Feed
  time_limit: 10
  kwargs: {api_key: FAKEKEY111, db: "postgresql://me:FAKE/PW@222@localhost/x", price: ${env:PRICE}}
steps: 200
seeds: 2
eval_points: 1
confirm: false
parameters: {alpha: 0.5}
"""
SMALL = {"steps": 200, "seeds": 2, "eval_points": 1, "confirm": False, "parameters": {"alpha": 0.5}}


@pytest.fixture(autouse=True)
def project(in_empty_folder, monkeypatch):
    Path("feed.py").write_text(FEED)
    Path("feed.yaml").write_text(SWEEP)
    monkeypatch.setenv("PRICE", "2")


def run(sweep="feed.yaml", **options):
    return sweeps.run(sweep, **{"out": "out", "track": False, "executor": "local"} | options)


def account(token):
    return SMALL | {"env": {"python": "feed:Account", "time_limit": 10, "compile": False, "kwargs": {"token": token}}}


def replayed():
    return replay(analysis.load("out"), None, None, 0, None, "cpu", None)


def test_typed_secrets_reach_no_file_and_no_output(capfd, monkeypatch):
    assert run().best["mean"] == 20  # ten steps at the price of 2
    printed = "".join(capfd.readouterr())
    assert "connecting to postgresql://me:${env:QSWEEP_SECRET_DB}@localhost/x" in printed and "FAKE" not in printed
    assert files_with_secret("out") == [] and Path("feed.yaml").read_text() == SWEEP
    assert analysis.load("out").summary["sweep"]["env"]["kwargs"]["price"] == "${env:PRICE}"
    assert "# The feed." in Path("out/sweep.yaml").read_text()

    with pytest.raises(InputError, match="variables QSWEEP_SECRET_API_KEY, QSWEEP_SECRET_DB, which are not set"):
        replayed()
    monkeypatch.setenv("QSWEEP_SECRET_API_KEY", "FAKEKEY111")
    monkeypatch.setenv("QSWEEP_SECRET_DB", "FAKE/PW@222")
    assert replayed().differing == []

    # The compiled code reads no key, so a rotated one trains nothing. It does read the price.
    trained = {path: path.stat().st_mtime_ns for path in Path("out/store/packs").iterdir()}
    Path("feed.yaml").write_text(SWEEP.replace("KEY111", "KEY999"))
    for sweep in ("feed.yaml", "out/sweep.yaml"):
        run(sweep)
        assert {path: path.stat().st_mtime_ns for path in Path("out/store/packs").iterdir()} == trained
    monkeypatch.setenv("PRICE", "3")
    with pytest.raises(InputError, match="another protocol"):
        run()
    with pytest.raises(InputError, match="or in the variable PRICE"):
        replayed()


def test_a_secret_that_decides_the_rewards_is_never_mixed_up_and_is_slow_to_guess(monkeypatch):
    monkeypatch.setenv("ACCOUNT", "FAKE12")
    results = run(account("${env:ACCOUNT}"))
    assert results.best["mean"] == 60 and files_with_secret("out") == []
    assert replayed().differing == []
    assert load_environment(account("FAKE12")["env"]).digest not in Path("out/store/protocol.json").read_text()
    monkeypatch.setenv("ACCOUNT", "FAKE123")
    assert run(account("${env:ACCOUNT}"), out=None).best["mean"] == 70
    with pytest.raises(InputError, match="another protocol"):
        run(account("${env:ACCOUNT}"))


def test_a_traceback_from_the_users_class_has_no_secret():
    sweep = account("FAKE-expired")
    with pytest.raises(InputError, match=r"(?s)feed.py.*refused: '\$\{env:QSWEEP_SECRET_TOKEN}'") as refusal:
        run(sweep)
    assert "FAKE" not in "".join(traceback.format_exception(refusal.value))
    assert sweep == account("FAKE-expired")


def lakes():
    kwargs = {"api_key": "FAKEKEY111", "db": "postgresql://a_long_name_for_a_user:FAKEPW222FAKEPW222FAKEPW222@host/x"}
    return SMALL | {"env": [{"python": "feed:lake", "kwargs": kwargs | {"slippery": on}} for on in (True, False)]}


def test_names_that_are_made_of_kwargs_leave_the_secrets_out():
    names = [environment.name for environment in make_plan(lakes()).environments]
    assert names == ["FrozenLake-v1 slippery=True", "FrozenLake-v1 slippery=False"]


def test_mlflow_gets_no_secret_from_an_older_folder_or_from_the_users_own_file(monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr("sweeps.spec.document.withhold", lambda sweep: (sweep, {}))
        as_released.setattr("analysis.redaction.older_folders.withhold", lambda sweep: (sweep, {}))
        as_released.setattr("analysis.format.folder.with_messages_hidden", dict)
        best = run(lakes() | {"track": {"runs": 1}}).best["mean"]
    assert {"out/report.html", "out/agents.parquet", "out/sweep.yaml"} <= set(files_with_secret("out"))
    own = Path("out/sweep.yaml").read_text() + "# mine\n"
    Path("out/sweep.yaml").write_text(own)

    write_page([analysis.load("out")], "pages/")
    analysis.export_csv(analysis.load("out"), Path("pages"))
    _, models = sync_folder("out", choose_destination(empty_store("store")), None)
    assert len(models) == 2 and files_with_secret("store") == files_with_secret("pages") == []
    assert Path("out/sweep.yaml").read_text() == own
    assert set(analysis.load("out").agents.env) == {"FrozenLake-v1 (1)", "FrozenLake-v1 (2)"}

    [sent] = Path("store").rglob("summary.json")
    copy = analysis.load(shutil.copytree(sent.parent, "sent"))
    assert copy.best["mean"] == best and "# mine" in Path("sent/sweep.yaml").read_text()
    assert copy.policy("FrozenLake-v1 (1)").description["env"] == "FrozenLake-v1 (1)"
    assert replay(copy, None, None, 0, None, "cpu", None).differing == []


def test_a_printed_command_keeps_the_users_name(capsys):
    Terminal().tracked({}, [], "s3://ID:FAKE/1@bucket/x", Destination("postgresql://me:FAKE/2@host/db?password=FAKE3"))
    assert "qsweep track s3://bucket/x --tracking-uri postgresql://me@host/db\n" in capsys.readouterr().out

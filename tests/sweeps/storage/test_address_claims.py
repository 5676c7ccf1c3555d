"""Several sweeps on one address of an S3 server on loopback, and packs that stray between protocols."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import analysis
from analysis.object_store import Mirror
from gpu_core import InputError
from sweeps.storage import lease, place
from sweeps.storage.lease import Lease
from sweeps.storage.pack_store import PackStore
from tests.support.commands import assert_same_results, run, stored_packs
from tests.support.s3 import new_bucket, s3_server
from tests.support.secret_search import holds_secret


@pytest.fixture(scope="module")
def store():
    with s3_server() as server:
        yield SimpleNamespace(server=server, bucket=new_bucket("claims"))


@pytest.fixture(autouse=True)
def quick_renewals(monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.5)


def address(name):
    return f"s3://key:FAKE/SECRET@claims/{name}?endpoint_override={os.environ['AWS_ENDPOINT_URL']}"


def contents(store, name):
    return {item.key: item.get()["Body"].read() for item in store.bucket.objects.filter(Prefix=f"{name}/")}


@contextmanager
def on_machine(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(Path(name).absolute()))
        yield


def after_the_first_pack(monkeypatch, act):
    add, pending = PackStore.add, [act]

    def adding(packs, *arguments):
        add(packs, *arguments)
        if pending:
            pending.pop()()

    monkeypatch.setattr(PackStore, "add", adding)


def test_a_second_sweep_is_refused_from_any_machine(store, monkeypatch, capfd):
    def start_others():
        with pytest.raises(InputError, match=r"s3://claims/busy.*another qsweep is using"):
            run(out=address("busy"))
        with on_machine("other"), pytest.raises(InputError, match=r"s3://claims/busy.*another qsweep is using"):
            run({"steps": 100}, out=address("busy"))

    after_the_first_pack(monkeypatch, start_others)
    run(out=address("busy"), pack_size=18, quiet=False)
    assert_same_results(analysis.load(address("busy")), run())
    stored = contents(store, "busy")
    assert not any("claim" in key or holds_secret(key, content) for key, content in stored.items())
    assert "FAKE" not in "".join(capfd.readouterr())


def test_of_several_that_start_at_once_one_has_the_address(store):
    leases, all_have_tried = [], threading.Barrier(3, timeout=120)
    for machine in "abc":
        with on_machine(machine):
            leases.append(Lease(Mirror(address("race"), is_writer=True)))

    def gets_it(wanted):
        try:
            with wanted.held(print):
                all_have_tried.wait()
                wanted.confirm(afresh=True)
                return True
        except InputError:
            all_have_tried.wait()
            return False

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(gets_it, leases)) == [False, False, True]


def test_a_dead_sweeps_claim_is_taken_at_once_on_its_own_machine(store, monkeypatch):
    said = []
    with monkeypatch.context() as killed:
        killed.setattr(Lease, "_keep", lambda held: None)
        with Lease(Mirror(address("dead"), is_writer=True)).held(said.append):
            pass
    assert any("claim" in key for key in contents(store, "dead"))
    with Lease(Mirror(address("dead"), is_writer=True)).held(said.append):
        assert said == []


def test_a_silent_sweep_is_taken_over_and_writes_no_more(store, monkeypatch):
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 2)
    monkeypatch.setattr(Lease, "_keep", lambda held: None)  # as in a process that is frozen
    left = {}

    def take_over():
        with on_machine("other"):
            assert run({"seeds": 2}, out=address("lapsed")).summary["complete"]
        left.update(contents(store, "lapsed"))

    after_the_first_pack(monkeypatch, take_over)
    with pytest.raises(OSError, match="lost its claim on s3://claims/lapsed"):
        run(out=address("lapsed"), pack_size=6)
    assert contents(store, "lapsed") == left and json.loads(left["lapsed/summary.json"])["agents"] == 12


def test_ctrl_c_ends_a_sweep_whose_store_has_stalled_and_its_work_is_kept(store, monkeypatch):
    monkeypatch.setattr(place, "PARTING_SECONDS", 0.2)
    monkeypatch.setattr(lease, "PARTING_SECONDS", 0.2)
    upload = Mirror.upload

    def stalling(mirror, path):
        if path.parent == mirror.folder.packs:
            store.server.send_signal(signal.SIGSTOP)
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        upload(mirror, path)

    # Tests that a shell has put in the background ignore Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as interruption:
            patch.setattr(Mirror, "upload", stalling)
            run(out=address("stalled"), pack_size=6)
    finally:
        signal.signal(signal.SIGINT, handler)
        store.server.send_signal(signal.SIGCONT)
    assert interruption.value.__context__ is None  # it did not wait for the request to fail
    monkeypatch.setattr(lease, "PARTING_SECONDS", 60)
    resumed = run(out=address("stalled"))
    assert resumed.summary["agents_trained"] <= 30
    assert_same_results(resumed, run())


def test_a_pack_of_another_protocol_is_never_read(monkeypatch):
    expected = run(out="expected")
    run({"steps": 100}, out="other")
    with monkeypatch.context() as as_released:
        as_released.setattr("sweeps.storage.pack_store.labels_of", lambda protocol: {})
        run({"steps": 100}, out="older")
    for source in ("other", "older"):
        # Left behind where the protocol has been removed.
        shutil.copytree(f"{source}/store/packs", f"after-{source}/store/packs")
        assert_same_results(run(out=f"after-{source}"), expected)
    # Even under the name of one of this sweep's own.
    for own in stored_packs("after-other").keys() - {Path(f"after-{path}") for path in stored_packs("other")}:
        shutil.copy(next(iter(stored_packs("other"))), own)
    assert_same_results(run(out="after-other"), expected)

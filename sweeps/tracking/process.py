"""The process that talks to MLflow while a sweep runs. Orders come on stdin and replies go to stdout, as JSON lines."""

import _thread
import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any


class Orders(queue.Queue[dict[str, Any]]):
    interrupted = False  # if so, the driver will not wait for the work in hand

    def read(self) -> None:
        with suppress(ValueError), open(0, "rb", closefd=False) as lines:
            for order in map(json.loads, lines):
                if order.get("status") == "KILLED":
                    self.interrupted = True
                    _thread.interrupt_main()
                self.put(order)
        self.put({"do": "end", "status": "KILLED"})


def main() -> None:
    # The driver says how the sweep ended. If it is killed, its pipe closes.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies, orders = os.dup(sys.stdout.fileno()), Orders()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def reply(**message: Any) -> None:
        with suppress(OSError):
            os.write(replies, json.dumps(message).encode() + b"\n")

    threading.Thread(target=orders.read, daemon=True).start()
    try:
        _obey(orders, reply)
    except Exception as error:  # whatever goes wrong here, the sweep goes on
        reply(problem=" ".join(str(error).split())[:400] or type(error).__name__)
    os._exit(0)  # unloading MLflow takes a second


def _obey(orders: Orders, reply: Any) -> None:
    from sweeps.tracking.addresses import links
    from sweeps.tracking.client import tracking_lock
    from sweeps.tracking.runs import SweepRuns

    opening = orders.get()
    uri, folder, summary = opening["uri"], Path(opening["folder"]), opening["summary"]
    with tracking_lock(folder):
        runs = SweepRuns(uri, folder, summary)
        runs.set_status("RUNNING")
        reply(run_id=runs.parent.run_id)
        try:
            status = _serve(orders, runs, folder, summary["sweep"]["track"]["runs"])
        except KeyboardInterrupt:
            status = "KILLED"
        except Exception:
            with suppress(Exception):
                runs.set_status("FAILED")
            raise
        runs.set_status(status)
        reply(links=links(runs.client, uri, runs.parent.run_id))


def _serve(orders: Orders, runs: Any, folder: Path, children: int | str) -> str:
    """Returns how the sweep ended. Only this part can be interrupted: `qsweep track` completes what it drops."""
    import analysis

    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        while not orders.interrupted and (order := orders.get())["do"] != "end":
            if order["do"] == "progress":
                # A server that fails now may be back by the end. A report that is already stale is dropped.
                with suppress(Exception):
                    if orders.empty():
                        runs.show_progress(order["share"], order["best"])
            elif order["do"] == "runs":
                runs.send_runs(analysis.load(folder), children)
            elif order["do"] == "files":
                runs.send_files(analysis.load(folder))
        return "KILLED" if orders.interrupted else order["status"]
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

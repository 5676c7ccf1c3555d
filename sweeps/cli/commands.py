"""The `qsweep` command. Each command imports what it needs, so that help comes at once."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sweeps.cli.exit_codes import exit_with_status

app = typer.Typer(
    help="Hyperparameter sweeps for Q-learning, on a GPU or the CPU.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

SweepName = Annotated[str, Argument(metavar="SWEEP", help="A YAML or JSON file, or a bundled example's name.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key, such as parameters.alpha=0.5.")
]
Source = Annotated[str, Argument(metavar="DIR", help="A results folder, or an MLflow run id.")]
Device = Annotated[str, Option(metavar="auto|cuda|cpu")]
TrackingUri = Annotated[
    str | None, Option(metavar="URI", help="Default: MLFLOW_TRACKING_URI, else SQLite in results/mlflow.db.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from gpu_core.version import VERSION

        print(f"qsweep {VERSION}")
        raise typer.Exit


@app.callback()
def options(version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True)] = False) -> None:
    pass


@app.command()
def run(
    sweep: SweepName,
    out: Annotated[Path | None, Option(metavar="DIR", help="The results folder. Default: results/NAME.")] = None,
    assignments: Assignments = None,
    device: Device = "auto",
    executor: Annotated[str, Option(metavar="auto|local|ray")] = "auto",
    tracking_uri: TrackingUri = None,
    track: Annotated[bool, Option(help="Send the results to MLflow.")] = True,
    pack_size: Annotated[int | None, Option(metavar="AGENTS", help="Default: from the budget and free memory.")] = None,
    gpus_per_trial: Annotated[
        float | None, Option(metavar="SHARE", help="On Ray. 0.5 puts two trials on a GPU.")
    ] = None,
    max_concurrent: Annotated[int | None, Option(metavar="TRIALS", help="On Ray. Default: all that fit.")] = None,
) -> None:
    """Train a sweep and rank its settings. Run it again to finish or widen it."""
    started = time.monotonic()

    from gpu_core.errors import InputError
    from sweeps.spec.plan import make_plan

    if tracking_uri and not track:
        raise InputError("give --tracking-uri or --no-track, not both.")
    plan = make_plan(sweep, assignments or ())

    from sweeps.cli.terminal import Terminal
    from sweeps.execution import Placement
    from sweeps.runner import run_plan
    from sweeps.tracking.addresses import resolve_uri

    placement = Placement(device, executor, pack_size, gpus_per_trial, max_concurrent)
    run_plan(plan, out, placement, resolve_uri(tracking_uri) if track else None, Terminal(started=started))


@app.command()
def check(
    sweep: SweepName,
    assignments: Assignments = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the plan and the environment's exact values. Trains nothing."""
    from sweeps.cli.terminal import Terminal
    from sweeps.spec.plan import make_plan

    plan = make_plan(sweep, assignments or ())
    if as_json:
        print(json.dumps(plan.described(), indent=2))
    else:
        Terminal().plan(plan)


@app.command()
def examples(name: Annotated[str | None, Argument(metavar="[NAME]")] = None) -> None:
    """List the bundled sweeps, or print one to start from."""
    from sweeps.spec.document import example_paths, example_text

    if name:
        print(example_text(name), end="")
        return
    for each, path in example_paths().items():
        print(f"{each:<16}{path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")


@app.command()
def report(
    sources: Annotated[list[str], Argument(metavar="DIR...", help="Results folders, or MLflow run ids.")],
    out: Annotated[str | None, Option(metavar="FILE", help="Default: DIR/report.html, or comparison.html.")] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Write report.html again. Several folders are compared."""
    import analysis
    from analysis.export import make_folder
    from analysis.report.comparison import comparison_html
    from analysis.report.single import Report
    from sweeps.paths import write_text

    sweeps = [analysis.load(source, tracking_uri=tracking_uri) for source in sources]
    several = len(sweeps) > 1
    path = Path(out or ("." if several else sweeps[0].folder))
    if path.is_dir() or (out or "").endswith(("/", "\\")):
        path /= "comparison.html" if several else "report.html"
    make_folder(path.parent)
    write_text(path, comparison_html(sweeps) if several else Report(sweeps[0]).html())
    print(path)


@app.command()
def track(
    folder: Annotated[Path, Argument(metavar="DIR")],
    tracking_uri: TrackingUri = None,
    runs: Annotated[str | None, Option(metavar="N|all", help="Child runs in all. Default: the sweep's.")] = None,
) -> None:
    """Send to MLflow whatever it lacks."""
    from sweeps.cli.terminal import Terminal
    from sweeps.tracking.sync import sync_folder

    sync_folder(folder, tracking_uri, runs, Terminal())


@app.command()
def replay(
    source: Source,
    setting: Annotated[str | None, Option(metavar="ID", help="Any unique prefix. Default: the winner.")] = None,
    phase: Annotated[str | None, Option(metavar="search|confirm|final", help="Default: the setting's last.")] = None,
    seed: int = 0,
    env: Annotated[str | None, Option(metavar="NAME", help="Of several. Default: the first.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: under DIR/replay.")] = None,
    device: Device = "auto",
    tracking_uri: TrackingUri = None,
) -> None:
    """Train one agent again, check it against its stored scores, and save its Q-table and policy."""
    import analysis
    from sweeps import replay as replays
    from sweeps.cli.terminal import Terminal
    from sweeps.errors import SweepError

    replayed = replays.replay(analysis.load(source, tracking_uri=tracking_uri), setting, phase, seed, env, device, out)
    Terminal().replayed(replayed)
    if replayed.differing and not replayed.elsewhere:
        raise SweepError(f"the replay does not match the stored {', '.join(replayed.differing)}.")


@app.command()
def export(
    source: Source,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: DIR/csv.")] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Write the leaderboard, settings, agents and curves as CSV."""
    import analysis

    print(*analysis.export_csv(analysis.load(source, tracking_uri=tracking_uri), out), sep="\n")


@app.command()
def ui(
    tracking_uri: TrackingUri = None,
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, Option(help="Open a browser.")] = True,
) -> None:
    """Serve MLflow's UI on loopback, opened at the latest sweep."""
    from sweeps.cli.terminal import Terminal
    from sweeps.tracking.ui import serve

    serve(tracking_uri, port, browser, Terminal())


def main() -> None:
    """Exit status: 0 complete, 2 bad input, 130 interrupted, 1 anything else."""
    exit_with_status(lambda: app(prog_name="qsweep"), resumable=sys.argv[1:2] == ["run"])

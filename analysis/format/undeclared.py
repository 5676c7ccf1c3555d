"""Reading a summary's declarations, and deriving those that an earlier release did not write.

This is the one place in `analysis` that knows kinds of environment and names of metrics. It describes folders that
have been written already, so a new kind or a new metric is never added to it.
"""

from collections.abc import Mapping
from typing import Any

from analysis.format.declarations import Declarations, DeclaredEnvironment, DeclaredMetric, Reference, Score

# What was left unsaid of these metrics. The others have the defaults.
UNDECLARED_OF_METRICS: dict[str, dict[str, Any]] = {
    "mean_greedy_return": {"depends_on": ["eval_points"]},
    "reached_target": {"depends_on": ["target", "eval_points"]},
    "steps_to_target": {"depends_on": ["target", "eval_points"]},
    "online_return": {"curve": "online"},
    "final_online_return": {"curve": "online"},
    "episode_length": {"curve": "length"},
}


def declarations_of(summary: Mapping[str, Any]) -> Declarations:
    """Return what the summary declares, or would declare if it were written today."""
    stored = summary["declarations"]
    if "environments" in stored:
        environments = [DeclaredEnvironment.read(declared) for declared in stored["environments"]]
    else:
        environments = [_derived(described) for described in summary["environments"]]
    names = [described["name"] for described in summary["environments"]]

    metrics = {}
    for name, declared in stored["metrics"].items():
        metrics[name] = DeclaredMetric.read(UNDECLARED_OF_METRICS.get(name, {}) | declared)
    return Declarations(dict(zip(names, environments, strict=True)), metrics)


def _derived(described: Mapping[str, Any]) -> DeclaredEnvironment:
    """Return the declaration for one of the summary's `environments`."""
    kind = described.get("kind", "table")  # the first folders had nothing else
    score: Score = "sampled" if described.get("eval_episodes") else "exact"
    if kind == "table":
        return DeclaredEnvironment("table", "table", score, ("optimum", "random"), "actions", "states")
    if kind == "game":
        references: tuple[Reference, ...] = ()
        if not described["ends"]:
            score = "long_run"
            references = ("benchmarks",) if described["benchmarks"] else ()
        return DeclaredEnvironment("game", "game", score, references, "players", None, studies_play=True, answer="map")
    trained_on = "compiled code" if kind == "compiled" else "Python class"
    return DeclaredEnvironment("simulator", trained_on, score, ("random",), "values", "observations")

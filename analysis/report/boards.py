"""The report's "Watch and play": a film of the policy, a slider over training, and a table that the reader can play.

`boards.js` draws the last two, from the data that is made here.
"""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.figures.panels import listed
from analysis.format import MOST_SHOWINGS, Folder, Learning, read_header, read_transitions, reading_outputs
from analysis.results import Results
from analysis.stored_policies import environment_file
from analysis.winners import scores_in
from analysis.wording import in_sentences, number

MOST_PLAYED_STATES = 2_500
MOST_PLAYED_OUTCOMES = 20_000


@dataclass(frozen=True)
class Showing:
    """What is shown of one environment. Any of the three may be missing."""

    title: str
    film: str | None  # a GIF, in base64
    learning: dict[str, Any] | None
    game: dict[str, Any] | None


def _film(results: Results, index: int) -> str | None:
    path = Folder(results.folder).film(index)
    return base64.b64encode(path.read_bytes()).decode() if path.exists() else None


def _learning(results: Results, index: int, header: dict[str, Any]) -> dict[str, Any] | None:
    path = Folder(results.folder).learning(index)
    if not path.exists():
        return None
    learning = Learning.read(path)
    unit = "steps" if "steps" in results.summary["sweep"] else "episodes"
    captions = [
        f"After {int(position):,} {unit}, the greedy policy scores {number(score)}."
        for position, score in zip(learning.positions, learning.scores, strict=True)
    ]
    return {
        "grid": header["grid"],
        "directions": header["action_names"],
        "captions": captions,
        "values": [listed(values) for values in learning.values],
        "actions": learning.actions.tolist(),
    }


def _game(results: Results, index: int, header: dict[str, Any]) -> dict[str, Any] | None:
    described = results.summary["environments"][index]
    if described["states"] > MOST_PLAYED_STATES:
        return None
    table = read_transitions(environment_file(results.folder, results.summary, index))
    if len(table["reward"]) > MOST_PLAYED_OUTCOMES:
        return None
    known = [f"The optimum is {number(described['optimal_return'])}."]
    winner = results.winner(described["name"])
    if winner and (saved := scores_in(winner, described["name"]).get("policy")):
        known.insert(0, f"The agent's expected return is {number(saved['mean'])}.")
    return {
        **{name: array.tolist() for name, array in table.items()},
        "seen": np.concatenate([np.arange(described["states"]), table["hidden"]]).astype(int).tolist(),
        "grid": header["grid"],
        "states": header["state_names"],
        "actions": header["action_names"] or [str(action) for action in range(described["actions"])],
        "gamma": described["eval_gamma"],
        "horizon": described["eval_horizon"],
        "known": " ".join(known),
    }


def showings(results: Results) -> list[Showing]:
    found = []
    for index, env in enumerate(results.environments[:MOST_SHOWINGS]):
        learning = game = None
        if results.declared.environments[env].has_optimum:
            with reading_outputs():
                header = read_header(environment_file(results.folder, results.summary, index))
                learning = _learning(results, index, header)
                game = _game(results, index, header)
        film = _film(results, index)
        if film or learning or game:
            found.append(Showing(in_sentences(env) if len(results.environments) > 1 else "", film, learning, game))
    return found

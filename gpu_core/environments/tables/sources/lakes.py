"""Checking FrozenLake's map and options, since Gymnasium accepts many that make no sense."""

from typing import Any

from gpu_core.environments.tables.building import check_size
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, UNIT, Choice, refusal, show


def _split_rows(key: str, text: str) -> list[str]:
    """Split a map that is one text, with spaces, slashes or line breaks between its rows."""
    lines = [line for line in text.replace("/", "\n").splitlines() if line.strip()]
    words = " ".join(lines).split()
    if len(words) > 1 and all(len(word) == 1 for word in words):  # the spaces are between letters, not rows
        if len(lines) == 1:
            raise InputError(f"{key} is {show(text)}, which does not show where its rows end. Put / between them.")
        return lines
    return words


def read_map(key: str, rows: object, letters: str) -> tuple[str, ...]:
    """Return a map's rows, from a list or from one text. They may hold only these letters."""
    if isinstance(rows, str):
        rows = _split_rows(key, rows)
    if not isinstance(rows, list | tuple) or not rows or not all(isinstance(row, str) for row in rows):
        raise refusal(key, rows, f"rows of the letters {', '.join(letters)} (quote a row that has a #)")
    grid = tuple("".join(row.split()).upper() for row in rows)
    for number, row in enumerate(rows, 1):
        words = row.split()
        if len(words) > 1 and any(len(word) > 1 for word in words):
            raise InputError(
                f"{key}, row {number}, is {show(row)}, which may be several rows. Put commas between them."
            )
    check_size(key, states=sum(map(len, grid)))
    for number, row in enumerate(grid, 1):
        if set(row) - set(letters):
            raise refusal(f"{key}, row {number},", row, f"made of the letters {', '.join(letters)}")
        if len(row) != len(grid[0]):
            raise refusal(f"{key}, row {number},", row, f"{len(grid[0])} letters long, as row 1 is")
    if not any("S" in row for row in grid):
        raise InputError(f"{key} is {show(list(grid))}, but must have a start, S.")
    return grid


def check_lake_options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Check the arguments for Gymnasium's FrozenLake, and return them with the map as a list of rows."""
    checked = dict(kwargs)
    if kwargs.get("desc") is not None:
        checked["desc"] = list(read_map("env.kwargs.desc", kwargs["desc"], "SFHG"))
    elif "map_name" in kwargs:
        # With neither, Gymnasium draws another map on every run.
        Choice(("4x4", "8x8")).check("env.kwargs.map_name", kwargs["map_name"])
    if "success_rate" in kwargs:
        UNIT.check("env.kwargs.success_rate", kwargs["success_rate"])
    if "reward_schedule" in kwargs:
        rewards = kwargs["reward_schedule"]
        if not isinstance(rewards, list | tuple) or len(rewards) != 3:
            raise refusal("env.kwargs.reward_schedule", rewards, "three rewards: for the goal, a hole and the ice")
        FLOAT32.column("env.kwargs.reward_schedule", rewards)
    return checked

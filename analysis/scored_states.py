"""What the verdict says of a simulator whose state outlives `reset`."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.wording import in_sentences, number


def scored_states(environments: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Returns a labelled line for each such environment of a summary."""
    lines = []
    for environment in environments:
        own_copy = environment.get("own_copy")
        if not (own_copy or environment.get("scored_on")):
            continue
        where = f"On {in_sentences(environment['name'])} every" if len(environments) > 1 else "Every"
        sentence = f"{where} agent and baseline is scored {environment.get('scored_on') or 'from a fresh copy'}."
        if own_copy:
            sentence += (
                " The simulator's state depends on the actions, even from one scored episode to the next, so there is "
                f"no one right task. In a small sample, the saved policy returns {number(own_copy['common'])} there, "
                f"and {number(own_copy['own'])} in the copy that it was trained in."
            )
        lines.append(("State", sentence))
    return lines

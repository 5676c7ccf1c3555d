"""What the folder keeps of a sweep with conditions: a winner for each, and none for the whole."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.statistics import References, Scale
from sweeps.search.phases import SearchResult
from sweeps.storage.winners import Winners, group_entry


def write_condition_winners(
    winners: Winners, searches: Sequence[SearchResult], environments: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Save each condition's policies. Returns what the summary says of the answer.

    `environments` are the summary's entries, as far as they were known before training.
    """
    plan = winners.plan
    more_is_better = plan.sweep.more_is_better
    all_references: Sequence[References | None] = plan.references or [None] * len(searches)
    described = []
    groups: list[dict[str, Any]] = []
    for searched, environment, references in zip(searches, environments, all_references, strict=True):
        label = environment["conditions"] | {"env": environment["name"]}
        best = winners.write(searched, label=label)
        scale = Scale.chosen(searched.search_scores.mean, more_is_better, references)
        contest = {"best": best, "finalists": searched.finalists, "ties": searched.ties}
        described.append({**environment, **contest, "scale": list(scale)})
        if not searched.groups:
            groups.append(group_entry(label, searched, best, None))
        for group, own, difference in searched.groups:
            own_label = label | group.label
            groups.append(group_entry(own_label, own, winners.write(own, len(groups), own_label), difference))
    return {"environments": described, "groups": groups, "best": None, "finalists": 0, "ties": []}

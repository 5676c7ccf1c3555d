"""What the verdict says of where agents were trained, scored and tested, when those are not one environment."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.wording import in_sentences

MOST_DESCRIBED = 3  # environments


def metric_of_test(summary: Mapping[str, Any], tested: Mapping[str, Any]) -> str:
    """Name the metric of a winner's `test`. `tested` is the `test` of its scores in one environment."""
    ranking = summary["sweep"]["metric"]
    return ranking if ranking in tested["metrics"] else "greedy_return"


def place_lines(environments: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Return a labelled line for each of the first environments, if they have such places."""
    lines = []
    for environment in environments[:MOST_DESCRIBED]:
        places = environment.get("places")
        if not places:
            continue
        sentences = []
        scoring = in_sentences(places["scoring"])
        if environment["is_trained_elsewhere"]:
            sentences.append(
                f"Agents trained in {in_sentences(places['training'])}, where the online returns are measured."
            )
            baselines = ", as the baselines were" if environment["baselines"] else ""
            sentences.append(f"They were scored and chosen in {scoring}{baselines}.")
        else:
            sentences.append(f"Agents were trained, scored and chosen in {scoring}.")
        if "test" in places:
            test = in_sentences(places["test"])
            sentences.append(f"Only the numbers called test are from {test}, which took no part in any choice.")
        lines.append(("Where", " ".join(sentences)))
    if lines and len(environments) > MOST_DESCRIBED:
        lines.append(("Where", "It is likewise for the other environments."))
    return lines

"""What the verdict says of where agents were trained, scored and tested, when those are not one environment."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.wording import counted, first_few, in_sentences

MOST_DESCRIBED = 3  # ways in which environments are used
MOST_NAMED = 3  # environments that are used in one way


def metric_of_test(summary: Mapping[str, Any], tested: Mapping[str, Any]) -> str:
    """Name the metric of a winner's `test`. `tested` is the `test` of its scores in one environment."""
    ranking = summary["sweep"]["metric"]
    return ranking if ranking in tested["metrics"] else "greedy_return"


def _place_words(environment: Mapping[str, Any]) -> str:
    places = environment["places"]
    sentences = []
    scoring = in_sentences(places["scoring"])
    if environment["is_trained_elsewhere"]:
        training = in_sentences(places["training"])
        sentences.append(f"Agents trained in {training}, where the online returns are measured.")
        baselines = ", as the baselines were" if environment["baselines"] else ""
        sentences.append(f"They were scored and chosen in {scoring}{baselines}.")
    else:
        sentences.append(f"Agents were trained, scored and chosen in {scoring}.")
    if "test" in places:
        test = in_sentences(places["test"])
        if repeated := places.get("test_repeats"):
            sentences.append(
                f"The numbers called test are from {test}, which is not held out: it is the same problem as {repeated}."
            )
        else:
            sentences.append(f"Only the numbers called test are from {test}, which took no part in any choice.")
    return " ".join(sentences)


def place_lines(environments: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Return labelled lines for the environments that have such places. What holds for several is said once."""
    names_by_words: dict[str, list[str]] = {}
    for environment in environments:
        if environment.get("places"):
            names_by_words.setdefault(_place_words(environment), []).append(in_sentences(environment["name"]))
    described = list(names_by_words.items())
    lines = []
    for words, names in described[:MOST_DESCRIBED]:
        whose = "" if len(names) == len(environments) else f"For {first_few(names, MOST_NAMED)}: "
        lines.append(("Where", whose + words))
    if others := sum(len(names) for _, names in described[MOST_DESCRIBED:]):
        lines.append(("Where", f"The places of {counted(others, 'more environment')} are in summary.json."))
    return lines

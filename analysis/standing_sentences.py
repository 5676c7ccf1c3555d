"""What the verdict's answer says of winners and saved policies that do not keep the constraints."""

from collections.abc import Mapping
from typing import Any

from analysis.constraint_sentences import BREAKS, UNSURE, as_metrics, constraints_of, worst_standing
from analysis.results import Results
from analysis.winners import scores_in
from analysis.wording import counted


def _winners_scores(results: Results) -> dict[str, dict[str, Any]]:
    """Give the scores of each environment's winner there. There are none in a sweep without constraints."""
    if not constraints_of(results.summary):
        return {}
    return {env: scores_in(best, env) for env in results.environments if (best := results.winner(env))}


def _that_stand(results: Results, standing: str, measured: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """Name the environments whose measures have this standing."""
    constraints = constraints_of(results.summary)
    return {env for env, metrics in measured.items() if worst_standing(constraints, metrics) == standing}


def _where_chosen(results: Results, standing: str) -> set[str]:
    measured = {env: scores["constraints"] for env, scores in _winners_scores(results).items()}
    return _that_stand(results, standing, measured)


def _in_the_test(results: Results, standing: str) -> set[str]:
    winners = _winners_scores(results).items()
    measured = {env: scores["test"]["metrics"] for env, scores in winners if "test" in scores}
    return _that_stand(results, standing, measured)


def opening_of_winner(results: Results) -> str:
    """Return the sentence with which the verdict opens, where the winner does not keep the constraints."""
    if not _where_chosen(results, BREAKS):
        return "The winner breaks a constraint in the test. " if _in_the_test(results, BREAKS) else ""
    if (results.settings.groupby("setting").violation.sum() == 0).any():
        return (
            "The winner breaks a constraint on the seeds that measure it, though some settings kept all in the search. "
        )
    return "No setting keeps the constraints, so the winner is the one that breaks them least. "


def _in_conditions(conditions_by_clause: Mapping[str, set[str]]) -> list[str]:
    return [f"In {counted(len(envs), 'condition')} {clause}." for clause, envs in conditions_by_clause.items() if envs]


def broken_in_conditions(results: Results) -> list[str]:
    """Return the sentences with which the verdict of a sweep with conditions opens."""
    broken = _where_chosen(results, BREAKS)
    hopeless = broken - set(results.settings.env[results.settings.violation == 0]) if broken else set()
    return _in_conditions(
        {
            "no setting keeps the constraints, so the winner is the one that breaks them least": hopeless,
            "the winner breaks a constraint on the seeds that measure it, as the table shows": broken - hopeless,
            "the winner breaks a constraint in the test": _in_the_test(results, BREAKS),
        }
    )


def unsure_in_conditions(results: Results) -> list[str]:
    return _in_conditions(
        {
            "the winner keeps the constraints, but not surely": _where_chosen(results, UNSURE),
            "the winner keeps the constraints in the test, but not surely": _in_the_test(results, UNSURE),
        }
    )


def broken_by_policies(results: Results) -> list[str]:
    """Count the conditions whose saved policy breaks a constraint. One agent may, where the mean does not."""
    policies = {env: scores["policy"] for env, scores in _winners_scores(results).items() if "policy" in scores}
    chosen = {env: as_metrics(policy) for env, policy in policies.items()}
    tested = {env: as_metrics(policy["test"]) for env, policy in policies.items() if "test" in policy}
    return _in_conditions(
        {
            "the saved policy breaks a constraint": _that_stand(results, BREAKS, chosen),
            "the saved policy breaks a constraint in the test": _that_stand(results, BREAKS, tested),
        }
    )

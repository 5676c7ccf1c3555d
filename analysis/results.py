"""A results folder, read."""

import html
import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from analysis.conditions import condition_names, without_conditions
from analysis.confirmed_constraints import broken_in_confirmation
from analysis.errors import ResultsError
from analysis.files import cache_folder
from analysis.format import DAMAGE, FORMAT_VERSION, PHASES, Declarations, Folder, WinnerTables, declarations_of
from analysis.mlflow_store import fetch_run
from analysis.object_store import fetch_folder, is_address
from analysis.policy import Policy
from analysis.redaction import Leftovers
from analysis.snapshot import Snapshot
from analysis.statistics.constraints import violations
from analysis.statistics.intervals import defined_mean
from analysis.statistics.ranking import Scale, combine, faults_of, order_settings, settle_ties
from analysis.stored_policies import best_of_older_folder, environment_file, optimal_policy
from analysis.winners import group_differences, has_own_winners, scores_in
from analysis.wording import in_sentences, number, why_incomplete

MOST_LISTED = 100  # environments or groups, in a message


class Results:
    """A sweep's results, which `load` and `sweeps.run` return.

    The data frames `agents`, `settings` and `curves` are read when first used. `best` describes the winner.

    Args:
        folder: The results folder.
        summary: What its summary holds.

    Example:
        >>> results.best["parameters"]["alpha"] in set(results.settings.alpha)
        True
    """

    def __init__(self, folder: Path, summary: dict[str, Any]) -> None:
        self._leftovers = Leftovers(summary)
        self.folder = folder
        self.summary = self._leftovers.summary
        self._setting_scores: dict[str | None, pd.DataFrame] = {}
        self._snapshot = Snapshot(Folder(folder).replaced_files())

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}, best={self.best})"

    def _repr_html_(self) -> str:
        """Show the winner's score and the top of the leaderboard, in a notebook."""
        name = html.escape(self.summary["sweep"]["name"])
        best = self.best
        if not self.summary["complete"]:
            return f"<p><b>{name}</b> is not complete.</p>"
        if self.conditions:
            table = self.leaderboard(1).drop(columns="setting").to_html(index=False, na_rep="", float_format=number)
            return f"<p><b>{name}</b>: these are the first-ranked settings of its conditions.</p>{table}"
        answer = "no winner"
        if best:
            answer = f"the winner's {self.score_name()} is {number(best['mean'])}, on the {best['phase']} seeds"
        board = self.leaderboard(5)
        table = board.assign(setting=board.setting.str[:8]).to_html(index=False, na_rep="", float_format=number)
        return f"<p><b>{name}</b>: {answer}. These are the top {len(board)} of {self.summary['settings']:,}.</p>{table}"

    @property
    def best(self) -> dict[str, Any] | None:
        """The winner. It is None where the sweep has conditions or is not complete, or no setting can win."""
        return self.summary["best"]

    @property
    def conditions(self) -> list[str]:
        """The names of the sweep's conditions. Each of their combinations is one of `environments`."""
        return condition_names(self.summary)

    @cached_property
    def ties(self) -> list[str]:
        """The ids of the settings that cannot be told from the winner."""
        # The summary of an earlier release judged the groups' winners by confirmation alone.
        return settle_ties(self.summary["ties"], group_differences(self.summary))

    def ties_in(self, env: str | None) -> list[str]:
        """Give the ids of the settings that cannot be told from a condition's winner.

        Args:
            env: The condition's environment. In a sweep without conditions, the answer is `ties` whichever it is.

        Returns:
            The ids.

        Example:
            >>> results.ties_in("FrozenLake-v1") == results.ties
            True
        """
        if not self.conditions:
            return self.ties
        return self._condition(env).get("ties", [])

    def _condition(self, env: str | None) -> dict[str, Any]:
        """Give a condition's entry in the summary. No score is over several, so one must be named."""
        name = self.environment(env)
        if name is None:
            raise ResultsError(
                f"this sweep's conditions are different problems, so give env, such as {self.environments[0]!r}."
            )
        return self.summary["environments"][self.environments.index(name)]

    @cached_property
    def declared(self) -> Declarations:
        """What the folder declares of its environments and metrics. This is not public, and may change."""
        return declarations_of(self.summary)

    @cached_property
    def _winning_groups(self) -> dict[str, int | None]:
        return {env: self._winning_group(env) for env in self.environments}

    def _winning_group(self, env: str) -> int | None:
        """Give the place of the group whose winner is the environment's own. None where the sweep's serves it."""
        groups = self.summary.get("groups")
        if not groups or not has_own_winners(self.summary):
            return None
        places = [place for place, group in enumerate(groups) if group["group"]["env"] == env]
        candidates = [place for place in places if groups[place]["best"]]
        if not candidates:
            return places[0]
        if len(candidates) == 1:
            return candidates[0]

        # The choice is made on the seeds that chose each group's winner, so the final seeds still measure it fairly.
        settings = [groups[place]["best"]["setting"] for place in candidates]
        phase = "confirm" if groups[candidates[0]]["best"]["phase"] == "final" else "search"
        ranking = self.summary["sweep"]["metric"]
        constraints = self.summary["sweep"].get("constraints", {})
        agents = {}
        for name in (ranking, "mean_greedy_return", *constraints):
            agents[name] = self.scores(phase, metric=name, env=env, settings=settings).loc[settings].to_numpy()
        means = {name: defined_mean(values) for name, values in agents.items()}
        sign = 1 if self.more_is_better(env) else -1
        broken = violations(constraints, means)
        faults = faults_of(agents[ranking], np.zeros(len(settings), bool), broken)
        return candidates[order_settings(sign * means[ranking], means["mean_greedy_return"], faults, broken)[0]]

    def winner(self, env: str | None = None, group: Any = None) -> dict[str, Any] | None:
        """Describe the winner that speaks for an environment: its own if it has one, and otherwise the sweep's.

        Each has its own with `conditions` or `group_by: env`.

        Args:
            env: One environment of several. By default the whole sweep.
            group: For that group's winner: its values, as {"algorithm": "sarsa"}, or just "sarsa".

        Returns:
            A description like `best`, or None where there is no winner.

        Example:
            >>> results.winner("FrozenLake-v1") == results.best
            True
        """
        return self._contest(self.environment(env), group).get("best")

    def _contest(self, env: str | None, group: Any) -> dict[str, Any]:
        """Give the part of the summary that has a winner as its `best`: a group, a condition or the whole."""
        if self.conditions and isinstance(group, Mapping) and group.keys() >= set(self.conditions):
            env, group = self._in_condition(env, group)
        if group is None and self.conditions:
            return self._condition(env)
        place = self._winners_place(env, group)
        return self.summary if place is None else self.summary["groups"][place]

    def _in_condition(self, env: str | None, label: Mapping[str, Any]) -> tuple[str, dict[str, Any] | None]:
        """Split a label into the environment that its conditions name, and what is left to name a group there."""
        values = {name: label[name] for name in self.conditions}
        as_stored = json.loads(json.dumps(values, default=lambda number: number.tolist()))
        names = [entry["name"] for entry in self.summary["environments"] if entry["conditions"] == as_stored]
        names = [name for name in names if env in (None, name) and label.get("env", name) == name]
        if len(names) != 1:
            raise ResultsError(f"{values} names {len(names)} of this sweep's environments, and must name one.")
        rest = without_conditions(self.summary, label)
        rest.pop("env", None)
        return names[0], rest or None

    def _winners_place(self, env: str | None, group: Any) -> int | None:
        """Give the winner's place among the groups. None stands for the sweep's winner."""
        if group is None:
            return None if env is None else self._winning_groups[env]
        place = self._group_number(group, env)
        own = self.summary["groups"][place]["group"].get("env")
        if env is not None and own not in (None, env):
            raise ResultsError(f"give env: {own}.")
        return place

    def source(self, path: Path) -> Path | IO[bytes]:
        """Give one of the folder's files, as it was when these results were opened.

        Args:
            path: The file, such as `results.folder / "agents.parquet"`.

        Returns:
            Its bytes, or its path where it is too large to hold. Raises `ResultsError` if a large one has changed.

        Example:
            >>> pd.read_parquet(results.source(results.folder / "agents.parquet")).seed.max().item()
            127
        """
        return self._leftovers.renamed_in(path, self._snapshot.source(path))

    def _read(self, name: str, **options: Any) -> pd.DataFrame:
        if not self.summary["complete"]:
            raise ResultsError(why_incomplete(self.folder, self.summary))
        path = Folder(self.folder).table(name)
        try:
            return pd.read_parquet(self.source(path), **options)
        except ResultsError:
            raise
        except (OSError, ValueError) as error:
            raise ResultsError(f"{path} cannot be read ({error}). Run the sweep again to restore it.") from error

    @cached_property
    def agents(self) -> pd.DataFrame:
        return self._read("agents")

    @cached_property
    def settings(self) -> pd.DataFrame:
        return self._read("settings")

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self._read("curves")

    @property
    def environments(self) -> list[str]:
        return [environment["name"] for environment in self.summary["environments"]]

    @property
    def parameters(self) -> list[str]:
        """The hyperparameters that some setting uses."""
        return [name for name in self.summary["declarations"]["parameters"] if name in self.settings]

    @cached_property
    def varied(self) -> list[str]:
        """The hyperparameters that take more than one value, other than by each algorithm's having its own default."""
        differing = [name for name in self.parameters if self.settings[name].nunique() > 1]
        return [name for name in differing if not self._is_always_at_default(name)]

    def _is_always_at_default(self, name: str) -> bool:
        declared = self.summary["declarations"]["parameters"][name]
        has_several_learners = sum(parameter.endswith("algorithm") for parameter in self.parameters) > 1
        if not declared.get("own_defaults") or has_several_learners:
            return False
        used = self.settings.dropna(subset=name)
        defaults = [declared["own_defaults"].get(algorithm, declared["default"]) for algorithm in used.algorithm]
        return used[name].tolist() == defaults

    def environment(self, env: str | None) -> str | None:
        """Check an environment's name.

        Args:
            env: The name, or None.

        Returns:
            The name. For None, that of the only environment, or None for the scaled score over several.

        Example:
            >>> results.environment(None)
            'FrozenLake-v1'
        """
        if env is not None and env not in self.environments:
            raise ResultsError(f"unknown env {env!r}. This sweep has {', '.join(self.environments[:MOST_LISTED])}.")
        return self.environments[0] if len(self.environments) == 1 else env

    def parameter(self, name: str) -> str:
        """Check a hyperparameter's name.

        Args:
            name: The name.

        Returns:
            The name, if some setting uses it.

        Example:
            >>> results.parameter("alpha")
            'alpha'
        """
        if name not in self.parameters:
            raise ResultsError(f"unknown parameter {name!r}. This sweep has {', '.join(self.parameters)}.")
        return name

    def score_name(self, env: str | None = None) -> str:
        """Name the score that ranks the settings.

        Args:
            env: One environment of several. By default the scaled score over all.

        Returns:
            The name, for an axis or a heading.

        Example:
            >>> results.score_name()
            'greedy_return'
        """
        metric = self.summary["sweep"]["metric"]
        return metric if self.environment(env) or self.conditions else f"scaled {metric}"

    def more_is_better(self, env: str | None = None) -> bool:
        """Give the direction of the score that ranks the settings.

        Args:
            env: One environment of several. By default the scaled score over all.

        Returns:
            False for a metric such as `episode_length`, unless it is scaled.

        Example:
            >>> results.more_is_better()
            True
        """
        metric = self.declared.metrics[self.summary["sweep"]["metric"]]
        return metric.more_is_better or not (self.environment(env) or self.conditions)

    def _scored_environment(self, env: str | None) -> str | None:
        """Check the name of the environment whose scores are asked for. None stands for the scaled score."""
        return self._condition(env)["name"] if self.conditions else self.environment(env)

    def setting_scores(self, env: str | None = None) -> pd.DataFrame:
        """Give each setting's score in the search.

        Args:
            env: One environment of several. By default the scaled score over all.

        Returns:
            A row for each setting, by rank: the columns of `settings`, with the score as `mean`, `low` and `high`.

        Example:
            >>> results.setting_scores()["rank"].tolist()
            [1, 2, 3, 4]
        """
        env = self._scored_environment(env)
        if env not in self._setting_scores:
            rows = self.settings[self.settings.env == (env or self.environments[0])].reset_index(drop=True)
            scaled = {end: f"score_{end}" for end in ("mean", "low", "high")}
            sources = {"mean": self.summary["sweep"]["metric"]} if env else scaled
            self._setting_scores[env] = rows.assign(**{name: rows[source] for name, source in sources.items()})
        return self._setting_scores[env]

    def leaderboard(self, top: int | None = 10) -> pd.DataFrame:
        """List the best settings.

        Args:
            top: How many, or with conditions how many of each; None for all.

        Returns:
            A row for each: the parameters that vary, its scores with 95% intervals in the search and in confirmation,
            and whether it ties with the winner. With constraints, `confirm_breaks` names those that a finalist broke on
            the confirmation seeds.

        Example:
            >>> results.leaderboard(2).setting[0] == results.best["setting"]
            True
        """
        if not self.conditions:
            return self._board(None, top, [])
        naming = ["env", *self.summary["declarations"]["conditions"].values()]
        return pd.concat([self._board(env, top, naming) for env in self.environments], ignore_index=True)

    def _board(self, env: str | None, top: int | None, naming: list[str]) -> pd.DataFrame:
        rows = self.setting_scores(env).iloc[:top]
        confirmed = [name for name in ("confirm_mean", "confirm_low", "confirm_high") if name in rows]
        # Over several environments, a constrained metric has a mean in each.
        limited = list(self.summary["sweep"].get("constraints", ())) if self.environment(env) else []
        board = rows[[*naming, "rank", "setting", *self.varied, "seeds", "mean", "low", "high", *confirmed, *limited]]
        if confirmed and self.summary["sweep"].get("constraints"):
            broken = self._broken_in_confirmation
            if env:
                broken = broken[broken.env == env]
            names = {setting: ", ".join(own.unique()) for setting, own in broken.groupby("setting").metric}
            board = board.assign(confirm_breaks=[names.get(setting, "") for setting in rows.setting])
        return board.assign(tie=rows.setting.isin(self.ties_in(env)))

    @cached_property
    def _broken_in_confirmation(self) -> pd.DataFrame:
        constraints = self.summary["sweep"]["constraints"]
        confirming = self._read(
            "agents", columns=["env", "setting", *constraints], filters=[("phase", "==", "confirm")]
        )
        return broken_in_confirmation(constraints, confirming)

    @property
    def is_game(self) -> bool:
        """Whether its environments are games.

        Example:
            >>> results.is_game
            False
        """
        return self.declared.environments[self.environments[0]].noun == "game"

    def find(self, choice: str | Mapping[str, Any], env: str | None = None) -> list[str]:
        """Look settings up.

        Args:
            choice: The beginning of one id, or parameter values.
            env: With conditions, the one whose settings and ranks to go by.

        Returns:
            The ids that match, by rank. There is at least one.

        Example:
            >>> len(results.find({"alpha": 0.1}))
            2
        """
        rows = self.setting_scores(env) if self.conditions and env else self.settings
        if isinstance(choice, str):
            rows = rows[rows.setting.str.startswith(choice.lower())]
        else:
            for name, value in choice.items():
                column = rows[self.parameter(name)]
                as_stored = value if isinstance(value, str) else float(f"{value:.12g}")
                rows = rows[column == as_stored]
        found = rows.setting.unique().tolist()
        if not found or (isinstance(choice, str) and len(found) > 1):
            which = f"{len(found):,} settings, such as {found[0]} and {found[1]}" if found else "no setting"
            raise ResultsError(f"setting is {choice!r}, which matches {which} in {self.folder}.")
        return found

    def rows_of(self, name: str, settings: Sequence[str], env: str | None = None) -> pd.DataFrame:
        """Read some settings' rows, without reading the rest.

        Args:
            name: "agents" or "curves".
            settings: Their whole ids.
            env: Only the rows of this environment. By default those of all.

        Returns:
            Those rows, as a data frame.

        Example:
            >>> set(results.rows_of("curves", [results.best["setting"]]).phase) == {"search", "confirm", "final"}
            True
        """
        filters: list[tuple[str, str, Any]] = [("setting", "in", list(settings))]
        if env is not None:
            filters.append(("env", "==", env))
        return self._read(name, filters=filters)

    def scores(
        self,
        phase: str = "search",
        *,
        metric: str | None = None,
        env: str | None = None,
        settings: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Give every agent's score in one phase.

        Args:
            phase: "search", "confirm" or "final".
            metric: By default the one that ranked the sweep.
            env: One environment of several. By default the scaled score over all.
            settings: Whole ids. By default all that the phase has.

        Returns:
            A data frame with a row for each setting and a column for each seed.

        Example:
            >>> results.scores("search").shape
            (4, 16)
        """
        ranking = self.summary["sweep"]["metric"]
        names = self.declared.metrics
        metric = metric or ranking
        env = self._scored_environment(env)
        if phase not in PHASES:
            raise ResultsError(f"phase is {phase!r}, but must be one of {', '.join(PHASES)}.")
        if metric not in names and metric not in ("steps", "episodes"):
            raise ResultsError(f"unknown metric {metric!r}. This sweep has {', '.join(names)}.")
        if env is None and metric != ranking:
            raise ResultsError(f"only {ranking} is scaled. For {metric}, give env: {', '.join(self.environments)}.")
        agents = self.agents if settings is None else self.rows_of("agents", settings, env)

        def scores_on(name: str) -> pd.DataFrame:
            rows = agents[(agents.phase == phase) & (agents.env == name)]
            return rows.pivot(index="setting", columns="seed", values=metric)

        if env:
            return scores_on(env)
        tables = [scores_on(name) for name in self.environments]
        scales = [Scale(*environment["scale"]) for environment in self.summary["environments"]]
        scaled = combine([table.to_numpy() for table in tables], scales)
        return pd.DataFrame(scaled, tables[0].index, tables[0].columns)

    def _group_number(self, group: Any, env: str | None) -> int:
        labels = [described["group"] for described in self.summary.get("groups", ())]
        matches = []
        elsewhere = []
        for place, label in enumerate(labels):
            others = {name: value for name, value in label.items() if (name, value) != ("env", env)}
            spellings = [label, others]
            if self.conditions:  # which `env` has picked
                own = without_conditions(self.summary, label)
                spellings.append({name: value for name, value in own.items() if name != "env"})
            is_match = any(group == values or [group] == list(values.values()) for values in spellings)
            if is_match and (env is None or label.get("env", env) == env):
                matches.append(place)
            elif is_match:
                elsewhere.append(place)
        if len(matches) > 1 and self.conditions:
            raise ResultsError(f"group {group!r} is in several environments, so give env too.")
        if matches or elsewhere:
            return (matches or elsewhere)[0]
        listed = ", ".join(map(str, labels[:MOST_LISTED]))
        known = f"Its groups are {listed}." if labels else "This sweep has no group_by."
        raise ResultsError(f"unknown group {group!r}. {known}")

    def policy(self, env: str | None = None, which: str = "best", group: Any = None) -> Policy:
        """Give a policy to use: a callable from your own state or observation to your own action.

        Args:
            env: The environment's name, which is needed where there are several. Where it has a winner of its own,
                the policy is that one's.
            which: "best", of the winner's agents whose tables are kept; or for a table, "optimal".
            group: For that group's winner: its values, as {"algorithm": "sarsa"}, or just "sarsa".

        Returns:
            A `Policy`.

        Example:
            >>> results.policy()(0) in range(4)
            True
        """
        if "audit_failure" in self.summary:
            raise ResultsError(why_incomplete(self.folder, self.summary))
        if not any(declared.has_one_policy for declared in self.declared.environments.values()):
            raise ResultsError(
                "a game has no one policy. winner/policy.csv has each player's, in the winner's first game."
            )
        described = self._contest(self.environment(env), group)
        name = self.environment(env or described.get("name") or described.get("group", {}).get("env"))
        if name is None:
            raise ResultsError(f"give env: {', '.join(self.environments)}.")
        if which not in ("best", "optimal"):
            raise ResultsError(f"which is {which!r}, but must be best or optimal.")
        if which == "best" and not described.get("best"):
            whose = "the sweep" if described is self.summary else f"group {env if group is None else group!r}"
            raise ResultsError(f"{whose} in {self.folder} has no winner, or is not complete.")
        try:
            if which == "optimal":
                return self._optimal_policy(name)
            return self._best_policy(name, described["best"])
        except ResultsError:
            raise
        except (OSError, *DAMAGE) as error:
            raise ResultsError(f"the policy cannot be read ({error}). Run the sweep again to restore it.") from error

    def _optimal_policy(self, env: str) -> Policy:
        declared = self.declared.environments[env]
        if not declared.has_optimum:
            raise ResultsError(f"{in_sentences(env)} is a {declared.noun}, whose optimal policy is not known.")
        for caveat in self.summary["warnings"]:
            if caveat["code"] == "deadline_matters" and caveat["message"].startswith(f"on {in_sentences(env)} the"):
                warnings.warn(caveat["message"], stacklevel=3)
        return optimal_policy(environment_file(self.folder, self.summary, self.environments.index(env)))

    def _best_policy(self, env: str, best: Mapping[str, Any]) -> Policy:
        index = self.environments.index(env)
        folder = Folder(self.folder)
        if saved := scores_in(best, env).get("policy"):
            return Policy.read(self.source(folder.best_policy(saved["folder"])))
        if self.declared.environments[env].policy != "actions":
            raise ResultsError(
                f"no policy was saved for {env}, since it could not take raw observations. The sweep's warning "
                "policy_not_saved says why."
            )
        q = WinnerTables.read(self.source(folder.winner_tables(index))).q
        scores = self.scores(best["phase"], metric="greedy_return", env=env, settings=[best["setting"]])
        return best_of_older_folder(folder.environment(index), q, scores.to_numpy()[0])


def load(folder: str | Path, *, tracking_uri: str | None = None) -> Results:
    """Open a sweep's results. No code in the folder is run.

    Args:
        folder: A results folder. Or an object store's address or an MLflow run's id, whose folder is then downloaded.
        tracking_uri: Where that run is. By default MLFLOW_TRACKING_URI, else the default store.

    Returns:
        The `Results`.

    Example:
        >>> load(results.folder).best == results.best
        True
    """
    if re.fullmatch("[0-9a-f]{32}", str(folder)) and not Path(folder).exists():
        folder = fetch_run(str(folder), tracking_uri, cache_folder() / "runs")
    elif is_address(folder):
        folder = fetch_folder(str(folder))
    folder = Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 (Path's own raises on ~draft)
    try:
        summary = Folder(folder).read_summary()
        version = summary["format_version"]
    except OSError as error:
        raise ResultsError(f"{folder} is not a results folder: summary.json: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise ResultsError(f"{folder} has a damaged summary.json. Run the sweep again to restore it.") from error
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise ResultsError(
            f"{folder} has format_version {version}, but this qsweep reads up to {FORMAT_VERSION}. Upgrade qsweep."
        )
    return Results(folder, summary)

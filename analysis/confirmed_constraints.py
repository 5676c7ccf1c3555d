"""Which constraints the finalists broke on the confirmation seeds. `settings` has only the search's means."""

import pandas as pd

from analysis.statistics.constraints import Constraints, violation_of


def broken_in_confirmation(constraints: Constraints, confirming: pd.DataFrame) -> pd.DataFrame:
    """Return a row, with `env`, `setting` and `metric`, for each constraint that the mean of these agents breaks."""
    measured = confirming.astype(dict.fromkeys(constraints, float))
    means = measured.groupby(["env", "setting"], observed=True)[list(constraints)].mean()
    rows = []
    for metric, limits in constraints.items():
        breaking = means.index[violation_of(limits, means[metric].to_numpy()) > 0]
        rows += [(env, setting, metric) for env, setting in breaking]
    return pd.DataFrame(rows, columns=["env", "setting", "metric"])

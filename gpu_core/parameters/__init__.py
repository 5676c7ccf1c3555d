"""Every hyperparameter, declared once. Validation, packing, result columns and the manual's table come from here.

| Module | Job |
|---|---|
| `declaration` | what is known of one parameter, and which settings use it |
| `shared` | the parameters that belong to no one learner |
| `catalogue` | all the parameters of a sweep, with its learners' own and its players' overrides |
| `columns` | some settings, as a column for each parameter |
| `completing` | from the values that were given to checked columns |
| `combinations` | the values that are refused together |
| `unused` | refusing a parameter that would do nothing |
"""

from gpu_core.learners.schedules import SCHEDULED
from gpu_core.parameters.catalogue import ENVIRONMENT_PREFIX, PARAMETERS, Declarations
from gpu_core.parameters.columns import Columns, select, variant_groups
from gpu_core.parameters.completing import complete, of_player
from gpu_core.parameters.declaration import Declaration, among, count_settings
from gpu_core.parameters.shared import BINS, TIMED
from gpu_core.parameters.unused import refuse_overridden, refuse_unused

__all__ = [
    "BINS",
    "ENVIRONMENT_PREFIX",
    "PARAMETERS",
    "SCHEDULED",
    "TIMED",
    "Columns",
    "Declaration",
    "Declarations",
    "among",
    "complete",
    "count_settings",
    "of_player",
    "refuse_overridden",
    "refuse_unused",
    "select",
    "variant_groups",
]

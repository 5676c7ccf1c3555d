"""Going on with a sweep whose compiled simulator has run out of room for an integer or a list."""

from dataclasses import replace

from gpu_core import InputError
from gpu_core.engine import with_more_room
from sweeps.spec.plan import Plan


def plan_with_more_room(plan: Plan, error: InputError) -> Plan | None:
    """Return the plan with each environment that could meet this error compiled again, or None if none has to be.

    The protocols stay as they are, so the packs that have finished are kept.
    """
    environments = []
    has_grown = False
    for environment in plan.environments:
        larger = with_more_room(environment.loaded, error)
        if larger is None:
            environments.append(environment)
        else:
            environments.append(replace(environment, loaded=larger))
            has_grown = True
    return replace(plan, environments=environments) if has_grown else None

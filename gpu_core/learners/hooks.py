"""The names by which qsweep finds a learner's methods and options, and the mistakes that would leave one unused."""

import difflib
import inspect

from gpu_core.errors import InputError
from gpu_core.learners.base import Learner

METHODS = ("update", "act", "end_episode", "action_values", "policy_values")
OPTIONS = ("on_policy", "q_tables", "counts_visits", "refuses")
LIKENESS = 0.8  # of a misspelling to the name that was meant, as difflib measures it

Names = tuple[str, ...]


def overrides(learner: type[Learner], method: str) -> bool:
    return getattr(learner, method) is not getattr(Learner, method)


def check_spelling(learner: type, parent: type, name: str, reads: set[str], methods: Names, options: Names) -> None:
    """Refuse an attribute that nothing uses, and that looks like one of the hooks of qsweep's class `parent`."""
    for base, attribute in _unused_attributes(learner, parent, reads):
        hooks = methods if inspect.isfunction(vars(base)[attribute]) else options
        if meant := _hook_like(base, attribute, hooks):
            raise InputError(f"algorithm {name} defines {attribute}, which nothing uses. Did you mean {meant}?")


def check_hooks(learner: type[Learner], name: str, reads: set[str]) -> None:
    """Refuse a class that would be trained or scored otherwise than its author meant.

    `reads` are the names of the attributes that its code reads.
    """
    check_spelling(learner, Learner, name, reads, METHODS, OPTIONS)
    unused = _unused_attributes(learner, Learner, reads)

    # A fixed rule needs no update. But a method that nothing calls may be one under another name.
    has_unused_method = any(inspect.isfunction(vars(base)[attribute]) for base, attribute in unused)
    is_fixed_rule = overrides(learner, "act") and not has_unused_method
    if not inspect.isfunction(learner.update) or not (overrides(learner, "update") or is_fixed_rule):
        raise InputError(
            f"algorithm {name} needs a method update(self, state, action, reward, next_state, terminated)."
        )
    if overrides(learner, "action_values") and not overrides(learner, "policy_values"):
        if learner.q_tables == 1:
            what = "q alone"
            plain_q = "self.q[state]"
        else:
            what = "the sum of its Q-tables"
            plain_q = "super().policy_values(state)"
        raise InputError(
            f"algorithm {name} overrides action_values, which may hold an exploration bonus, so it must say which "
            "values are scored. Define policy_values(self, state). To score the values that it acts on, write "
            f"`return self.action_values(state)` there. To score {what}, write `return {plain_q}`."
        )


def _unused_attributes(learner: type, parent: type, reads: set[str]) -> list[tuple[type, str]]:
    """Return the public attributes that neither qsweep nor the class's code reads, each with the class that has it."""
    unused = []
    for base in learner.__mro__:
        for attribute in vars(base):
            is_used = attribute in reads or hasattr(parent, attribute)
            if not is_used and not attribute.startswith("_"):
                unused.append((base, attribute))
    return unused


def _hook_like(owner: type, attribute: str, hooks: Names) -> str | None:
    """Find the name that this attribute seems to be a misspelling of, among those that its class does not define."""
    missing = [hook for hook in hooks if hook not in vars(owner)]
    words = set(attribute.lower().split("_"))
    reworded = [hook for hook in missing if "_" in hook and words.issuperset(hook.split("_"))]  # as on_episode_end
    found = reworded or difflib.get_close_matches(attribute.lower(), missing, 1, LIKENESS)
    return found[0] if found else None

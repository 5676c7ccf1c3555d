"""Recognising a PettingZoo environment, parallel or AEC, without importing that library."""

from gpu_core.environments.adapter import attribute_of, layers_of
from gpu_core.errors import InputError


def refuse_petting_zoo(env: object) -> None:
    """Refuse one, since it has `reset` and `step`, and would otherwise fail obscurely as a simulator of one agent."""
    if _is_petting_zoo(env):
        raise InputError(
            f"env {type(layers_of(env)[-1]).__name__} is a PettingZoo environment, with an action for each of several "
            "agents, and qsweep steps only environments with one. To train several players, list the game's outcomes "
            "in a function, and give that to gpu_core.game_from_function."
        )


def _is_petting_zoo(env: object) -> bool:
    """Return whether it is of one of PettingZoo's classes, or has agents with a space each as they do."""
    space = attribute_of(env, "action_space")
    if space is not None and not callable(space):
        return False  # one agent's space, as in a wrapper that plays the other agents itself
    if any(str(kind.__module__).partition(".")[0] == "pettingzoo" for kind in type(env).__mro__):
        return True
    has_agents = any(attribute_of(env, name) is not None for name in ("possible_agents", "agents"))
    has_their_spaces = callable(space) or attribute_of(env, "action_spaces") is not None
    return has_agents and has_their_spaces

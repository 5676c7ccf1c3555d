"""A short look at a simulator's real class: whether anything may outlive `reset`, and whether a seed restarts it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.simulators.copies.ownership import own_layers
from gpu_core.environments.simulators.lasting.attributes import Route, digests_of
from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.lasting.scored_state import Lasting
from gpu_core.environments.simulators.simulator import Simulator

LONGEST_EPISODE = 100
# The copy is looked at after each of these, which all end with one plan. Their lengths leave no short cycle unseen.
PLANS = ([2, 0], [0], [1, 0])
PLAY = ("play", None)  # stands in place of an attribute, for what the agent was told

_suspected: WeakKeyDictionary[Simulator, bool] = WeakKeyDictionary()


def _changing(simulator: Simulator) -> set[Route] | None:
    """Return what is read in play and differs after equal episodes, or None if the class fails."""
    player = PythonPlayer(simulator)
    horizon = min(simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE)
    looks = []
    with player.running():
        player.restart()
        for plans in PLANS:
            rows = player.trace(plans, horizon)
            if player.has_failed:
                return None
            look = digests_of(simulator.prototype, player.stepper.env)
            look[PLAY] = rows[-1].tobytes()
            looks.append(look)
    changing = set()
    for route in set().union(*looks):
        name = route[-1]
        differs = len({look.get(route) for look in looks}) > 1
        if differs and (name is None or name in simulator.prototype.uses.read):
            changing.add(route)
    return changing


def _is_gymnasiums(simulator: Simulator) -> bool:
    """Say whether the class and its wrappers are all Gymnasium's, which have no curricula and no recorded episodes."""
    if simulator.prototype.package or simulator.prototype.uses.functions:
        return False
    with simulator.prototype.running():
        return not own_layers(simulator.prototype.fresh(0))


def _is_suspect(simulator: Simulator) -> bool:
    if _is_gymnasiums(simulator):
        return False
    # The source shows what a short look cannot, such as a level that random play never passes.
    if simulator.prototype.uses.kept:
        return True
    changing = _changing(simulator)
    return changing is None or bool(changing)


def what_may_last(simulator: Simulator) -> Lasting:
    """Say what may outlive `reset`. It is only a reason for a closer look, since a counter may change nothing."""
    if simulator.code:
        return simulator.code_keeps
    if simulator not in _suspected:
        _suspected[simulator] = _is_suspect(simulator)
    return Lasting(anything=_suspected[simulator], from_steps=_suspected[simulator])


def _can_go_unseeded(simulator: Simulator) -> bool:
    with simulator.prototype.running():
        env = Adapter(simulator.prototype.fresh(0))
        try:
            env.reset(1)
            env.reset()
        except (Exception, SystemExit):  # the user's code may fail in any way at all
            return False
    return True


def seed_restarts(simulator: Simulator) -> bool:
    """Say whether a seed does more than seed generators, as in `if seed is not None: self.day = 0`."""
    uses = simulator.prototype.uses
    if not uses.seed_branches or not _can_go_unseeded(simulator):
        return False
    if uses.restarted_by_seed():
        return True
    seeded = _changing(simulator)
    unseeded = _changing(replace(simulator, seeds_once=True))
    if seeded is None:
        return False
    if unseeded is None:  # it fails only without seeds, and so has come to episodes that seeds had kept it from
        return True
    return bool(unseeded - seeded)

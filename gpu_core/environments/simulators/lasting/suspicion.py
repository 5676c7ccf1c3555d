"""A short look at a simulator's real class: whether anything may outlive `reset`, and whether a seed restarts it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.simulators.copies.reach import own_layers
from gpu_core.environments.simulators.lasting.attributes import Path, digests_of
from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.lasting.scored_state import Lasting
from gpu_core.environments.simulators.simulator import Simulator

LONGEST_EPISODE = 100
# The copy is looked at after each of these, which all end with one plan. Their lengths leave no short cycle unseen.
PLANS = ([2, 0], [0], [1, 0])
PLAY = ("play", None)

_suspected: WeakKeyDictionary[Simulator, bool] = WeakKeyDictionary()


def _changing(simulator: Simulator) -> set[Path] | None:
    """Returns what is read in play and differs after equal episodes, or None if the class fails."""
    player = PythonPlayer(simulator)
    looks = []
    with player.running():
        player.restart()
        for plans in PLANS:
            rows = player.trace(plans, min(simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE))
            if player.has_failed:
                return None
            looks.append(digests_of(simulator.prototype, player.stepper.env.env) | {PLAY: rows[-1].tobytes()})
    paths = {path for look in looks for path in look}
    changing = {path for path in paths if len({look.get(path) for look in looks}) > 1}
    return {path for path in changing if path[-1] is None or path[-1] in simulator.prototype.uses.read}


def _is_gymnasiums(simulator: Simulator) -> bool:
    """Its own classes and wrappers have no curricula and no recorded episodes."""
    if simulator.prototype.package or simulator.prototype.uses.functions:
        return False
    with simulator.prototype.running():
        return not own_layers(simulator.prototype.fresh(0))


def _is_suspect(simulator: Simulator) -> bool:
    if _is_gymnasiums(simulator):
        return False
    # The source shows what a short look cannot, such as a level that random play never passes.
    return bool(simulator.prototype.uses.kept) or _changing(simulator) != set()


def what_may_last(simulator: Simulator) -> Lasting:
    """This is only a reason for a closer look: a counter that is read may change nothing."""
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
    """Whether a seed does more than seed generators, as in `if seed is not None: self.day = 0`."""
    uses = simulator.prototype.uses
    if not uses.seed_branches or not _can_go_unseeded(simulator):
        return False
    if uses.restarted_by_seed():
        return True
    seeded = _changing(simulator)
    unseeded = _changing(replace(simulator, seeds_once=True))
    # If it fails only without seeds, it has then come to episodes that seeds had kept it from.
    return seeded is not None and (unseeded is None or bool(unseeded - seeded))

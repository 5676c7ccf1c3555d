"""A simulator's class, compiled and checked, with as much room for its integers and lists as it has needed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar
from weakref import WeakKeyDictionary

from gpu_core.compiler.frontend.objects.methods import Declined
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.environments.simulators.checking.first_check import Check, record_of
from gpu_core.environments.simulators.compiling import Compiler
from gpu_core.environments.simulators.identity.digest import digest_of
from gpu_core.environments.simulators.lasting.in_instructions import lasting_in
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.errors import InputError, retrying

Result = TypeVar("Result")

# For each simulator that has run out of room: what it has become, by the room that it asked for.
_larger: WeakKeyDictionary[Simulator, dict[Room, Simulator]] = WeakKeyDictionary()


def compiled(simulator: Simulator, room: Room) -> Simulator:
    """Compile the class, and check the code against it. Raise Declined if either fails.

    The code has this room, or more if the check needs it.
    """
    while True:
        with simulator.prototype.running():
            compiler = Compiler(simulator, simulator.prototype.fresh(0), room)
            try:
                code = _translated(compiler)
                code_keeps = lasting_in(code, list(compiler.methods.slots.values()), compiler.statistics_state())
                with_code = replace(simulator, code=code, code_keeps=code_keeps)
                digest = simulator.digest or digest_of(with_code, code.digest)
            except RecursionError:
                raise Declined(f"{type(compiler.env).__name__} holds itself, or something very deep.") from None
            record = record_of(compiler)
            try:
                Check(simulator, record).run(f"{digest} {room}")
                return replace(with_code, digest=digest, check=record)
            except Declined as declined:
                wanted = code.room_for(str(declined))
                if wanted is None:
                    raise
        room = wanted


def _translated(compiler: Compiler) -> SimulatorCode:
    """Return the compiler's code, or raise Declined with every line that stands in the way, one to a line."""
    try:
        return compiler.compile()
    except Declined as first:
        reasons = [str(first)]
    simulator = compiler.simulator
    # Going on past a refusal means guessing at values. If that fails, the class can still be stepped.
    with suppress(Exception):
        reasons = Compiler(simulator, simulator.prototype.fresh(0), compiler.room).refusals() or reasons
    if len(reasons) == 1:
        raise Declined(reasons[0])
    raise Declined("\n".join([f"{len(reasons)} things stand in the way.", *reasons]))


def with_more_room(simulator: Simulator, error: InputError) -> Simulator | None:
    """Return the simulator compiled again so that it would not meet this error, or None if room is not the cause."""
    if simulator.code is None or simulator.check is None:
        return None
    room = simulator.code.room_for(str(error))
    if room is None:
        return None
    made = _larger.setdefault(simulator, {})
    if room not in made:
        try:
            made[room] = compiled(simulator, room)
        except Declined as declined:
            raise InputError(
                f"{error} It cannot be compiled with more room: {declined} Give env.compile: false to step it."
            ) from None
    return made[room]


def with_enough_room(simulator: Simulator, work: Callable[[Simulator], Result]) -> Result:
    """Do some work with a simulator, and do it again from the start whenever it needs more room."""
    return retrying(simulator, work, with_more_room)

"""Letting simulators whose code differs only in its numbers train in one kernel, as a study's conditions often can."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import replace

from gpu_core.agents.view import input_array
from gpu_core.compiler.emit.cuda import TYPES
from gpu_core.compiler.ir.operands import FLOATS, INTEGERS
from gpu_core.compiler.ir.passes.lifting import Form, form_of, gather_differences, lifted
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import NUMBERS, SharedCode, SimulatorCode


def _all_but_numbers(simulator: Simulator, code: SimulatorCode, form: Form) -> Hashable:
    """Return what those that share a kernel have in common. With other spaces, an agent would need another anyway."""
    statistics = code.statistics and code.statistics.first
    spaces = simulator.observations.dimensions, simulator.actions, simulator.has_masks
    return form.outline, tuple(code.sites), code.has_loops, statistics, repr(spaces)


def _sharing_one(family: dict[Simulator, Form]) -> dict[Simulator, Simulator]:
    """Return what takes the place of each. The shared code is the first one's."""
    code = next(iter(family)).code
    assert code
    gathered = gather_differences(list(family.values()))
    arrays = {}
    for kind in (*INTEGERS, *FLOATS):
        in_cuda = f"((const {TYPES[kind]}*)job.{NUMBERS})"
        arrays[kind] = input_array((NUMBERS,), NUMBERS, kind, in_cuda).buffer
    start, reset, step = lifted(code.functions, gathered, arrays)
    shared = replace(code, start=start, reset=reset, step=step)
    digest = hashlib.sha256(" ".join(simulator.code_digest for simulator in family).encode()).hexdigest()
    sharing = {}
    for simulator, numbers in zip(family, gathered.arrays, strict=True):
        assert simulator.code
        sharing[simulator] = replace(simulator, shared=SharedCode(shared, digest, numbers, simulator.code))
    return sharing


def sharing_kernels(simulators: Sequence[Simulator]) -> dict[Simulator, Simulator]:
    """Return what takes the place of each compiled simulator that can share a kernel with another of these."""
    families: dict[Hashable, dict[Simulator, Form]] = {}
    for simulator in simulators:
        if code := simulator.code:
            form = form_of(code.functions, code.outer_buffers())
            families.setdefault(_all_but_numbers(simulator, code, form), {})[simulator] = form
    sharing: dict[Simulator, Simulator] = {}
    for family in families.values():
        if len(family) > 1:
            sharing |= _sharing_one(family)
    return sharing

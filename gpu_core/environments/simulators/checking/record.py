"""What a compiled simulator keeps of its translation, so that its class can be run beside its code again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from gpu_core.compiler.frontend.objects.functions.draws import Stream
from gpu_core.compiler.frontend.objects.methods import Methods
from gpu_core.environments.simulators.checking.reached_lines import LineWatch
from gpu_core.environments.simulators.simulator_code import SimulatorCode


@dataclass(eq=False)
class CheckRecord:
    """The check before training works from this, and the audit goes on from it.

    Attributes:
        name: What the environment called itself when it was compiled, whatever `env.name` has made of that since.
        methods: The translated object, its draws, and the slot in which compiled code keeps each of its attributes.
        streams: What stands in compiled code for each of the object's generators.
        lines: The compiled lines that the check did not run. They are of the class's own file, or of its nearest
            base class's if it adds no code.
        compile_with_shared_draws: What translates the class again, into code that asks Python for each draw.
    """

    name: str
    methods: Methods
    streams: list[Stream]
    lines: LineWatch
    compile_with_shared_draws: Callable[[], SimulatorCode]

    @cached_property
    def code(self) -> SimulatorCode:
        """The code that runs beside the class. Ask for it while the simulator's prototype runs."""
        return self.compile_with_shared_draws()

"""Making the agent that `train_in_python` steps."""

from collections.abc import Callable

from gpu_core.agents.task import Task
from gpu_core.backends.python.agent import AgentInPython, TableAgentInPython
from gpu_core.environments.tables.layout import Layout, layout_of


class NumberedTask(Task):
    """A task in whose tables row i is state i. Whether a rule needs that is known only by compiling it."""

    @property
    def layout(self) -> Layout:
        return layout_of(self.env, keeps_numbers=True)


def agent_to_train(task: Task, note_overflow: Callable[[], None]) -> AgentInPython:
    if task.is_simulator:
        from gpu_core.backends.python.simulators import SimulatorAgentInPython  # which a table never needs

        return SimulatorAgentInPython(task, note_overflow=note_overflow)
    numbered = NumberedTask(task.env, task.protocol, task.columns, task.streams)
    return TableAgentInPython(numbered, note_overflow=note_overflow)

"""Writing small functions of the IR by hand, with no front end."""

from gpu_core.compiler.ir import INT, ZERO, Block, Function, Instruction, Op, Variable, constant


def index(value):
    return constant(value, INT)


class Writer:
    """Adds instructions to the last of a function's blocks."""

    def __init__(self, *parameters, name="example"):
        self.function = Function(name, list(parameters), [Block("entry")])
        self.source = None  # of the instructions that are added from now on
        self.variables = 0

    @property
    def block(self):
        return self.function.blocks[-1]

    def add(self, operation, result, *operands, buffer=None):
        self.block.instructions.append(Instruction(operation, result, operands, buffer, self.source))
        return result

    def emit(self, operation, kind, *operands, buffer=None):
        self.variables += 1
        return self.add(operation, Variable(f"v{self.variables}", kind), *operands, buffer=buffer)

    def load(self, buffer, column=ZERO, row=ZERO):
        return self.emit(Op.LOAD, buffer.type, row, column, buffer=buffer)

    def store(self, buffer, value, column=ZERO, row=ZERO):
        self.add(Op.STORE, None, row, column, value, buffer=buffer)

    def go(self, *targets, condition=None):
        self.block.targets = targets
        self.block.condition = condition

    def begin(self, label):
        self.function.blocks.append(Block(label))

"""From LLVM's IR to machine code for this processor, through llvmlite, which Numba compiles with too."""

import threading
from functools import cache

from llvmlite import binding as llvm

from gpu_core.compiler.emit.cache import cached_file
from gpu_core.compiler.ir import large_constants

# LLVM's levels of optimisation
UNOPTIMISED = 0
OPTIMISED = 3

_lock = threading.Lock()


def _machine(level: int) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), features, opt=level, jit=True)


def _compile(source: str, level: int) -> bytes:
    machine = _machine(level)
    module = llvm.parse_assembly(source)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=level))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


@cache
def _engine(source: str, level: int) -> llvm.ExecutionEngine:
    """Load the source's machine code. The engine is kept for good, since the code lives only as long as it does."""
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    key = repr((source, level, processor, llvm.llvm_version_info))
    code = cached_file(key, ".o", lambda: _compile(source, level)).read_bytes()
    for name, data in large_constants.named_in(source).items():
        provide(name, data.ctypes.data)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(level))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def provide(name: str, address: int) -> None:
    """Name a function or an array, so that code which is loaded later may use it."""
    llvm.add_symbol(name, address)


@cache  # so that a pack which is training does not wait for the lock while another compiles
def function_address(source: str, name: str, level: int = OPTIMISED) -> int:
    """Return the address of a function of the source, which is compiled unless the cache has it."""
    with _lock:
        return int(_engine(source, level).get_function_address(name))

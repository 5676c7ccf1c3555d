"""From LLVM's IR to machine code for this processor, through llvmlite, which Numba compiles with too."""

import threading
from functools import cache
from typing import Any

from llvmlite import binding as llvm

from gpu_core.compiler.emit.cache import cached_file

_lock = threading.Lock()


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), features, opt=3, jit=True
    )


def _compile(source: str) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


@cache
def _engine(source: str) -> Any:
    """It is kept, since its code lives as long as it does."""
    key = repr((source, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), llvm.llvm_version_info))
    code = cached_file(key, ".o", lambda: _compile(source)).read_bytes()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def provide(name: str, address: int) -> None:
    """A function that code which is loaded later may call."""
    llvm.add_symbol(name, address)


def function_address(source: str, name: str) -> int:
    with _lock:
        return int(_engine(source).get_function_address(name))

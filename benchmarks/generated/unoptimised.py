"""Machine code that is quick to make. LLVM's optimiser would take most of the time of a class that runs so briefly."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from llvmlite import binding as llvm

from gpu_core.compiler.emit import native


@contextmanager
def unoptimised_machine_code() -> Iterator[None]:
    """Within, `Native` skips the optimiser and the cache on disk. Its code is freed at the end."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    with ExitStack() as engines:

        def function_address(source: str, name: str, level: int) -> int:
            target = llvm.Target.from_triple(llvm.get_process_triple())
            features = llvm.get_host_cpu_features().flatten()
            machine = target.create_target_machine(llvm.get_host_cpu_name(), features, opt=0, jit=True)
            module = llvm.parse_assembly(source)
            module.verify()
            engine = engines.enter_context(llvm.create_mcjit_compiler(module, machine))
            engine.finalize_object()
            return int(engine.get_function_address(name))

        with mock.patch.object(native, "function_address", function_address):
            yield

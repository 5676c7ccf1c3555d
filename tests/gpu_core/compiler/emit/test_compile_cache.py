"""Damaged files in the caches of compiled code."""

import importlib.util
import sys
from pathlib import Path

import pytest

from gpu_core.compiler.emit import cache, machine_code

pytestmark = pytest.mark.quick

DAMAGES = {
    "empty": lambda content: b"",
    "cut in half": lambda content: content[: len(content) // 2],
    "one byte short": lambda content: content[:-1],
    "ending in zeros": lambda content: content[:64].ljust(len(content), b"\0"),
}
each_damage = pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
KERNELS = """from numba import types
from gpu_core.backends.cpu.compiler import callback, kernel

@kernel
def doubled(x):
    return 2 * x

def tripled(x):
    return 3 * x

tripled = callback(tripled, types.int64(types.int64))
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_cache_folder", lambda: tmp_path)


def test_a_file_is_made_once_and_again_after_one_byte_of_it_changes():
    made = []

    def make():
        made.append(b"machine code")
        return made[-1]

    cache.cached_file("key", ".cubin", make)
    path = cache.cached_file("key", ".cubin", make)
    assert len(made) == 1
    path.write_bytes(b"machine mode")
    assert cache.cached_file("key", ".cubin", make).read_bytes() == b"machine code"


@each_damage
def test_damaged_machine_code_is_compiled_again(damage, tmp_path):
    # A source of its own for each test, since a process keeps the code that it has loaded.
    source = f"define i32 @seven() {{ ret i32 7 }} ; {tmp_path}"
    machine_code.function_address(source, "seven")
    (path,) = tmp_path.glob("*.o")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert machine_code._engine.__wrapped__(source, machine_code.OPTIMISED).get_function_address("seven")  # noqa: SLF001
    assert path.read_bytes() == whole


def import_kernels(monkeypatch):
    spec = importlib.util.spec_from_file_location("kernels", Path("kernels.py").resolve())
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "kernels", module)
    spec.loader.exec_module(module)
    assert (module.doubled(4), module.tripled.ctypes(4)) == (8, 12)
    return module


@each_damage
@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_damaged_file_of_numbas_is_compiled_again_and_then_used(suffix, damage, monkeypatch):
    Path("kernels.py").write_text(KERNELS)
    paths = list(Path(import_kernels(monkeypatch).doubled.stats.cache_path).glob(f"*{suffix}"))
    assert len(paths) == 2
    for path in paths:
        path.write_bytes(damage(path.read_bytes()))
    assert not import_kernels(monkeypatch).doubled.stats.cache_hits
    module = import_kernels(monkeypatch)
    assert module.doubled.stats.cache_hits and module.tripled.cache_hits

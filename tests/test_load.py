"""`opc.load` and `opc.compile`, with NumPy. tests/frameworks/ has the other frameworks."""

import contextlib
import copy
import inspect
import os
import pickle
import pty
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import opc
import pytest
from packages import python

SCALE = """// Scale multiplies.
op Scale[T float32 | int32](x T[...], by T[] = nil) (y T[...]) {{
    attr plus int32 = 0
    if by != nil {{ y = x * by }} else {{ y = x * {} + T(plus) }}
}}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CXXFLAGS", "-O0 -Wall -Wextra -Werror")
    monkeypatch.setenv("OPC_ISA", "baseline")


@pytest.fixture
def compiler(monkeypatch, tmp_path):
    """A script in front of the compiler, and so a cache that starts empty. It logs its runs, and reads `before`."""
    script = tmp_path / "logging-c++"
    script.write_text(
        f"""#!/bin/sh
case "$*" in *--version*) ;; *) echo "$*" >> {tmp_path}/log; . {tmp_path}/before ;; esac
exec {os.environ.get("CXX", "c++")} "$@"
"""
    )
    script.chmod(0o755)
    Path("before").touch()
    monkeypatch.setenv("CXX", str(script))

    def runs():
        """Those since the last time."""
        lines = Path("log").read_text().splitlines() if Path("log").exists() else []
        Path("log").unlink(missing_ok=True)
        return lines

    return runs


def kernels_among(runs):
    return sum("/loaded_launch.cc" in run for run in runs)


def test_loading_only_checks_and_imports_no_framework(monkeypatch):
    monkeypatch.setenv("CXX", "/no/such/compiler")
    program = f"""
import sys, opc
print(opc.compile({SCALE.format(2)!r}), *{{"numpy", "torch", "jax", "tensorflow"}} & set(sys.modules))"""
    assert python(program, ".") == "<opc module ops with scale>"


def test_a_function_describes_itself():
    scale = opc.compile(SCALE.format(2)).scale
    assert scale.__name__ == "scale"
    assert scale.__doc__.startswith("Scale multiplies.")
    assert {name: each.default for name, each in inspect.signature(scale).parameters.items()} == {
        "x": inspect.Parameter.empty,
        "by": None,
        "plus": 0,
        "_keywords": inspect.Parameter.empty,
    }


def test_faults_of_the_source_and_of_the_arguments():
    with pytest.raises(opc.CompileError, match=r"error\[undefined-name\]") as caught:
        opc.compile("op F(x float32[]) (y float32[]) { y = z }")
    assert caught.value.diagnostics[0].column == 39
    with pytest.warns(SyntaxWarning, match="unused-input"):
        opc.compile("op F(x float32[]) (y float32[]) { y = 1 }")
    with pytest.raises(OSError, match="missing.op"):
        opc.load("missing.op")
    with pytest.raises(TypeError, match="opc.load takes a path"):
        opc.compile(Path("nn.op"))
    with pytest.raises(ValueError, match="must be one of numpy, torch, jax, tensorflow"):
        opc.compile("", framework="pytorch")


def test_a_call_compiles_one_kernel_and_the_next_process_none(compiler):
    Path("two.op").write_text(SCALE.format(3) + "\nop Other(x float32[]) (y float32[]) { y = exp(x) }")
    scale = opc.load("two.op").scale
    assert compiler() == []
    with ThreadPoolExecutor(4) as pool:
        assert [y.tolist() for y in pool.map(scale, np.float32([[1], [2], [3], [4]]))] == [[3], [6], [9], [12]]
    assert kernels_among(compiler()) == 1
    out = np.zeros(2, np.float32)
    assert scale(np.float32([1, 2]), plus=1, out=out) is out
    assert out.tolist() == [4, 7]
    with pytest.raises(TypeError, match="Scale: x has type float64"):
        scale(np.ones(2))
    assert python("import opc, numpy; print(opc.load('two.op').scale(numpy.float32(2)))", ".") == "6.0"
    assert compiler() == []
    assert scale(np.int32([1, 2]), 5).tolist() == [5, 10]
    assert kernels_among(compiler()) == 1


def test_a_module_keeps_its_sources():
    Path("lib").mkdir()
    Path("lib/factor.op").write_text("const K = 4")
    Path("lib/top.op").write_bytes(f'\ufeffimport "factor.op"\r\n{SCALE.format("factor.K")}'.encode())
    old = opc.load("lib/top.op")
    Path("lib/factor.op").write_text("const K = 5")
    new = opc.load(Path("lib/top.op"))
    shutil.rmtree("lib")
    assert [each.scale(np.int32(1)) for each in (new, old, new)] == [5, 4, 5]
    model = {"ops": old, "function": new.scale}
    assert copy.deepcopy(model) == model
    Path("model").write_bytes(pickle.dumps(model))
    program = """
import pickle, numpy
model = pickle.load(open("model", "rb"))
print(model["ops"].scale(numpy.int32(1)), model["function"](numpy.int32(1)))"""
    assert python(program, ".") == "4 5"


def test_a_failed_compilation_is_raised_and_tried_again(compiler, monkeypatch):
    scale = opc.compile(SCALE.format(6)).scale
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "/no/such/compiler")
        with pytest.raises(OSError, match="cannot find the compiler"):
            scale(np.int32(1))
    Path("before").write_text('case "$*" in *loaded*.cc*) echo "no room" >&2; exit 1 ;; esac')  # only the kernel
    with pytest.raises(OSError, match="no room"):
        scale(np.int32(1))
    Path("before").write_text("")
    assert scale(np.int32(1)) == 6
    with pytest.raises(TypeError, match="Scale: x has type float64"):
        scale(np.ones(2))


def test_ctrl_c_during_a_compilation(compiler):
    scale = opc.compile(SCALE.format(9)).scale
    Path("before").write_text(f'case "$*" in *loaded_launch.cc*) kill -INT {os.getpid()} ;; esac')
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts without it
    try:
        with pytest.raises(KeyboardInterrupt):
            scale(np.int32(1))
    finally:
        signal.signal(signal.SIGINT, usual)
    Path("before").write_text("")
    assert scale(np.int32(1)) == 9


def test_what_cannot_be_called(monkeypatch):
    with open(os.devnull, "w") as closed:  # as a daemon leaves it
        monkeypatch.setattr(sys, "stderr", closed)
    ops = opc.compile("op ByHand(x float32[]) (y float32[])\nop Lookup(table resource[]) (y int32[])")
    with pytest.raises(opc.CompileError, match=r"error\[no-body\]: ByHand has no body"):
        ops.by_hand(1)
    with pytest.raises(opc.CompileError, match="NumPy cannot express Lookup"):
        ops.lookup(1)


FORKS = """
import os, threading, time, numpy as np, opc
ops = opc.compile('''op Up(x float32[...]) (y float32[...]) { y = x + 7 }
op Down(x float32[...]) (y float32[...]) { y = x - 7 }''')
x = np.zeros(1 << 22, np.float32)
threads = lambda: len(os.listdir("/proc/self/task"))
assert ops.up(x)[-1] == 7
pooled = threads()
open("before", "w").write("touch started")
other = threading.Thread(target=ops.down, args=[x])
other.start()
while not os.path.exists("started"):
    time.sleep(0.01)
if os.fork() == 0:  # in the middle of that thread's compilation
    os._exit(int(ops.down(x)[-1] != -7 or ops.up(x)[-1] != 7))
assert os.wait()[1] == 0
other.join()
assert ops.down(x)[-1] == -7
while threads() > pooled:  # the other thread may linger, but a second pool would stay
    time.sleep(0.01)
"""


def test_a_fork_during_a_compilation_and_one_pool_of_threads(compiler):
    subprocess.run([sys.executable, "-c", FORKS], check=True, timeout=300)


def test_the_path_of_the_cache_need_not_be_utf8(tmp_path):
    (cache := tmp_path / os.fsdecode(b"caf\xe9")).symlink_to(os.environ["XDG_CACHE_HOME"])
    program = f"""import opc, numpy, sys
print(opc.compile({SCALE.format(2)!r}).scale(numpy.int32(4)), ascii(*sys._opc_loaded_binaries))"""
    assert re.match(r"8 .*caf\\udce9", python(program, ".", env={"XDG_CACHE_HOME": str(cache)}))


def test_a_terminal_shows_progress_and_no_cache_is_needed(compiler):
    Path("before").write_text("while [ ! -e seen ]; do sleep 0.05; done")
    ours, theirs = pty.openpty()
    program = f"import opc, numpy; print(opc.compile({SCALE.format(8)!r}).scale(numpy.int32(1)))"
    env = os.environ | {"XDG_CACHE_HOME": "/dev/null", "TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        shown = os.read(ours, 1000)
        Path("seen").touch()
        with contextlib.suppress(OSError):
            while True:
                shown += os.read(ours, 1000)
        assert process.stdout.read() == b"8\n", shown
    os.close(ours)
    assert shown.startswith(b"\ropc: compiling Scale, ")
    assert b" s\r\033[K" in shown
    assert b"opc cannot use its cache" in shown

"""Signals, full and read-only disks, closed pipes and odd surroundings: the right result, or a clear error."""

import os
import pty
import resource
import select
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from support import OPC, opc

OP = "op Twice(x int32[...]) (y int32[...]) { y = 2 * x }\n"
OP_LIST = 'op { name: "A" input_arg { name: "x" type: DT_FLOAT } }\n'
QUICK = {"CXXFLAGS": "-O0", "OPC_ISA": "baseline"}
COMPILING = {
    "run": ["run", "a.op", "Twice", "x=[1,2]"],
    "bench": ["bench", "a.op", "Twice", "x=2"],
    "test": ["test", "a.op"],
    "build": ["build", "a.op", "-o", "out"],
}
# Each with one file that it writes.
WRITING = {
    "run": ([*COMPILING["run"], "-o", "out"], "out/y.npy"),
    "gen": (["gen", "a.op", "-o", "out"], "out/a.h"),
    "build": (COMPILING["build"], "out/liba.so"),
    "import": (["import", "b.pbtxt", "-o", "out/b.op"], "out/b.op"),
    "export": (["export", "a.op", "-o", "out/a.pbtxt"], "out/a.pbtxt"),
}
# Like g++, it leaves a temporary file and has a child that outlives it. That holds the pipe `alive` open.
STALLING = 'touch "$TMPDIR/cc.s"; (echo started; exec sleep 600) > alive & wait'
# Writes whatever it is asked for.
PRETENDING = 'for word; do case $last in -o|-MF) echo object: > "$word";; esac; last=$word; done'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "a dir, é"
    (folder / "tmp é").mkdir(parents=True)
    (folder / "a.op").write_text(OP)
    (folder / "b.pbtxt").write_text(OP_LIST)
    monkeypatch.chdir(folder)
    for name, value in (QUICK | {"TMPDIR": str(folder / "tmp é")}).items():
        monkeypatch.setenv(name, value)
    return folder


def litter():
    return os.listdir(os.environ["TMPDIR"])


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def fake_compiler(script):
    Path("cxx").write_text(f'#!/bin/sh\n[ "$1" != --version ] || exit 0\n{script}\n')
    Path("cxx").chmod(0o755)
    return {"CXX": "./cxx", "XDG_CACHE_HOME": str(Path("cache").absolute())}


def read_soon(descriptor):
    assert select.select([descriptor], [], [], 60)[0], "nothing happened"
    return os.read(descriptor, 4096)


def await_end_of_writers(pipe):
    while read_soon(pipe):
        pass


@contextmanager
def started(arguments, env, ignoring=(), **options):
    """Gives opc, once something has written to the pipe `alive`, and that pipe."""

    def set_signals():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number in ignoring else signal.SIG_DFL)

    os.mkfifo("alive")
    alive = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    with subprocess.Popen([OPC, *arguments], env=os.environ | env, preexec_fn=set_signals, **options) as process:
        try:
            assert read_soon(alive)
            yield process, alive
        finally:
            process.terminate()
            os.close(alive)


@pytest.mark.parametrize(
    ("command", "number"),
    [("build", signal.SIGINT), ("run", signal.SIGTERM), ("test", signal.SIGHUP), ("bench", signal.SIGINT)],
)
def test_a_signal_stops_the_compilers_and_leaves_nothing(command, number):
    with started(COMPILING[command], fake_compiler(STALLING), stderr=subprocess.PIPE) as (process, alive):
        assert len(litter()) == 1
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (-number, b"")
        await_end_of_writers(alive)
    assert litter() == [] and contents("cache") == {} and not Path("out/liba.so").exists()


def test_an_ignored_signal_stays_ignored():
    compiler = fake_compiler(f"[ -e go ] || echo > alive; until [ -e go ]; do sleep 0.05; done; {PRETENDING}")
    with started(COMPILING["build"], compiler, ignoring=[signal.SIGHUP]) as (process, _):
        process.send_signal(signal.SIGHUP)
        Path("go").touch()
        assert process.wait(60) == 0


def test_the_next_build_clears_what_a_killed_one_left_and_nothing_else():
    mine = Path(os.environ["TMPDIR"], "opc-work-of-mine")
    mine.mkdir()
    # On one core there is one compiler. A second could be an orphan by the time it asks for its parent.
    one_core = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    opc(*COMPILING["build"], env=fake_compiler("kill -9 $PPID"), preexec_fn=one_core, status=-9)
    (killed,) = set(litter()) - {mine.name}
    assert not Path("out/liba.so").exists()
    with started(COMPILING["run"], fake_compiler(STALLING)):
        (running,) = set(litter()) - {mine.name}
        assert running != killed
        opc(*COMPILING["build"], env={"CXX": "false"}, status=2)
        assert set(litter()) == {mine.name, running}


def test_an_endless_kernel_does_not_outlive_opc():
    Path("a.op").write_text("op Wait()\n")
    Path("k.cc").write_text(
        "#include <fcntl.h>\nopc::Status a_kernels::wait(opc::Call&, const WaitAttributes&) {\n"
        '  if (write(open("alive", O_WRONLY), "!", 1) == 1) sleep(600);\n  return opc::ok();\n}\n'
    )
    with started(["run", "a.op", "Wait", "--kernels", "k.cc"], {}) as (process, alive):
        process.kill()
        await_end_of_writers(alive)


@pytest.mark.parametrize("command", COMPILING)
def test_a_missing_or_failing_compiler(command):
    def complaint(env):
        return opc(*COMPILING[command], env=env, status=2).stderr

    assert complaint({"CXX": "no-such"}) == "opc: cannot find the compiler no-such, which $CXX names\n"
    assert complaint(fake_compiler("echo no luck; exit 3")) == "opc: ./cxx exited with status 3\nno luck\n"
    assert complaint(fake_compiler("kill -9 $$")) == "opc: ./cxx was killed: Killed\n"
    assert "./cxx reported success, but wrote no" in complaint(fake_compiler(":"))
    assert complaint({"CXX": "./a.op"}) == "opc: cannot run ./a.op: Permission denied\n"
    assert "$TMPDIR chooses the place" in complaint(fake_compiler(":") | {"TMPDIR": "absent"})
    assert litter() == [] and contents("cache") == {} and not Path("out/liba.so").exists()


def test_a_long_build_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    compiler = fake_compiler(f"[ -e go ] || echo > alive; until [ -e go ]; do sleep 0.05; done; {PRETENDING}")
    with started(COMPILING["build"], compiler | {"TERM": "xterm"}, stderr=terminal) as (process, _):
        shown = read_soon(screen)
        Path("go").touch()
        assert process.wait(60) == 0
    while not shown.endswith(b"\r\x1b[K"):
        shown += read_soon(screen)
    assert shown.startswith(b"\ropc: compiled 0 of ")
    os.close(screen)
    os.close(terminal)


def test_and_none_elsewhere():
    compiler = fake_compiler(f"! mkdir slept 2> /dev/null || sleep 1.3; {PRETENDING}")
    assert opc(*COMPILING["build"], env=compiler).stderr == ""


def size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("command", WRITING)
def test_a_full_disk_keeps_the_earlier_file(command):
    arguments, output = WRITING[command]
    opc(*arguments)
    assert litter() == []
    if command == "run":  # there must be room for the call, which is smaller than a .npy file
        arguments = [word.replace("x=[1,2]", "x=1") for word in arguments]
    elif command == "import":  # which replaces only an empty file
        Path(output).write_text("")
    else:
        Path("a.op").write_text(OP.replace("Twice", "Other"))
    before = contents("out")
    done = opc(*arguments, preexec_fn=size_limit(128 if command == "run" else 20), status=2)
    assert done.stderr.startswith("opc: cannot write out/") and done.stderr.endswith(": File too large\n")
    assert contents("out") == before and litter() == []


@pytest.mark.parametrize("command", WRITING)
def test_a_device_that_is_full(command):
    arguments, output = WRITING[command]
    Path("out").mkdir()
    Path(output).symlink_to("/dev/full")
    assert opc(*arguments, status=2).stderr == f"opc: cannot write {output}: No space left on device\n"
    assert litter() == []


def as_ordinary_user(*arguments):
    """Permissions bind root only once it has given up its capabilities."""
    if os.geteuid() != 0:
        return [OPC, *arguments]
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode != 0:
        pytest.skip("root cannot give up its right to write anywhere")
    return [*prefix, OPC, *arguments]


@pytest.mark.parametrize("command", WRITING)
def test_a_read_only_folder(command):
    Path("out").mkdir(0o555)
    done = subprocess.run(as_ordinary_user(*WRITING[command][0]), capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("opc: cannot write out/"), done.stderr
    assert done.stderr.endswith(": Permission denied\n") and os.listdir("out") == litter() == []


def test_a_read_only_home_and_no_other_variable(folder):
    Path("home").mkdir(0o555)
    done = subprocess.run(as_ordinary_user(*COMPILING["run"]), env={"HOME": folder / "home"}, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"y int32[2] = [2, 4]\n"), done.stderr
    assert done.stderr.startswith(b"opc: going on without the cache") and done.stderr.count(b"\n") == 1


PRINTING = [
    ["check", "a.op"],
    ["eval", "1"],
    ["import", "b.pbtxt"],
    ["export", "a.op"],
    ["export", "a.op", "-o", "/dev/stdout"],
    ["compat", "a.op", "a.op"],
    ["gen", "a.op", "-o", "out"],
    ["explain"],
    ["--help"],
    *COMPILING.values(),
]


@pytest.mark.parametrize("arguments", PRINTING, ids=" ".join)
def test_a_closed_pipe_is_no_failure_but_a_full_output_is(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    as_json = [] if arguments == ["--help"] else ["--format", "json"]
    with os.fdopen(writer, "w") as pipe, open("/dev/full", "w") as full:
        for more in ([], as_json):
            done = subprocess.run([OPC, *arguments, *more], stdout=pipe, stderr=subprocess.PIPE)
            assert (done.returncode, done.stderr) == (0, b"")
        done = subprocess.run([OPC, *arguments, *as_json], stdout=full, stderr=subprocess.PIPE)
        assert done.returncode == 2 and done.stderr.endswith(b": No space left on device\n")
        wrong = [word for word in arguments if word != "--help"] + ["--no-such"]
        assert subprocess.run([OPC, *wrong], stdout=pipe, stderr=pipe).returncode == 2


def test_closed_streams_and_ignored_children():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.close(0)
        os.close(2)

    done = subprocess.run([OPC, *COMPILING["run"]], stdout=subprocess.PIPE, preexec_fn=prepare)
    assert (done.returncode, done.stdout) == (0, b"y int32[2] = [2, 4]\n")


def test_a_signal_while_writing_leaves_only_whole_files():
    opc("gen", "a.op", "-o", "whole")
    whole = set(contents("whole").values())
    for attempt in range(20):
        out = Path(f"out{attempt}")
        with subprocess.Popen([OPC, "gen", "a.op", "-o", out]) as process:
            while not out.exists() and process.poll() is None:
                pass
            time.sleep(attempt / 10_000)
            process.terminate()
        assert set(contents(out).values()) <= whole and not list(out.rglob(".*"))


def test_a_name_as_long_as_a_name_can_be():
    name = "n" * 249 + ".pbtxt"
    opc("export", "a.op", "-o", name)
    assert "Twice" in Path(name).read_text()


def test_extensions_in_capitals():
    Path("B.OP").write_text("const big uint8 = 256\n")
    Path("C.PBTXT").write_text(OP_LIST)
    assert "B.OP:1:" in opc("check", "B.OP", "C.PBTXT", status=1).stderr
    with open("1.NPY", "wb") as file:
        np.save(file, np.int32([3]))
    assert opc("run", "a.op", "Twice", "x=1.NPY").stdout == "y int32[1] = [6]\n"

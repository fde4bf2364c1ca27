"""The command itself: usage, exit statuses, finding files, and what the common options do."""

import json
import os
import pty
import re
import subprocess

import pytest

from support import OPC, opc

COMMANDS = [
    "check",
    "eval",
    "gen",
    "build",
    "run",
    "bench",
    "test",
    "import",
    "export",
    "compat",
    "fmt",
    "lsp",
    "load",
    "explain",
    "completion",
]
ERROR = "const big uint8 = 256\n"
WARNING = "const tiny float32 = 1e-50\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "error.op").write_text(ERROR)
    (tmp_path / "warning.op").write_text(WARNING)
    return tmp_path


def diagnostics(*arguments, status):
    done = opc(*arguments, "--format", "json", status=status)
    assert done.stderr == ""
    return json.loads(done.stdout)["diagnostics"]


def test_version_and_help():
    assert re.fullmatch(r"opc \d+\.\d+\.\d+\n", opc("--version").stdout)
    assert re.findall(r"^  ([a-z]+)  ", opc("--help").stdout, re.MULTILINE) == COMMANDS
    assert opc("help", "run").stdout == opc("run", "--help").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_of_a_command(command):
    text = opc(command, "--help").stdout
    assert f"opc {command}" in text and "--format" in text


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "a command is needed"),
        ("chek a.op", "did you mean `check`?"),
        ("--bogus", "--bogus"),
        ("check", "FILE is required"),
        ("check error.op --bogus", "--bogus"),
        ("check missing.op", "cannot read missing.op: No such file"),
        ("check error.op --target arm46", "did you mean `arm64`?"),
        ("check error.op --target sparc", "choose from amd64, 386"),
        ("check error.op --target", "--target"),
        ("check error.op --format xml", "choose from text, json, sarif"),
        ("check error.op --color yes", "auto, always, never"),
        ("check error.op -Wall", "-Werror"),
        ("check error.op --allow constant-undreflow", "did you mean `constant-underflow`?"),
        ("check error.op --allow constant-overflow", "only warnings"),
        ("eval 1 --target all", "one target"),
        ("eval 1 --target arm --target 386", "one target"),
        ("gen error.op", "--output is required"),
        ("gen error.op -o out --for pytorch", "torch"),
        ("test error.op --seed -1", "whole number"),
        ("explain limit-exceded", "did you mean `limit-exceeded`?"),
        ("check \x1b[2J.op", "<U+001B>[2J.op"),
    ],
)
def test_wrong_usage_gets_one_line(arguments, words):
    done = opc(*arguments.split(), status=2)
    assert done.stdout == ""
    assert re.fullmatch(r"opc: .*\n", done.stderr) and words in done.stderr


def test_json_is_one_object_even_if_the_command_cannot_finish():
    report = json.loads(opc("check", "missing.op", "--format", "json", status=2).stdout)
    assert report == {"diagnostics": [], "error": "cannot read missing.op: No such file or directory"}


def test_output_that_cannot_be_written():
    for redirection in (">/dev/full", ">&-"):
        done = subprocess.run(["sh", "-c", f'"$0" explain {redirection}', OPC], capture_output=True, text=True)
        assert done.returncode == 2 and done.stderr.startswith("opc: cannot write to standard output")


def test_a_reader_that_left_is_no_failure():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        done = subprocess.run([OPC, "explain"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_file_past_the_limit(folder):
    with open(folder / "huge.op", "wb") as file:
        file.truncate((256 << 20) + 1)
    [found] = diagnostics("check", "huge.op", status=1)
    assert (found["code"], found["file"], found["line"]) == ("limit-exceeded", "huge.op", 1)


def test_out_of_memory(folder):
    with open(folder / "large.op", "wb") as file:
        file.truncate(250 << 20)
    limited = ["sh", "-c", 'ulimit -v 200000; exec "$0" "$@"', OPC]
    if subprocess.run([*limited, "--version"], capture_output=True).returncode != 0:
        pytest.skip("a sanitizer cannot start in so little address space")
    done = subprocess.run([*limited, "check", "large.op"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "opc: out of memory\n")


def test_a_folder_is_searched(folder):
    for name in ["[src]/b.op", "[src]/a/é.op", "[src]/.hidden/c.op", "[src]/notes.txt"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("package p\n" + ERROR)
    (folder / "[src]/a/loop").symlink_to("..")
    found = diagnostics("check", "[src]", "./[src]/b.op", "[src]/a", status=1)
    assert [d["file"] for d in found] == ["[src]/a/é.op", "[src]/b.op"]


def test_nothing_to_check(folder):
    (folder / "empty").mkdir()
    (folder / "empty" / "notes.txt").touch()
    assert "there is no .op, .pbtxt, .schemas or C++ file in empty" in opc("check", "empty", status=2).stderr
    assert "notes.txt does not have the extension" in opc("check", "empty/notes.txt", status=2).stderr


@pytest.mark.parametrize(
    "flags, status",
    [("--target arm64", 0), ("--target arm64 --target 386", 1), ("--target=arm64,386", 1), ("--target all", 1)],
)
def test_several_targets(folder, flags, status):
    (folder / "word.op").write_text("const big int = 1 << 40\n")
    assert len(diagnostics("check", *flags.split(), "word.op", status=status)) == status


def test_repeatable_options_leave_positionals_alone():
    found = diagnostics("check", "-I", ".", "error.op", "-D", "A=1", "warning.op", "-DB", status=1)
    assert [d["file"] for d in found] == ["error.op", "warning.op"]


@pytest.mark.parametrize(
    "expression, value", [("-1e9", "-1000000000"), ("-pi", "~-3.14"), ("-float32(2)", "-2"), ("- -3", "3")]
)
def test_an_expression_may_start_with_a_minus(expression, value):
    for arguments in ([expression, "--format", "json", "-Werror"], ["--format", "json", "--", expression]):
        [constant] = json.loads(opc("eval", *arguments).stdout)["constants"]
        assert constant["value"].startswith(value)


def test_warnings_fail_only_with_werror():
    assert [d["severity"] for d in diagnostics("check", "warning.op", status=0)] == ["warning"]
    assert [d["severity"] for d in diagnostics("check", "-Werror", "warning.op", status=1)] == ["error"]
    assert opc("check", "warning.op", "-Werror", status=1).stderr.startswith("error[constant-underflow]")


def test_a_warning_can_be_allowed(folder):
    assert diagnostics("check", "--allow", "constant-underflow", "warning.op", "-Werror", status=0) == []
    (folder / "allowed.op").write_text(
        "const a float32 = 1e-50  // opc: allow constant-underflow\n"
        "const b float32 = 1e-50\n"
        "// opc: allow constant-inexact, constant-underflow\n"
        "const c float32 = 1e-50\n"
        "const d uint8 = 256  // opc: allow constant-overflow\n"
    )
    assert [d["line"] for d in diagnostics("check", "allowed.op", status=1)] == [2, 5]


def on_a_terminal(*flags, **variables):
    screen, terminal = pty.openpty()
    subprocess.run([OPC, "check", "error.op", *flags], stderr=terminal, env={"TERM": "xterm"} | variables)
    text = os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert "constant-overflow" in text
    return text


def test_colour():
    assert "\x1b[" in on_a_terminal()
    assert "\x1b[" in on_a_terminal("--color", "always", NO_COLOR="1")
    assert "\x1b" not in on_a_terminal(NO_COLOR="1") + on_a_terminal(TERM="dumb") + on_a_terminal("--color=never")
    coloured = opc("check", "error.op", "--color", "always", status=1).stderr
    plain = opc("check", "error.op", status=1).stderr
    assert coloured != plain == re.sub(r"\x1b\[[0-9;]*m", "", coloured)

"""Shell completion, as typed into bash, and the hooks for pre-commit."""

import os
import re
import shlex
import subprocess

from support import OPC, ROOT, opc

# What is typed before the Tab key, and the arguments that the line then holds.
COMPLETIONS = {
    "che": "check",
    "--v": "--version",
    "fmt --ch": "fmt --check",
    "check -W": "check -Werror",
    "check --target ri": "check --target riscv64",
    "check --target=ri": "check --target=riscv64",
    "check --target arm,mi": "check --target arm,mips",
    "check --format s": "check --format sarif",
    "check --allow constant-u": "check --allow constant-underflow",
    "build a.op --for to": "build a.op --for torch",
    "build a.op -o s": "build a.op -o 'some folder/'",
    "build a.op --output=": "build a.op '--output=some folder/'",
    "check --format json sw": "check --format json swiglu.op",
    "run a.op Op x=da": "run a.op Op x=data.npy",
    "explain constant-ov": "explain constant-overflow",
    "explain sw": "explain sw",
    "completion z": "completion zsh",
}


def test_bash_completes(tmp_path):
    (tmp_path / "some folder").mkdir()
    (tmp_path / "swiglu.op").touch()
    (tmp_path / "data.npy").touch()
    keys = f"source <({shlex.quote(str(OPC))} completion bash)\n" + 'opc() { echo "${@@Q}"; }\n'
    keys += "".join(f"opc {typed}\t\n" for typed in COMPLETIONS)
    done = subprocess.run(
        ["bash", "--norc", "-i"],
        input=keys,
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "TERM": "dumb", "HISTFILE": os.devnull, "INPUTRC": os.devnull},
        start_new_session=True,  # so that it leaves the terminal alone
    )
    assert [shlex.join(shlex.split(line)) for line in done.stdout.splitlines()] == list(COMPLETIONS.values())


def test_every_script_has_every_command_and_option():
    commands = re.findall(r"^  ([a-z]+)  ", opc("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    options = {name for command in commands for name in re.findall(r"--([a-z]+)", opc(command, "--help").stdout)}
    assert {"check", "fmt", "completion", "depfile", "seed"} < {*commands, *options}
    for shell in ("bash", "zsh", "fish"):
        assert {*commands, *options} <= set(re.findall(r"\w+", opc("completion", shell).stdout))
    assert "unknown shell `csh`" in opc("completion", "csh", status=2).stderr


def test_the_hooks_check_and_format(tmp_path):
    hooks = dict(re.findall(r"id: (\S+).*?entry: opc (\S+)", (ROOT / ".pre-commit-hooks.yaml").read_text(), re.DOTALL))
    file = tmp_path / "a.op"
    file.write_text("const a uint8=256")
    assert "constant-overflow" in opc(hooks["opc-check"], file, status=1).stderr
    opc(hooks["opc-fmt"], file)
    assert file.read_text() == "const a uint8 = 256\n"

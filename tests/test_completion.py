"""Shell completion, in each shell that is installed, and the hooks for pre-commit."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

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
    "check --target al": "check --target all",
    "build a.op --target al": "build a.op --target al",
    "check --format s": "check --format sarif",
    "check --allow constant-u": "check --allow constant-underflow",
    "build a.op --for to": "build a.op --for torch",
    "build a.op -o s": "build a.op -o 'some folder/'",
    "build a.op --output=": "build a.op '--output=some folder/'",
    "check --format json sw": "check --format json swiglu.op",
    "run a.op Op x=da": "run a.op Op x=data.npy",
    "explain constant-ov": "explain constant-overflow",
    "explain swig": "explain swig",
    "completion z": "completion zsh",
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work" / "some folder").mkdir(parents=True)
    (tmp_path / "work" / "swiglu.op").touch()
    (tmp_path / "work" / "data.npy").touch()
    return tmp_path / "work"


def run(*command, folder, status=0):
    """With opc on PATH, and a home of its own beside the folder."""
    env = {"PATH": f"{OPC.parent}{os.pathsep}{os.environ['PATH']}", "HOME": folder.parent, "TERM": "dumb"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def test_bash_completes(folder):
    keys = f"source <({shlex.quote(str(OPC))} completion bash)\n" + 'opc() { echo "${@@Q}"; }\n'
    keys += "".join(f"opc {typed}\t\n" for typed in COMPLETIONS)
    done = subprocess.run(
        ["bash", "--norc", "-i"],
        input=keys,
        capture_output=True,
        text=True,
        cwd=folder,
        env={"PATH": os.environ["PATH"], "TERM": "dumb", "HISTFILE": os.devnull, "INPUTRC": os.devnull},
        start_new_session=True,  # so that it leaves the terminal alone
    )
    assert [shlex.join(shlex.split(line)) for line in done.stdout.splitlines()] == list(COMPLETIONS.values())


# Types each argument and a Tab into a second zsh, which completes only on a terminal.
ZSH = r"""
zmodload zsh/zpty
print 'autoload -U compinit; compinit -uD; source <(opc completion zsh); opc() { print -r -- ${(q-)@} >> ~/lines }
       unsetopt auto_remove_slash' > ~/setup
zpty inner zsh -f -i
zpty -w inner 'source ~/setup'
for typed; do zpty -w inner "opc $typed"$'\t'; done
zpty -w inner exit
zpty -r inner > /dev/null
cat ~/lines
"""


@needs("zsh")
def test_zsh_completes(folder):
    lines = run("zsh", "-f", "-c", ZSH, "zsh", *COMPLETIONS, folder=folder).splitlines()
    assert [shlex.join(shlex.split(line)) for line in lines] == list(COMPLETIONS.values())


@needs("fish")
def test_fish_completes(folder):
    script = 'opc completion fish | source; for typed in $argv; echo (complete -C "opc $typed" | cut -f 1); end'
    offers = run("fish", "--no-config", "-c", script, "--", *COMPLETIONS, folder=folder).splitlines()
    lines = [
        [*typed.split()[:-1], offer or typed.split()[-1]] for typed, offer in zip(COMPLETIONS, offers, strict=True)
    ]
    assert [shlex.join(line) for line in lines] == list(COMPLETIONS.values())


def test_every_script_has_every_command_and_option():
    commands = re.findall(r"^  ([a-z]+)  ", opc("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    options = {name for command in commands for name in re.findall(r"--(\w+)", opc(command, "--help").stdout)}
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


@needs("pre-commit")
def test_pre_commit_runs_the_hooks(folder):
    hooks = folder.with_name("hooks")
    hooks.mkdir()
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    (folder / "é b.op").write_text("const a uint8=256")
    for repository in (hooks, folder):
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m test"):
            run("git", *words.split(), folder=repository)
    report = run("pre-commit", "try-repo", hooks, "--all-files", folder=folder, status=1)
    assert "constant-overflow" in report and "files were modified by this hook" in report
    assert (folder / "é b.op").read_text() == "const a uint8 = 256\n"
    (folder / "é b.op").write_text("const a uint8 = 255\n")
    assert run("pre-commit", "try-repo", hooks, "--all-files", folder=folder).count("Passed") == 2
    (folder / "ops.cpp").write_text('TORCH_LIBRARY(acme, m) { m.def("f(double x) -> int"); }')
    run("git", "add", ".", folder=folder)
    assert "invalid-schema" in run("pre-commit", "try-repo", hooks, "--all-files", folder=folder, status=1)

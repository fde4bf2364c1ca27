"""What editors/ holds: the TextMate grammar, and the set-up of Neovim, which is tried in Neovim."""

import json
import os
import re
import subprocess

import pytest
from lsp_client import Client
from pages import fences_in

from support import OPC, ROOT, assert_snapshot, opc

EDITORS = ROOT / "editors"
GRAMMAR = json.loads((EDITORS / "vscode/op.tmLanguage.json").read_text())
[SET_UP] = [fence.text for fence in fences_in((ROOT / "docs/editors.md").read_text()) if fence.language == "lua"]
FUNCTION, CLASS, INTERFACE, PROPERTY, KEYWORD, CONSTANT = 3, 7, 8, 10, 14, 21


def highlighted(*scopes):
    """The words that the grammar gives one of these scopes: each is an alternative in a rule's capturing group."""
    words = set()
    for rule in GRAMMAR["patterns"]:
        groups = re.findall(r"(?<!\\)\((?!\?)([\w|\\+]+)\)", rule.get("match", ""))
        for number, group in enumerate(groups, 1):
            if rule.get("captures", {}).get(str(number), rule)["name"].removesuffix(".op") in scopes:
                words |= set(group.split("|"))
    return words


def offered(text, kind):
    with Client() as client:
        client.start().open("untitled:1", text)
        items = client.ask("completion", "untitled:1", position={"line": 0, "character": len(text)})["items"]
    assert [item["label"] for item in items if "detail" not in item] == [], "each has a description"
    return {item["label"] for item in items if item["kind"] == kind}


def test_the_grammar_and_the_server_know_the_parsers_keywords():
    tokens = re.search(r"Package,.*\n.*", (ROOT / "grammar/OpParser.g4").read_text())[0]
    keywords = set(re.findall(r"\w+", tokens.lower()))
    assert highlighted("keyword.other.declaration", "keyword.control", "storage.modifier") == keywords
    assert offered("", KEYWORD) | offered("assert ", KEYWORD) == keywords


# The server takes the predeclared names from the checker.
@pytest.mark.parametrize(
    "scope, text, kind, besides",
    [
        ("storage.type", "assert ", CLASS, set()),
        ("support.type", "assert ", INTERFACE, {"any"}),  # it is a reduction too
        ("constant.language", "assert ", CONSTANT, set()),
        ("support.variable.property", "assert float32.", PROPERTY, set()),
        ("storage.modifier.annotation", "@", KEYWORD, set()),
    ],
)
def test_the_grammar_knows_the_predeclared_names(scope, text, kind, besides):
    assert highlighted(scope) == offered(text, kind) | besides != set()


def test_the_grammars_builtins_follow_from_the_checkers():
    path = EDITORS / "vscode/op.tmLanguage.json"
    names = "|".join(sorted(offered("assert ", FUNCTION)))
    text, count = re.subn(
        r'("support\.function\.op",\s+"match": "[^"]*?\\b\()[\w|]+', rf"\g<1>{names}", path.read_text()
    )
    assert count == 1
    assert_snapshot(path, text)


def test_the_extension_names_its_files_and_opcs_version():
    manifest = json.loads((EDITORS / "vscode/package.json").read_text())
    [language], [grammar] = manifest["contributes"]["languages"], manifest["contributes"]["grammars"]
    files = {EDITORS / "vscode" / name for name in (manifest["main"], language["configuration"], grammar["path"])}
    assert [file for file in files if not file.is_file()] == []
    assert (grammar["language"], grammar["scopeName"]) == (language["id"], GRAMMAR["scopeName"])
    assert manifest["version"] in opc("--version").stdout.split()


def test_the_manual_shows_neovims_file():
    assert (EDITORS / "neovim/opc.lua").read_text() == SET_UP


@pytest.mark.slow
def test_neovim(tmp_path):
    folder = tmp_path / "my é 😀"
    folder.mkdir()
    (tmp_path / "init.lua").write_text(SET_UP)
    # Neovim misplaces a jump into the first line of a file that has a byte order mark and is not loaded.
    library = "\ufeff\r\n/* 😀 */ const Half = 0.5\r\n\r\n// Level is bright.\r\nconst Level = 200\r\n"
    (folder / "lib.op").write_bytes(library.encode())
    text = 'import "lib.op"\n\n/* 😀é */ const a = sqtr(lib.Half)\nconst  b uint8=lib.Level\n'
    (folder / "main.op").write_bytes(text.encode())
    homes = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("CONFIG", "DATA", "STATE")}
    environment = os.environ | homes | {"PATH": f"{OPC.parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["nvim", "--headless", "-u", tmp_path / "init.lua", "-l", ROOT / "tests/neovim_user.lua"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "underlined": "sqtr",
        "hover": ["```op", "const Level = 200", "```", "```text", "200  (untyped int)", "```", "Level is bright."],
        "completion": ["Half", "Level"],
        "symbols": ["[Package] lib", "[Constant] a", "[Constant] b"],
        "definition": ["lib.op", "Half = 0.5"],
        "after the import changed": "constant-overflow",
        "exit status": 0,
    }
    mended = 'import "lib.op"\n\n/* 😀é */ const a = sqrt(lib.Half)\nconst b uint8 = lib.Level\n'
    assert (folder / "main.op").read_bytes().decode() == mended

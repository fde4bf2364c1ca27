"""`opc fmt` as a command. unit/frontend/format_test.cc has the layouts and the properties."""

import json
import os
import socket

import pytest

from support import ROOT, opc

MESSY = "const  a=1\n"
NEAT = "const a = 1\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())


def read(folder):
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_is_formatted_but_for_files_with_syntax_errors(tmp_path):
    others = {"a.op": "const  a=(1\n", ".hidden/c.op": MESSY, "ops.cc": MESSY}
    write(tmp_path, others | {"é b/b.op": MESSY, "z.op": 'import  "missing.op"'})
    done = opc("fmt", ".", "--format", "json", cwd=tmp_path, status=1)
    assert [(d["file"], d["code"]) for d in json.loads(done.stdout)["diagnostics"]] == [("a.op", "syntax-error")]
    assert read(tmp_path) == others | {"é b/b.op": NEAT, "z.op": 'import "missing.op"\n'}


def test_runs_and_size_members_still_parse_once_formatted(tmp_path):
    write(tmp_path, {"a.op": "op F(x [N]int8[each  D,S ... @ a]) (y int8[S*2 ...]) {\nsize  K=S[1:]\n}"})
    opc("fmt", tmp_path)
    opc("fmt", tmp_path)
    assert read(tmp_path) == {"a.op": "op F(x [N]int8[each D, S...@a]) (y int8[S * 2...]) {\n    size K = S[1:]\n}\n"}


def test_a_file_is_replaced_with_its_permissions_and_links(tmp_path):
    write(tmp_path, {"real/a.op": MESSY, "neat.op": NEAT})
    (tmp_path / "real/a.op").chmod(0o640)
    (tmp_path / "link.op").symlink_to("real/a.op")
    os.utime(tmp_path / "neat.op", (1, 1))
    with (tmp_path / "link.op").open() as earlier_reader:
        done = opc("fmt", "link.op", "neat.op", cwd=tmp_path)
        assert earlier_reader.read() == MESSY
    assert done.stdout == done.stderr == ""
    assert read(tmp_path) == {"real/a.op": NEAT, "link.op": NEAT, "neat.op": NEAT}
    assert (tmp_path / "link.op").is_symlink()
    assert (tmp_path / "real/a.op").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "neat.op").stat().st_mtime == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner(tmp_path):
    file = tmp_path / "a.op"
    file.write_text(MESSY)
    os.chown(file, 1234, 5678)
    opc("fmt", file)
    assert (file.read_text(), file.stat().st_uid, file.stat().st_gid) == (NEAT, 1234, 5678)


def test_check_reports_the_first_difference_and_writes_nothing(tmp_path):
    files = {"a.op": NEAT + MESSY, "bom.op": "\ufeff" + NEAT, "crlf.op": NEAT[:-1] + "\r\n", "end.op": NEAT[:-1]}
    files["neat.op"] = NEAT
    write(tmp_path, files)
    done = opc("fmt", "--check", ".", "--format", "json", cwd=tmp_path, status=1)
    assert [(d["file"], d["line"], d["column"], d["notes"]) for d in json.loads(done.stdout)["diagnostics"]] == [
        ("a.op", 2, 7, []),
        ("bom.op", 1, 1, ["it starts with a byte order mark"]),
        ("crlf.op", 1, 12, ["the line ends in CRLF"]),
        ("end.op", 1, 12, ["its last line has no line end"]),
    ]
    assert read(tmp_path) == files


def test_standard_input():
    assert opc("fmt", "-", input=MESSY).stdout == opc("fmt", "-", input=NEAT).stdout == NEAT
    assert json.loads(opc("fmt", "-", "--format", "json", input=MESSY).stdout)["text"] == NEAT
    assert opc("fmt", "--check", "-", input=NEAT).stdout == ""
    assert "<stdin>:1:7" in opc("fmt", "--check", "-", input=MESSY, status=1).stderr
    assert opc("fmt", "-", input="const a = (", status=1).stdout == ""


def test_standard_input_may_be_a_socket():
    ours, theirs = socket.socketpair()
    with theirs:
        with ours:
            ours.sendall(MESSY.encode())
        assert opc("fmt", "-", stdin=theirs).stdout == NEAT


@pytest.mark.parametrize(
    ("paths", "reason"),
    [
        (["a.op", "cpp/ops.cc"], "does not have the extension of a .op file"),
        (["a.op", "cpp"], "there is no .op file in cpp"),
        (["a.op", "missing.op"], "cannot read missing.op"),
        (["a.op", "-"], "cannot go with files"),
    ],
)
def test_wrong_paths_change_nothing(paths, reason, tmp_path):
    files = {"a.op": MESSY, "cpp/ops.cc": MESSY}
    write(tmp_path, files)
    assert reason in opc("fmt", *paths, cwd=tmp_path, status=2).stderr
    assert read(tmp_path) == files


def test_flat_chains_have_no_limit():
    terms, branches = ["1"] * 100_000, ["if a {}"] * 20_000
    messy = f"const a={'+'.join(terms)}\nop F(){{{'else '.join(branches)}}}"
    assert (
        opc("fmt", "-", input=messy).stdout
        == f"const a = {' + '.join(terms)}\nop F() {{ {' else '.join(branches)} }}\n"
    )


def test_output_past_the_limit_is_refused():
    text = "const a = " + "f(\n" * 250 + "1,\n" * 300_000 + ")" * 250
    assert "once formatted, the file would be larger" in opc("fmt", "-", input=text, status=1).stderr


def test_the_examples_are_formatted():
    opc("fmt", "--check", ROOT / "examples", ROOT / "bench")

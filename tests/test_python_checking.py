"""`opc.check` and `opc.eval`."""

import math
import pickle
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import opc
import pytest

import support

ONE = "(sin(1)*sin(1) + cos(1)*cos(1))"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def typed(value):
    return [typed(each) for each in value] if isinstance(value, list) else (type(value), value)


VALUES = {
    "-7 / 2": -3,
    "qint8(-3)": -3,
    "'é'": 0xE9,
    "-(1 << 65000) + 1": -(2**65000) + 1,
    "(1 << 60000) / (1.0 - (1 << 50001))": Fraction(2**60000, 1 - 2**50001),
    "2.0": Fraction(2),
    "float32(0.1)": Fraction(13421773, 2**27),
    "1 < 2": True,
    "bool(2 < 1)": False,
    '"é\\x00" + "\\xff~"': "é\0\udcff~",
    '""': "",
    "-pi // a comment": -math.pi,
    # Its first 40 digits lie below the midpoint.
    "1 + pow(2, -53) + exp(-200)": 1 + 2**-52,
    "1 + pow(2, -53) - exp(-200)": 1.0,
    "exp(-1000)": 0.0,
    f"{ONE} - 1": 0.0,
    "(1 + 2i) / 4": 0.25 + 0.5j,
    "complex(1.0 / 3, sqrt(2))": complex(1 / 3, math.sqrt(2)),
    "[5]": [5],
    "[1, 2, 3] > 1": [False, True, True],
    "[[[1, 2, 3]], [[4, 5, 6]]]": [[[1, 2, 3]], [[4, 5, 6]]],
    "[1e400, pi]": [Fraction(10**400), math.pi],
    f'len("{"x" * 200_000}")': 200_000,  # longer than an argument of a command may be
}


@pytest.mark.parametrize("expression", VALUES, ids=lambda text: ascii(text[:30]))
def test_values(expression):
    assert typed(opc.eval(expression)) == typed(VALUES[expression])


def test_values_without_a_nearest_float():
    for expression in ("exp(1000)", "1e400i"):
        with pytest.raises(OverflowError):
            opc.eval(expression)
    with pytest.raises(ArithmeticError, match="midpoint"):
        opc.eval(f"{ONE} + pow(2, -53)")


def test_a_file_lends_its_names_whatever_it_is_called():
    Path("lib.op").write_text("const Base = 40\n")
    for name in ("-", "--table", "[é] a.op"):
        Path(name).write_text('import "lib.op"\nconst Answer = lib.Base + 2\n')
        assert opc.eval("Answer", file=name) == 42


def test_targets():
    assert opc.eval("^uint(0)", target="386") == 2**32 - 1
    source = "const big int = 1 << 40"
    assert opc.check(source, target="amd64") == []
    assert [found.code for found in opc.check(source, target="all")] == ["constant-overflow"]
    with pytest.raises(OSError, match="did you mean `arm64`"):
        opc.check(source, target="arm46")


def test_the_message_is_what_the_command_prints():
    Path("bad.op").write_text("const a uint8 = 256\nconst b float16 = 1e-12\n")
    with pytest.raises(opc.CompileError) as caught:
        opc.eval("1", file="bad.op")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert f"{error}\n" == support.opc("check", "bad.op", status=1).stderr
        assert error.diagnostics == opc.check(Path("bad.op"))
        assert [found.severity for found in error.diagnostics] == ["error", "warning"]


@pytest.mark.parametrize(
    "expression", ["", "-", "--help", "1 +", "1\0", "\ud800", "nil", "1 / 0", "const a = 1"], ids=ascii
)
def test_faulty_expressions(expression):
    with pytest.raises(opc.CompileError, match=r"^error\["):
        opc.eval(expression)


def test_places_count_code_points():
    [found] = opc.check('\ufeff// é\r\nconst s, c = "😀", uint8(256)\r\n')
    assert (found.code, found.file) == ("constant-overflow", "<stdin>")
    assert (found.line, found.column, found.end_line, found.end_column) == (2, 25, 2, 28)


def test_text_imports_from_the_current_folder():
    Path("lib.op").write_text("const Bad uint8 = 256\n")
    found = opc.check('import "lib.op"\nimport "gone.op"\n')
    assert {(each.file, each.code) for each in found} == {("lib.op", "constant-overflow"), ("<stdin>", "bad-import")}


def test_a_path_may_name_registrations():
    Path("ops.cc").write_text('REGISTER_OP("Idle").Input("x: flaot").SetShapeFn(shape_inference::NoOutputs);\n')
    assert [(found.file, found.line) for found in opc.check(Path("ops.cc"))] == [("ops.cc", 1)]
    with pytest.raises(OSError, match="^cannot read gone.op"):
        opc.check(Path("gone.op"))


def test_standard_input_is_read_once():
    assert "not both" in support.opc("eval", "-f", "-", "-", input="1", status=2).stderr
    assert support.opc("eval", "-f", "-", "A + 1", input="const A = 1").stdout == "2  (untyped int)\n"


def test_a_process_that_ignores_its_children_gets_the_same_errors():
    usual = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert opc.eval("1 + 1") == 2
        with pytest.raises(opc.CompileError, match="undefined-name"):
            opc.eval("z")
        with pytest.raises(OSError, match="^cannot read gone.op"):
            opc.check(Path("gone.op"))
    finally:
        signal.signal(signal.SIGCHLD, usual)


def test_no_framework_is_imported():
    script = "import opc, sys; opc.check(''); print({'numpy', 'torch', 'jax', 'tensorflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_module_is_the_command():
    done = subprocess.run([sys.executable, "-m", "opc", "check", "-"], input=b"const", capture_output=True)
    assert (done.returncode, done.stderr[:6]) == (1, b"error[")

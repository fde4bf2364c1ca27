"""`opc eval`: what it prints, and its table against NumPy."""

import json
import random
from fractions import Fraction

import numpy as np
import pytest

from support import opc


def report(*args, status=0):
    return json.loads(opc("eval", "--format", "json", *args, status=status).stdout)


def rows(constant):
    return {row["type"]: row for row in constant["table"]}


def table(expression, *args):
    return rows(report("--table", expression, *args)["constants"][0])


@pytest.mark.parametrize(
    ("expression", "text", "value"),
    [
        ("1 << 100", f"{2**100}  (untyped int)", str(2**100)),
        ("-1000000000", "-1000000000  (untyped int)", "-1000000000"),
        ("1 << 1000", "~1.071508607186267320948425049060001810561e301  (untyped int, 302 digits)", str(2**1000)),
        ("1.0 / 3", "1/3  (untyped float, ~0.33333333333333333333)", "1/3"),
        ("0.1 + 0.2", "0.3  (untyped float)", "3/10"),
        ("1e300", "1e300  (untyped float)", str(10**300)),
        ("float32(0.1)", "0.100000001490116119384765625  (float32, shortest 0.1)", "13421773/134217728"),
        ("float16(0.5)", "0.5  (float16)", "1/2"),
        ("rune('a')", "97  (int32)", "97"),
        ("(1 + 2i) / 4", "(0.25 + 0.5i)  (untyped complex)", "1/4,1/2"),
        ("complex64(3)", "3  (complex64)", "3,0"),
        ("sqrt(2) * sqrt(2) == 2", "true  (untyped bool)", "true"),
        ('"é\\n" + "\\xff"', '"é\\n\\xff"  (untyped string)', "c3a90aff"),
        (f'"{"a" * 200}"', f'"{"a" * 100}"...  (untyped string, 200 bytes)', "61" * 200),
        (
            "pi",
            "~3.141592653589793238462643383279502884197  (untyped float)",
            "~3.141592653589793238462643383279502884197",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_value_is_readable_in_text_and_whole_in_json(expression, text, value):
    assert opc("eval", expression).stdout == text + "\n"
    assert [constant["value"] for constant in report(expression)["constants"]] == [value]


@pytest.fixture
def sizes(tmp_path):
    path = tmp_path / "sizes.op"
    path.write_text("const Tile = Lanes * 4\nconst _, Lanes = 0, 16\nfunc twice(x float64) float64 { return 2 * x }\n")
    return path


def test_a_file_gives_its_constants_in_source_order(sizes):
    assert opc("eval", "-f", sizes).stdout == "Tile = 64  (untyped int)\nLanes = 16  (untyped int)\n"
    assert report("-f", sizes)["constants"] == [
        {"name": "Tile", "type": "untyped int", "value": "64"},
        {"name": "Lanes", "type": "untyped int", "value": "16"},
    ]


def test_an_expression_sees_the_names_of_the_file(sizes):
    assert report("-f", sizes, "twice(Tile)")["constants"] == [
        {"name": "twice(Tile)", "type": "float64", "value": "128"}
    ]


def test_the_target_decides_the_word():
    assert opc("eval", "^uint(0)", "--target", "386").stdout == "4294967295  (uint)\n"
    assert table("1 << 40", "--target", "arm")["int"]["status"] == "overflow"
    assert table("-1", "--target", "arm")["int"]["bits"] == "0xffffffff"


def test_a_fault_is_placed_in_the_expression():
    result = report("1 + uint8(256)", status=1)
    assert result["constants"] == []
    assert [(d["code"], d["file"], d["line"]) for d in result["diagnostics"]] == [
        ("constant-overflow", "<expression>", 1)
    ]


@pytest.mark.parametrize("expression", ["", "1 +", "1 2", "float32", "nil", "inf", "1 / 0", "x", "1 << (1 << 40)"])
def test_what_is_no_constant_gets_one_error(expression):
    result = report(expression, status=1)
    assert (len(result["diagnostics"]), result["constants"]) == (1, [])


def test_a_faulty_file_still_gives_its_sound_constants(tmp_path):
    path = tmp_path / "faulty.op"
    path.write_text("const a int8 = 200\nconst b = 2\n")
    assert [constant["name"] for constant in report("-f", path, status=1)["constants"]] == ["b"]


def test_wrong_usage(tmp_path):
    assert "needs an expression" in opc("eval", status=2).stderr
    assert report("-f", tmp_path / "absent.op", status=2)["constants"] == []


@pytest.mark.parametrize(
    ("expression", "kind", "status", "ulps"),
    [
        ("2147483647", "int32", "exact", "0"),
        ("2147483647", "float32", "rounded", "~0.00781"),
        ("2049", "float16", "rounded", "-0.5"),
        ("0x1p-26", "float16", "underflow", "-0.25"),
        ("pi", "float16", "rounded", "~-0.495"),
        ("1 + 0.1i", "complex64", "rounded", "0,0.2"),
        ("-1e9", "float16", "overflow", None),
        ("-1", "uint8", "overflow", None),
        ("pi", "int64", "fraction", None),
        ("1i", "float64", "imaginary", None),
        ("tanh(log(3)) * 5", "int8", "undecided", None),
    ],
)
def test_a_row_says_whether_the_value_fits(expression, kind, status, ulps):
    row = table(expression)[kind]
    assert (row["fits"], row["status"], row.get("ulps")) == (ulps is not None, status, ulps)


@pytest.mark.parametrize(
    ("expression", "floats", "integers"),
    [
        ("1", ["float8_e4m3fn", "float8_e5m2"], ["int8", "uint8"]),
        ("255", ["float16", "bfloat16"], ["uint8"]),
        ("-65536", ["bfloat16"], ["int32"]),
        ("1<<53 + 1", [], ["int64", "uint64"]),
        ("float32(0.1)", ["float32"], []),
        ("0.1", [], []),
    ],
)
def test_the_narrowest_exact_kinds(expression, floats, integers):
    assert report("--table", expression)["constants"][0]["narrowest"] == {"float": floats, "integer": integers}


def test_only_numbers_get_a_table():
    assert opc("eval", "--table", "true").stdout == "true  (untyped bool)\n"


@pytest.mark.parametrize("kind", ["float16", "float32", "float64"])
def test_the_table_agrees_with_numpy(kind, tmp_path):
    rng = random.Random(1)
    numbers = [rng.uniform(-1, 1) * 2.0 ** rng.randint(-20, 15) for _ in range(100)]
    path = tmp_path / "numbers.op"
    path.write_text("".join(f"const c{i} = {number.hex()}\n" for i, number in enumerate(numbers)))
    for number, constant in zip(numbers, report("--table", "-f", path)["constants"], strict=True):
        row, stored = rows(constant)[kind], np.dtype(kind).type(number)
        assert Fraction(row["value"]) == float(stored)
        assert int(row["bits"], 16) == stored.view(f"u{stored.nbytes}") or stored == 0
        assert Fraction(row["stored"]) == Fraction(np.format_float_scientific(stored, unique=True))
        assert abs(float(row["ulps"].lstrip("~"))) <= 0.5

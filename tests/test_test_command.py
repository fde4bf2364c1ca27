"""`opc test` passes right kernels, and catches wrong ones."""

import json
import re
import shlex

import pytest
from saboteur import sabotaged

from support import ROOT, opc

BASELINE = {"OPC_ISA": "baseline"}
FILES = sorted([*(ROOT / "tests" / "ops").glob("*.op"), *(ROOT / "examples").glob("*.op")])


@pytest.fixture
def case(tmp_path):
    def write(source):
        (tmp_path / "case.op").write_text(source)
        return tmp_path / "case.op"

    return write


def test_a_wrong_value_is_shrunk_to_a_command(case, tmp_path):
    path = case("op Total(x int32[..., D]) (y int32[...]) { y = sum(x) }")
    env = sabotaged(tmp_path, r"rt::upTo\(D_\)", "rt::upTo(D_ > 5 ? D_ - 1 : D_)")
    report = opc("test", path, env=env, status=1).stderr
    assert "error[test-failed]: the baseline kernel of Total is wrong: y is 0, but should be 1" in report
    command = shlex.split(re.search(r"to see it, run: OPC_ISA=baseline opc (.*)", report)[1])
    assert command[-1] == "x=[0,0,0,0,0,1]"
    assert opc(*command, env=env).stdout.endswith("= 0\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "pattern", "replacement", "words"),
    [
        ("y = exp(x)", r"\bexp\(", "1.000001f * exp (", "but should be"),
        ("y = max(x, 1)", r"\bmax\(", "greaterOf(", "is 1, but should be nan"),
        ("y = x + float32(1 / int32(x))", r"int32_t\{0\}", "int32_t{-1234567}", "should fail with"),
        ("y = x * 2", r"x_\.dense\(\)", "true", "strides"),
    ],
)
def test_subtle_mistakes_are_caught(case, tmp_path, body, pattern, replacement, words):
    path = case(f"op F(x float32[..., D]) (y float32[..., D]) {{ {body} }}")
    assert words in opc("test", path, env=sabotaged(tmp_path, pattern, replacement), status=1).stderr


@pytest.mark.slow
def test_a_gradient_is_tested_with_outputs_that_are_not_wanted(case, tmp_path):
    path = case("@grad\nop Times(a, b float32[...]) (y float32[...]) { y = a * b }")
    env = sabotaged(tmp_path, r"if \(wanted\.any\(0x2\)\)", "if (wanted.any(0x1))")
    assert "is wrong: with unwanted = 1, d_b" in opc("test", path, "TimesGrad", env=env, status=1).stderr


def test_it_meets_requirements_and_reports_each_op(case):
    path = case("""
        op Narrow(x int8[D], w int8[N]) (y int8[]) {
            attr k int64
            attr rate float32
            require D == 3 * k + N && N % 7 == 2 && k > 20, "sizes"
            require rate > 0.25 && rate < 0.3, "rate"
            y = x[D - 1] + w[k - 20]
        }
        op Never(x int8[D]) (y int8[]) {
            require D * D == 2, "no size is"
            y = x[0]
        }
        op Handwritten(x float32) (y float32)
    """)
    done = opc("test", path, "--format", "json", env=BASELINE, status=1)
    report = json.loads(done.stdout)
    narrow, never = report["tests"]
    assert narrow["passed"] and narrow["values"] > 20 and narrow["errors"] > 0
    assert (never["op"], never["passed"]) == ("Never", False)
    assert [each["message"] for each in report["diagnostics"]] == ["no result of Never could be compared"]
    assert opc("test", path, "--format", "json", env=BASELINE, status=1).stdout == done.stdout
    assert opc("test", path, "--format", "json", "--seed", 2, env=BASELINE, status=1).stdout != done.stdout
    assert opc("test", path, "Handwritten").stdout == "skip  Handwritten: it has no body\n"
    assert "has no op named Other" in opc("test", path, "Other", status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_right_kernels_pass(path):
    assert "\nok    " in opc("test", path, "--gradient-only").stdout


@pytest.mark.slow
@pytest.mark.parametrize("stem", ["runs", "lists", "batch", "filters", "loops", "scans", "slices"])
def test_forward_mode_and_the_second_order_pass(stem):
    path = ROOT / "tests" / "ops" / f"{stem}.op"
    ops = re.findall(r"^@grad\nop (\w+)", path.read_text(), re.MULTILINE)[::4]
    names = [op + suffix for op in ops for suffix in ("Jvp", "Hvp", "Jvp2")]
    report = opc("test", path, *names, env=BASELINE | {"CXXFLAGS": "-O0"}).stdout
    assert len(re.findall(r"^ok .* [1-9]\d* derivatives?$", report, re.MULTILINE)) == len(names) > 0


@pytest.mark.slow
@pytest.mark.parametrize("target", ["386", "arm64", "arm", "riscv64", "ppc64le", "mips"])
def test_another_target(target):
    done = opc("test", ROOT / "tests" / "ops" / "forms.op", "Swap", "Softmax", "--target", target)
    assert done.stdout.startswith(f"on {target},") and done.stdout.count("\nok    ") == 2

"""What the marked cases cannot show: columns, several files, and input that must not crash or hang."""

import json
import random
import re
import subprocess
import sys

import pytest

from support import OPC, ROOT, opc

SHAPED = ".SetShapeFn(F);\n"


def check(folder, files, *arguments):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    done = opc("check", *(arguments or ["."]), "--format", "json", status=None, cwd=folder, timeout=60)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["diagnostics"]


def codes(*arguments):
    return [d["code"] for d in check(*arguments)]


@pytest.mark.parametrize(
    "spec", ['"T: {flaot}"', r'"T:\t{\x64ouble, " /* é */ "flaot}"', 'R"(T: {half,\n flaot})"', '"T: \\\r\n{flaot}"']
)
def test_caret_is_inside_the_literal(tmp_path, spec):
    source = f'#define TYPES {spec}\n\tREGISTER_OP("A").Attr(TYPES){SHAPED}'
    [found] = check(tmp_path, {"a.cc": "\ufeff" + source})
    before = source[: source.index("flaot")].split("\n")
    assert (found["line"], found["column"]) == (len(before), len(before[-1]) + 1)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_in_a_raw_string(tmp_path, end):
    (tmp_path / "a.cc").write_bytes('REGISTER_OP("A").Doc(R"(Short.\n\nOne\ntwo)");'.replace("\n", end).encode())
    assert 'description: "One\\ntwo"' in opc("export", tmp_path / "a.cc").stdout


def test_caret_is_on_the_forbidden_type(tmp_path):
    kernel = 'REGISTER_KERNEL_BUILDER(Name("A").TypeConstraint<int32>("T"), Op);'
    found = check(tmp_path, {"a.cc": f'REGISTER_OP("A").Attr("T: {{float}}"){SHAPED}{kernel}'})
    assert [d["column"] for d in found if d["code"] == "kernel-mismatch"] == [kernel.index("int32") + 1]


def test_caret_is_on_a_quoted_argument(tmp_path):
    source = f'#define OP(name, type) REGISTER_OP(#name).Input("x: " #type){SHAPED}OP(A, flaot)'
    [found] = check(tmp_path, {"a.cc": source})
    assert (found["line"], found["column"]) == (2, 7)


def test_a_file_whose_macros_are_unknown_is_not_passed_over(tmp_path):
    files = {
        "ops.cc": f'REGISTER_OP("A"){SHAPED}REGISTER_OP("B"){SHAPED}REGISTER_KERNEL_BUILDER(Name("B"), Op);',
        "a.cc": '#include "tensorflow/core/kernels/cwise_ops_common.h"\nREGISTER(UnaryOp, CPU, "A", abs, float);',
    }
    assert codes(tmp_path, files) == ["unresolved-registration"]


def test_files_of_a_run_are_one_program(tmp_path):
    kernel = 'REGISTER_KERNEL_BUILDER(Name("A").Device(DEVICE_CPU).TypeConstraint<type>("T"), Op)'
    files = {
        "ops/a.h": f'#pragma once\nREGISTER_OP("A").Attr("T: {{float, double, half}}"){SHAPED}',
        "ops/a.cc": '#include "a.h"\n#include "../ops/a.h"',
        "kernels/macros.h": f'#include "ops/a.h"\n#define SERVE(type) {kernel}',
        "kernels/cpu.cc": '#include "macros.h"\nSERVE(float);',
        "kernels/gpu.cu": '#include "macros.h"\n#if GOOGLE_CUDA\nSERVE(double);\n#endif',
    }
    assert [d["message"] for d in check(tmp_path, files, ".", "-I.")] == ["A has no kernel for T = double | half"]
    assert [d["message"] for d in check(tmp_path, {}, ".", "-I.", "-DGOOGLE_CUDA")] == ["A has no kernel for T = half"]
    assert codes(tmp_path, {}, "ops") == []
    assert codes(tmp_path, {"ops/b.cc": f'REGISTER_OP("A"){SHAPED}'}, "ops") == ["duplicate-op"]


def test_kernels_are_held_against_an_op_list(tmp_path):
    files = {
        "ops.pbtxt": 'op { name: "A" } op { name: "B" }',
        "a.cc": 'REGISTER_KERNEL_BUILDER(Name("A").TypeConstraint<float>("T"), Op);',
    }
    assert codes(tmp_path, files) == ["kernel-mismatch"]


def test_a_folder_may_hold_other_files(tmp_path):
    files = {
        "graph.pbtxt": 'node { name: "x" op: "Const" }',
        "api_def.pbtxt": 'op {\n  graph_op_name: "A"\n}',
        "broken.cc": b"#if\n#else\n#else\n\xff\x00/*",
        "ops.pbtxt": '# ops\nop { name: "a" }',
    }
    assert codes(tmp_path, files) == ["invalid-op-name"]
    assert codes(tmp_path, {}, "graph.pbtxt") == ["unknown-field"]


def failures(folder, *flags):
    """The errors that each command gives for `src`, which must be the same."""
    (folder / "old.pbtxt").write_text('op { name: "B" }')
    found = set()
    for command in (["check"], ["export", "-o", "out.pbtxt"], ["import", "-o", "out.op"], ["compat", "old.pbtxt"]):
        done = opc(*command, "src", *flags, "--format", "json", status=1, cwd=folder)
        errors = [d for d in json.loads(done.stdout)["diagnostics"] if d["severity"] == "error"]
        found.add(tuple((d["code"], d["file"], d["line"], d["message"]) for d in errors))
    assert not list(folder.glob("out.*"))
    [same] = found
    return list(same)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cc", 'REGISTER_OP("A");'),
        ("a.h", 'REGISTER_OP("A");'),
        ("included.h", "#define WITH_A"),
        ("a.pbtxt", 'op { name: "A" }'),
    ],
)
def test_wide_text_is_refused(tmp_path, name, text, encoding):
    files = {
        f"src/{name}": text.encode(encoding),
        "src/b.cc": f'#include "included.h"\nREGISTER_OP("B"){SHAPED}',
        "src/resource.h": "#define IDI_ICON 1".encode(encoding),
        "src/graph.pbtxt": 'node { name: "x" }'.encode(encoding),
    }
    check(tmp_path, files)
    assert failures(tmp_path) == [("bad-encoding", f"src/{name}", 1, f"the file is {encoding[:6].upper()}, not UTF-8")]


def test_a_reached_error_directive_fails(tmp_path):
    files = {
        "src/b.cc": f'#include "gpu.h"\nREGISTER_OP("B"){SHAPED}',
        "src/gpu.h": '#if !GPU\n  #  error \\\r\n  "needs a GPU" // why\n#elif __cplusplus < 201703L\n#error\n#endif',
    }
    assert codes(tmp_path, files, "src", "-DGPU") == []
    assert failures(tmp_path) == [("error-directive", "src/gpu.h", 2, '#error "needs a GPU" is reached')]


@pytest.mark.parametrize("condition", ["UNKNOWN(1)", "TWO(1)"])
def test_an_export_does_not_leave_out_ops(tmp_path, condition):
    source = f'#define TWO(a, b) 1\nREGISTER_OP("B"){SHAPED}#if {condition}\nREGISTER_OP("A"){SHAPED}#endif'
    assert codes(tmp_path, {"a.cc": source}) == ["unresolved-registration"]
    assert "error[incomplete-registration]" in opc("export", tmp_path / "a.cc", status=1).stderr


def test_include_cycle(tmp_path):
    files = {"a.cc": f'#include "b.h"\nREGISTER_OP(NAME){SHAPED}', "b.h": '#include "a.cc"\n#define NAME "a"'}
    assert codes(tmp_path, files) == ["invalid-op-name"]


FAULTS = ["TWO(1)", "TWO(1, 2, 3)", "QUOTE(TWO(1))", "#endif", "#else", "TWO(_Prag, ma)", "TWO(#, #)", "TWO(a ## b, c)"]


@pytest.mark.parametrize("fault", FAULTS)
def test_reading_goes_on_after_a_preprocessing_fault(tmp_path, fault):
    macros = "#define TWO(a, b) a##b\n#define QUOTE_(x) #x\n#define QUOTE(x) QUOTE_(x)\n"
    found = check(tmp_path, {"a.cc": f'{macros}{fault}\n;\nREGISTER_OP("a"){SHAPED}'})
    assert [(d["line"], d["code"]) for d in found] == [(4, "unresolved-registration"), (6, "invalid-op-name")]


def test_both_branches_are_never_read(tmp_path):
    source = f'#define TWO(a, b) 1\n#if TWO(1)\nREGISTER_OP("A"){SHAPED}#else\nREGISTER_OP("A"){SHAPED}#endif'
    assert codes(tmp_path, {"a.cc": source}) == ["unresolved-registration"]


LEAST = "(-9223372036854775807 - 1)"
# The value of each condition; None if it cannot be evaluated.
CONDITIONS = {
    f"{LEAST} % -1": None,
    f"{LEAST} / -1": None,
    f"{LEAST} MODULO (1 - 2)": None,
    f"1 / ({LEAST} % 0xFFFFFFFFFFFFFFFF)": False,
    "1 / 0": None,
    "1" + "/1" * 200: True,
    "(" * 250 + "1" + ")" * 250: True,
    "6 / -1 == -6": True,
    "(1 < 2) + 5 == 6": True,
    "(1 < 2) == 2": False,
    "~0 < 0": True,
    "-1 < 0u": False,
    "0u - 1 == 18446744073709551615u": True,
    "(1 ? -1 : 0u / 0) > 0": True,
    "0 && 1 / 0": False,
    "1 / (1 / 0 + 1)": None,
    "1 << 64": None,
    "18446744073709551616": None,
    "1.5": None,
    "09": None,
    "(1": None,
    "1 ? 1": None,
    "1 1": None,
    "1'000 == 0x3e8 && 010 == 0b1000": True,
    "not 0 and (6 bitand 3) not_eq compl 0": True,
    r"'\n' == 10 && '+' == 43 && '\'' == 39 && 'a' == 97 && !'\0'": True,
    "'é' < 0": None,
    "L'a' == 97": True,
    "'ab' > 0": None,
    "9223372036854775807 + 1": None,
    "1 || 1 / 0": True,
    "defined": None,
    "defined(": None,
    "__has_include": None,
    "__has_include(": None,
    "7 % -4 == 3 && 12 / (1 - 4) - 1 == -5 && 3 / (1 < 2) == 3": True,
    "true && !false": True,
    "NOTHING 1 NOTHING": True,
    'HAS("a.cc") && HAS(<tensorflow/core/framework/op.h>)': True,
    'HAS("missing.h") || HAS(<a.cc>)': False,
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_condition(tmp_path, condition):
    macros = "#define MODULO %\n#define NOTHING\n#define HAS(name) __has_include(name)\n"
    source = f'{macros}#if {condition}\nREGISTER_OP("a"){SHAPED}#endif'
    expected = {None: ["unresolved-registration"], True: ["invalid-op-name"], False: []}
    assert codes(tmp_path, {"a.cc": source}) == expected[CONDITIONS[condition]]


def random_condition(rng, depth):
    """Its operands are so small, and its shifts and divisors such, that its value is defined."""
    if depth == 0:
        return rng.choice(["0", "1", "2", "5", "0u", "1u", "3UL", "0x9", "07", "true", "UNKNOWN"])
    x, y, z = (random_condition(rng, rng.randrange(depth)) for _ in range(3))
    sign = rng.choice(["+", "-", "*", "&", "|", "^", "&&", "||", "==", "!=", "<", "<=", ">", ">="])
    bounded = rng.choice(["<< 2", ">> 1u", "<< true", "/ -1", "/ 2u", "% -3"])
    forms = [f"{rng.choice('+-~!')} {x}", f"(({x}) {bounded})", f"({x} ? {y} : {z})", f"{x} ? {y} : {z}"]
    return rng.choice(forms + [f"{x} {sign} {y}", f"({x} {sign} {y})"] * 3)


def test_conditions_agree_with_the_compiler(tmp_path):
    rng = random.Random(1)
    conditions = [f"({random_condition(rng, 4)}) {test}" for _ in range(500) for test in ("", "< 0", "& 2")]
    source = "".join(f'#if {text}\nREGISTER_OP("A{i}");\n#endif\n' for i, text in enumerate(conditions))
    (tmp_path / "a.cc").write_text(source)
    expected = subprocess.check_output(["c++", "-E", "-w", tmp_path / "a.cc"], text=True)
    done = opc("export", tmp_path / "a.cc")
    taken = [{conditions[int(i)] for i in re.findall(r'"A(\d+)"', text)} for text in (done.stdout, expected)]
    assert (taken[0], done.stderr) == (taken[1], "")
    assert 200 < len(taken[1]) < 1000


# In each, NAME comes to "Right".
EXPANSIONS = {
    "empty macros in a row": f'#define E()\n#define NAME {"E()" * 50_000} "Right"',
    "macros that name each other": f'#define A() B\n#define B() A\nA{"()" * 50_000}\n#define NAME "Right"',
    "optional parts in a row": f'#define F(...) __VA_OPT__(,)\n#define NAME {"F()" * 300} "Right"',
    "dots in a variadic macro": '#define F(a, ...) catch (...) a\nF(1)\n#define NAME "Right"',
    "parameter named as a directive": "#define F(lines, iface) #lines #iface\n#define NAME F(Ri, ght)",
    "after a malformed definition": '#define F(a b)\n#ifndef NAME\n#define NAME "Right"\n#endif',
    "after an empty include": '#include\n#ifndef NAME\n#define NAME "Right"\n#endif',
    "after an empty test": '#ifdef\n#else\n#define NAME "Right"\n#endif',
    "header named by a macro": '#define HEADER "name.h"\n#include HEADER',
}


@pytest.mark.parametrize("name", EXPANSIONS)
def test_expansion(tmp_path, name):
    (tmp_path / "name.h").write_text('#define NAME "Right"')
    (tmp_path / "a.cc").write_text(EXPANSIONS[name] + "\nREGISTER_OP(NAME);")
    done = opc("export", tmp_path / "a.cc")
    assert (done.stdout, done.stderr) == ('op {\n  name: "Right"\n}\n', "")


@pytest.mark.parametrize("rest", ["(...) __VA_OPT__(a (b)", " __VA_OPT__(a b", "(a b)", "(a..., b)", "(a, "])
def test_malformed_definition(tmp_path, rest):
    found = check(tmp_path, {"a.cc": f'#define M{rest} REGISTER_OP("B"\nREGISTER_OP("a"){SHAPED}'})
    assert [(d["line"], d["code"]) for d in found] == [(1, "unresolved-registration"), (2, "invalid-op-name")]


def test_pasted_optional_part_is_refused(tmp_path):
    [found] = check(tmp_path, {"a.cc": f'#define F(a, ...) a ## __VA_OPT__(b)\nF(1)\n;REGISTER_OP("A"){SHAPED}'})
    assert (found["line"], found["message"]) == (2, "this cannot be preprocessed: __VA_OPT__ follows # or ##")


@pytest.mark.parametrize("length, found", [(500, []), (600, ["unresolved-registration"])])
def test_constants_of_a_namespace_with_a_huge_name_are_unknown(tmp_path, length, found):
    source = f'namespace {"n" * length} {{\nconst char kName[] = "A";\nREGISTER_OP(kName){SHAPED}}}'
    assert codes(tmp_path, {"a.cc": source}) == found


def test_memory_is_reused_from_one_source_to_the_next(tmp_path):
    (tmp_path / "h.h").write_text(
        "".join(f"#if 0\n{'a ' * 50}\n#endif\n#define A{i} {'b ' * 50}\n" for i in range(200))
    )
    sources = [tmp_path / f"a{i}.cc" for i in range(40)]
    for source in sources:
        source.write_text(f'#include "h.h"\nREGISTER_OP("{source.stem.upper()}"){SHAPED}')

    def peak_kib(files):
        # A child's peak starts at its parent's size, so the parent is a fresh interpreter.
        script = "import resource as r, subprocess, sys\nsubprocess.check_call(sys.argv[1:])\n"
        script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        return int(subprocess.check_output([sys.executable, "-c", script, OPC, "check", *files]))

    assert peak_kib(sources) - peak_kib(sources[:2]) < 20_000


def test_quoted_words_survive_stringizing(tmp_path):
    (tmp_path / "a.cc").write_text("#define S(...) #__VA_ARGS__\nREGISTER_OP(\"A\").Attr(S(m: {'sum', 'a+b'}));")
    assert 's: "sum" s: "a+b"' in " ".join(opc("export", tmp_path / "a.cc").stdout.split())


def test_last_key_of_an_entry_counts(tmp_path):
    (tmp_path / "a.cc").write_text(
        """REGISTER_OP("A").Attr("f: func = { attr { key: 'U' value { i: 1 } key: 'T' } }");"""
    )
    assert 'attr { key: "T" value { i: 1 } }' in " ".join(opc("export", tmp_path / "a.cc").stdout.split())


def test_a_registration_is_no_call_of_the_one_before(tmp_path):
    found = check(tmp_path, {"a.cc": 'REGISTER_OP("A").REGISTER_OP("B").REGISTER_OP("C")' + SHAPED})
    assert [d["message"] for d in found] == ["the rest of this registration cannot be resolved"] * 2


def chain(template, length):
    return "".join(template.format(n=n + 1, p=n) for n in range(length))


PAST_A_LIMIT = {
    "nested messages": {"a.pbtxt": "op {" * 100_000},
    "nested default": {"a.cc": f'REGISTER_OP("A").Attr("f: func = {{{"attr { value { func {" * 10_000}"){SHAPED}'},
    "macro chain": {"a.cc": chain("#define M{n} M{p}\n", 1000) + "REGISTER_OP(M1000);"},
    "doubling macros": {"a.cc": chain("#define M{n} M{p} M{p}\n", 64) + "REGISTER_OP(M64);"},
    "copied argument": {"a.cc": f"#define M(x) {'x ' * 2000}\nREGISTER_OP(M(M(M(M(1)))));"},
    "doubling token": {"a.cc": f"#define P(x) x##x\n#define D(x) P(x)\nREGISTER_OP({'D(' * 64}a{')' * 64});"},
    "chain of pastes": {"a.cc": f"#define P(x) {'x##' * 20_000}x\nREGISTER_OP(P(a));"},
    "many pastes": {"a.cc": "#define M0 a##b\n" + chain("#define M{n} M{p} M{p}\n", 15) + "REGISTER_OP(M15);"},
    "many numbers": {"a.cc": f"#define M {'1 ' * 300}\nREGISTER_OP({'M ' * 300});"},
    "huge quotation": {"a.cc": f"#define Q(x) #x\nREGISTER_OP(Q({'a ' * 50_000}));"},
    "many parameters": {"a.cc": f"#define M({chain('p{n}, ', 1024)}last)\nREGISTER_OP(1);"},
    "many optional parts": {"a.cc": f"#define M(...) {'__VA_OPT__() ' * 1025}\nREGISTER_OP(1);"},
    "doubling includes": {"a.cc": 'REGISTER_OP("A");\n#include "40.h"'}
    | {f"{n + 1}.h": f'#include "{n}.h"\n' * 2 for n in range(40)},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit(tmp_path, name):
    assert codes(tmp_path, PAST_A_LIMIT[name]) == ["limit-exceeded"]


@pytest.mark.parametrize("depth", [250, 100_000])
def test_deep_condition(tmp_path, depth):
    source = f'#if {"(" * depth}0{")" * depth}\nREGISTER_OP("a");\n#endif'
    assert codes(tmp_path, {"a.cc": source}) == ([] if depth < 256 else ["unresolved-registration"])


@pytest.mark.parametrize("directive", [f"#if {'OPEN ' * 200}", f"#if {'MAYBE() ' * 100}", "#include OPEN OPEN OPEN"])
def test_directive_made_deep_by_macros(tmp_path, directive):
    macros = f"#define OPEN {'(' * 500}\n#define MAYBE(...) __VA_OPT__(1) OPEN\n"
    source = f'{macros}{directive}\n#endif\nREGISTER_OP("A");'
    assert codes(tmp_path, {"a.cc": source}) == ["unresolved-registration"]


@pytest.mark.slow
def test_damaged_files_never_crash(tmp_path):
    generator = random.Random(4)
    samples = [path for path in sorted((ROOT / "tests/cases/tensorflow").iterdir()) if path.suffix in (".cc", ".pbtxt")]
    for number in range(200):
        sample = generator.choice(samples)
        text = bytearray(sample.read_bytes())
        for _ in range(generator.randint(1, 8)):
            at, source = generator.randrange(len(text)), generator.randrange(len(text))
            text[at : at + generator.randint(0, 12)] = text[source : source + generator.randint(0, 12)]
        (tmp_path / f"{number}{sample.suffix}").write_bytes(text)
    assert "duplicate-op" in codes(tmp_path, {})

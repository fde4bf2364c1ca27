"""What the marked cases of cases/torch cannot show: columns, several files, conversion, and sizes."""

import json
import subprocess
import sys

import pytest
from test_tensorflow_sources import check, codes

from support import OPC, ROOT, opc

SQUARE = 'TORCH_LIBRARY(acme, m) { m.def("square(Tensor x) -> Tensor").impl("square", c10::kCPU, f); }'
WRITER = "void attend(at::Tensor& out, at::Tensor& cache) { cache.add_(1); }"
ATTEND = """void attend(at::Tensor& out, at::Tensor& kv);
TORCH_LIBRARY(acme, m) { m.def("attend(Tensor! out, Tensor kv) -> ()", &attend); }"""


def test_the_fix_mends_the_literal(tmp_path):
    source = '#define ARGS "Tensor! x,\\t" /* é */ "double by"\n\tTORCH_LIBRARY(a, m) { m.def("f(" ARGS ") -> ()"); }'
    [found] = check(tmp_path, {"a.cu": "\ufeff" + source.replace("\n", "\r\n")})
    assert (found["line"], found["column"]) == (1, source.index("double") + 1)
    assert found["helps"] == ["write `f(Tensor! x, float by) -> ()`"]
    assert found["fix"]["replacement"] == "float"


@pytest.mark.parametrize(
    ("python", "counts"),
    [
        ('register_fake("acme::square")', True),
        ("lib.impl('square', f, 'Meta')", True),
        ('register_fake(f"{NAMESPACE}::squ{rest}")', True),
        ('impl(lib, f"squa{rest}", "Meta")', True),
        ('register_fake("%s::square" % NAMESPACE)', True),
        ('print(f"{word}e")', False),
        ('register_fake("other::square")', False),
        ('register_fake("acme::square.out")', False),
        ('register_fake(f"acme::{name}")', False),
        ('# "acme::square"\n"""Takes the square of it."""', False),
    ],
)
def test_python_may_fake_an_op(tmp_path, python, counts):
    assert codes(tmp_path, {"a.cpp": SQUARE, "pkg/ops.py": python}) == ([] if counts else ["no-fake-kernel"])


def test_a_source_for_another_device_may_serve_an_op(tmp_path):
    assert codes(tmp_path, {"a.cpp": SQUARE.replace("m.def(", 'm.def("flush() -> int").def(')}) != ["no-fake-kernel"]
    assert codes(tmp_path, {"mps/b.mm": 'TORCH_LIBRARY_IMPL(acme, MPS, m) { m.impl("flush", f); }'}) == [
        "no-fake-kernel"
    ]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({"b.cu": WRITER}, ["undeclared-write"]),
        ({"b.cu": "static " + WRITER}, []),
        ({"b.cu": "namespace other {" + WRITER + "}"}, []),
        ({"b.cu": WRITER.replace("cache)", "cache, int n)")}, []),
        ({"b.cu": WRITER, "c.cpp": WRITER.replace("cache.add_(1);", "")}, []),
    ],
)
def test_a_kernel_in_another_file(tmp_path, others, expected):
    assert codes(tmp_path, {"a.cpp": ATTEND} | others) == expected


@pytest.mark.parametrize("pattern", ["old", "old/", "./src/old", "*_v1.cpp", "src/*/ops_*", "ops_v1.cpp"])
def test_exclude_leaves_out_an_alternative(tmp_path, pattern):
    library = 'TORCH_LIBRARY(acme, m) { m.def("f() -> int"); }'
    files = {"src/ops.cpp": library, "src/old/ops_v1.cpp": library}
    assert sorted(codes(tmp_path, files)) == ["duplicate-library", "duplicate-op"]
    assert codes(tmp_path, {}, "src", "--exclude", pattern) == []


def test_the_build_names_the_namespace(tmp_path):
    library = 'TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, m) { m.def("f() -> int"); }'
    assert codes(tmp_path, {"a.cpp": library, "b.cpp": library}) == []
    assert "duplicate-library" in codes(tmp_path, {}, ".", "-D", "TORCH_EXTENSION_NAME=_C")
    export = ("export", tmp_path / "a.cpp", "--for", "torch")
    assert "incomplete-registration" in opc(*export, status=1).stderr
    assert opc(*export, "-DTORCH_EXTENSION_NAME=_C").stdout == "_C::f() -> int\n"


def test_a_template_of_a_generator_gets_one_warning(tmp_path):
    template = 'TORCH_LIBRARY(acme, m) {\n{%- if a %}\nm.def("f() -> int");\n{%- else %}\nm.def("f(");\n{%- endif %}\n}'
    [found] = check(tmp_path, {"a.cpp": template, "b.cpp": SQUARE})
    assert (found["code"], found["line"]) == ("unresolved-registration", 2)


def test_a_baseline_stands_in_only_for_missing_definitions(tmp_path):
    baseline = {"old.schemas": "acme::square(Tensor x, int n) -> Tensor\n"}
    kernel = 'at::Tensor f(at::Tensor x);\nTORCH_LIBRARY_IMPL(acme, Meta, m) { m.impl("square", f); }'
    assert codes(tmp_path, baseline | {"a.cpp": kernel}) == ["signature-mismatch"]
    assert codes(tmp_path, {"b.cpp": SQUARE}) == []


def test_each_framework_is_converted_without_the_other(tmp_path):
    (tmp_path / "a.cc").write_text(SQUARE)
    assert "add --for torch" in opc("export", tmp_path, status=2).stderr
    (tmp_path / "b.cc").write_text('REGISTER_OP("Flush");\nTORCH_LIBRARY(lost, m) { m.def(computed()); }')
    baseline = tmp_path / "released.pbtxt"
    opc("export", tmp_path, "-o", baseline)
    assert opc("compat", "--forward", baseline, tmp_path, "--exclude", baseline.name).stderr == ""


def test_an_inferred_schema(tmp_path):
    (tmp_path / "a.cpp").write_text(
        "std::tuple<torch::Tensor, int64_t> pair(torch::Tensor x, std::optional<double> by);\nbool flag();\n"
        'static auto all = torch::RegisterOperators().op("a::pair", &pair).op("a::flag", [] { return flag(); });'
    )
    assert opc("export", tmp_path, "--for", "torch").stdout == (
        "a::pair(Tensor _0, float? _1) -> (Tensor _0, int _1)\na::flag() -> bool _0\n"
    )


SCHEMAS = """\
acme::plain(Tensor x, float by=2.0, bool on=False) -> Tensor
acme::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)
acme::add_Tensor(Tensor(a)[] any, Tensor?[] ref, Tensor!? int64, int[2] nil=1) -> Tensor(a)[]
acme::_make(SymInt[] size, *, ScalarType dtype=half, Device? device=None, str mode='a\\'\\n') -> (Tensor, int n)
acme::maybe(Tensor[]? all=None) -> int
other::first(t[] items, Dict(str, Tensor) named, ...) -> ...
acme::twice(Tensor x, Tensor x) -> ()  # opc: allow duplicate-argument, no-effect
"""


def test_schemas_come_back_through_the_op_language(tmp_path):
    (tmp_path / "a.schemas").write_bytes(b"\xef\xbb\xbf" + SCHEMAS.replace("\n", "\r\n").encode())
    imported = tmp_path / "acme.op"
    opc("import", tmp_path / "a.schemas", "-o", imported)
    assert imported.read_text().count("@torch") == 6 and "attr dtype type = float16" in imported.read_text()
    opc("fmt", "--check", imported)
    assert opc("export", imported, "--for", "torch", "-Werror").stdout == SCHEMAS
    for old, new in [(tmp_path / "a.schemas", imported), (imported, tmp_path / "a.schemas")]:
        assert opc("compat", "--forward", old, new).stderr == ""
    opc("gen", imported, "-o", tmp_path)
    subprocess.run(["c++", "-std=c++17", "-fsyntax-only", "-I.", "acme_kernels.cc"], cwd=tmp_path, check=True)


def test_a_kept_schema_that_no_longer_fits_is_reported(tmp_path):
    (tmp_path / "a.op").write_text('@torch(schema = "f(Tensor x) -> Tensor")\nop F(x, w float32) (y float32)')
    done = opc("export", tmp_path / "a.op", "--for", "torch")
    assert done.stdout == "a::f(Tensor x) -> Tensor\n" and "not-exported" in done.stderr


def test_the_bindings_own_schemas_pass(tmp_path):
    opc("export", "examples", "--exclude", "handwritten", "-o", tmp_path / "all.schemas", cwd=ROOT)
    assert "rms_norm::rms_norm_grad(" in (tmp_path / "all.schemas").read_text()
    assert codes(tmp_path, {}) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("(int a, int[2] k=1) -> Tensor?", "(SymInt a, int[2] k=[1, 1], bool b=False) -> Tensor", []),
        ("(*, int a) -> ()", "(int a) -> ()", []),
        ("(int a) -> ()", "(*, int a) -> ()", ["argument-changed"]),
        ("(int a) -> ()", "(Scalar? a) -> ()", ["needs-new-version"]),
        ("(int a) -> ()", "(int a=1) -> ()", ["needs-new-version"]),
        ("(int a) -> ()", "(int a, int[] b=[]) -> ()", ["needs-new-version"]),
        ("(int[] a) -> ()", "(Scalar[] a) -> ()", ["argument-changed"]),
        ("(Scalar a=1) -> ()", "(Scalar a=1.0) -> ()", ["default-changed"]),
        ("(float a=1) -> ()", "(float a=1.0) -> ()", []),
        ("(Tensor(a!) x) -> ()", "(Tensor(b!) x) -> ()", ["argument-changed"]),
        ("(*, Tensor! out) -> ()", "(int a=0, *, Tensor! out) -> ()", []),
        ("(*, Tensor! out) -> ()", "(*, Tensor! out, Tensor! more) -> ()", ["needs-new-version", "required-out-added"]),
        ("() -> Tensor", "() -> Tensor?", ["argument-changed"]),
        ("() -> int", ".v2() -> int", ["needs-new-version", "op-removed"]),
    ],
)
def test_compatibility(tmp_path, old, new, expected):
    for name, schema in (("old", old), ("new", new)):
        (tmp_path / f"{name}.schemas").write_text(f"a::f{schema}\n")
    done = opc("compat", "old.schemas", "new.schemas", "--format", "json", status=None, cwd=tmp_path)
    assert sorted(found["code"] for found in json.loads(done.stdout)["diagnostics"]) == expected


@pytest.mark.parametrize(
    "type",
    ["(" * 300 + "int" + ")" * 300, "int" + "[]" * 10**5, "Tensor(" + "a|" * 10**5 + "a)"],
    ids=["tuple", "list", "alias"],
)
def test_a_type_that_nests_too_deeply(tmp_path, type):
    assert codes(tmp_path, {"a.schemas": f"a::f({type} x) -> int"}) == ["limit-exceeded"]


def test_a_chain_of_constants_takes_linear_memory(tmp_path):
    chain = "".join(f'const std::string k{i + 1} = k{i} + "int a{i}, ";\n' for i in range(10_000))
    use = 'TORCH_LIBRARY(a, m) { m.def((k10000 + "double last) -> int").c_str()); }'
    (tmp_path / "a.cpp").write_text(f'const std::string k0 = "f(";\n{chain}{use}')
    # A child starts with its parent's peak, so a small process stands between.
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]);"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", script, OPC, "check", tmp_path], capture_output=True, text=True)
    assert "float last" in done.stderr
    assert int(done.stdout) < 200 * 1024

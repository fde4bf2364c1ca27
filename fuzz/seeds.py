"""The first inputs of each target, from the project's own tests, examples and manual."""

import hashlib
import io
import json
import random
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
MOST_BYTES = 4096
FENCE = re.compile(r"^( *)```(\w+)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def texts(*patterns: str) -> Iterator[str]:
    for pattern in patterns:
        for path in sorted(ROOT.glob(pattern)):
            yield path.read_text(encoding="utf-8")


def sources(language: str, *patterns: str) -> Iterator[str]:
    """Files and fenced examples, whole and by paragraph: a short input runs faster, and has fewer errors to mend."""
    pages = texts("docs/*.md", "diagnostics/catalogue/*/*.md")
    fences = [textwrap.dedent(match[3]) for page in pages for match in FENCE.finditer(page) if match[2] == language]
    for marked in [*texts(*patterns), *fences]:
        text = re.sub(r" *(//|#) (error|warning|note): .*", "", marked)
        yield text
        yield from re.split(r"(?<=\n)\n+(?=\S)", text)


def op() -> Iterator[str]:
    yield 'import "library.op"\nconst A = library.Twice(library.Eps)\nop B[T library.Small](x T) (y T)\n'
    yield from sources("op", "examples/**/*.op", "tests/**/*.op")


def pbtxt() -> Iterator[str]:
    for text in sources("pbtxt", "tests/**/*.pbtxt"):
        yield text
        yield from re.split(r"(?<=\n)(?=op\b)", text)


def tangled_macros(seed: int) -> str:
    """Macros that use each other at random. A change of bytes seldom gets that far."""
    chance = random.Random(seed)
    names = ["A", "B", "F", "G", "V", "N", "x", "y"]
    plain = ["1", "-1", "'a'", '"s"', ",", ",", "##", "##"]
    rare = ["#", "...", "/", "%", "<", ">", "__VA_ARGS__", "__LINE__", "_Prag", "ma", "defined", "(", ")"]
    calls = ["F", "G", "V", "N", "", "__VA_OPT__", "defined", "__has_include"]

    def part(depth: int) -> str:
        if depth > 0 and chance.random() < 0.35:
            return f"{chance.choice(calls)}({text(depth - 1)})"
        return chance.choice(chance.choice([names, names + plain, names + plain + rare]))

    def text(depth: int = 2) -> str:
        return "".join(part(depth) + chance.choice([" ", " ", ""]) for _ in range(chance.randrange(5)))

    heads = ["A", "B", "F(x)", "G(x, y)", chance.choice(["V(...)", "V(x, ...)", "V(x...)"]), "N()"]
    uses = ["{}", "{}", "{}", "REGISTER_OP({});", 'REGISTER_OP("A").Doc(F({}));', "#include {}"]
    lines = [f"#define {head} {text()}" for head in heads] + [chance.choice(uses).format(text(3)) for _ in range(20)]
    # A faulty condition may end the reading.
    return "\n".join([*lines, 'REGISTER_OP("B");', *(f"#if {text()}\n#endif" for _ in range(4))])


def cc() -> Iterator[str]:
    yield from map(tangled_macros, range(40))
    yield '#include "header.h"\nREGISTER_OP(kName).Attr("T: {half, float}");\nTF_CALL_half(SERVE)\n'
    for text in sources("cc", "tests/cases/**/*.cc"):
        if "REGISTER" in text:
            yield text
            yield from re.findall(r"^REGISTER_OP\(.*?;$", text, re.MULTILINE | re.DOTALL)
        elif "TORCH_LIBRARY" in text or "RegisterOperators" in text:
            yield text
        else:
            yield text + 'REGISTER_OP("A");\n'


def schemas() -> Iterator[str]:
    for text in sources("schemas", "tests/**/*.schemas"):
        yield text
        yield from text.splitlines()


def npy() -> Iterator[bytes]:
    for dtype in ["?", "i1", ">u2", "<i4", ">i8", "<f2", ">f4", "<f8", "<c8", ">c16", "S3", ">U2", "V1", "V2"]:
        for shape, version in [((), (1, 0)), ((2, 0), (2, 0)), ((2, 1, 3), (3, 0))]:
            array = np.arange(np.prod(shape), dtype="u1").reshape(shape)
            file = io.BytesIO()
            np.lib.format.write_array(file, array.astype(dtype, order="F" if ">" in dtype else "C"), version)
            yield file.getvalue()


def values() -> Iterator[str]:
    yield "Any\nx=[[1, -0.0], [Third, 1/4], [nan, -inf]]"
    yield "Any\nT=float8_e5m2\nx={1e-9, 1 << 4}"
    yield 'Fixed\nh=[65504, 2049]\nc=(1+2j)\nb=[True, false]\ns=["a\\n", `b`, c]\nq=[[], []]\nu=0xFF'
    yield "Lists\nx=[[1], [2, 3]]\nw=sqrt(2)\nmixed=[1, 2.5, [3i]]"
    yield 'Attributes\ni=18446744073709551615\nf=1e-50\nc=1i\ns=[a, "b"]\nt=[int8, float32]\np=[[2, ?], ?]'


def editor_messages(uri: str, text: str) -> list[str]:
    def about(method: str, opened: str = uri, **params: object) -> dict[str, object]:
        return {"method": f"textDocument/{method}", "params": {"textDocument": {"uri": opened, "version": 2}, **params}}

    def opening(opened: str, text: str) -> dict[str, object]:
        return about("didOpen", textDocument={"uri": opened, "version": 1, "text": text})

    position = {"line": 1, "character": 19}
    span = {"start": {"line": 1, "character": 0}, "end": position}
    features = ["hover", "definition", "completion", "documentSymbol", "formatting"]
    messages: list[dict[str, object]] = [
        {"method": "initialized", "params": {}},
        opening(uri, text),
        *({"id": 1, **about(feature, position=position)} for feature in features),
        {"id": "a", **about("codeAction", range=span, context={"only": ["quickfix"]})},
        opening("file:///library.op", "const Eps uint8 = 256"),
        about("didChange", contentChanges=[{"text": text}, {"range": span, "text": "const B = "}]),
        about("didSave"),
        about("didClose", "file:///library.op"),
        {"method": "workspace/didChangeWatchedFiles", "params": {"changes": [{"uri": "file:///library.op"}]}},
        {"id": "watch", "result": None},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    return [json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")) for message in messages]


def lsp() -> Iterator[str]:
    capabilities = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}
    start = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"capabilities": capabilities}})
    for uri in ["file:///main.op", "file://localhost/a%20%C3%A9.op", "untitled:1"]:
        messages = editor_messages(uri, 'import "library.op" // \U0001f600\r\nconst A = library.Eps + sqr(2)\r\n')
        yield "\n".join(messages)
        yield "".join(f"Content-Length: {len(message)}\r\n\r\n{message}" for message in [start, *messages])
    yield 'import "library.op"\nop B(x float32[D]) (y float32[D]) { y = library.$Double(x, $n = 2) }\n'
    chance = random.Random(0)
    for text in op():
        words = re.split(r"\b", text)
        for _ in range(2):
            words.insert(chance.randint(0, len(words)), "$")
        yield "".join(words)


TARGETS: dict[str, Callable[[], Iterable[str | bytes]]] = {
    function.__name__: function for function in (op, pbtxt, cc, schemas, npy, values, lsp)
}


def write_seeds(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    seeds = {seed.encode() if isinstance(seed, str) else seed for seed in TARGETS[target]()}
    paths = {folder / hashlib.sha1(seed).hexdigest(): seed for seed in seeds if len(seed) <= MOST_BYTES}
    for path, seed in paths.items():
        path.write_bytes(seed)
    return sorted(paths)

"""How long `opc lsp` takes to answer an edit in a long file. Exits 1 if that is over 50 ms.

Run it from the project's root: ./dev in torch-jax python bench/editor.py
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import constants

LINES, EDITS, WANTED = 10_000, 21, 0.050
URI = "untitled:long.op"


def many_ops() -> str:
    """The examples, over and over under new names."""
    texts = [path.read_text() for path in sorted(Path("examples").glob("*.op"))]
    texts = [re.sub(r"(?m)^package .*", "", text) for text in texts if not re.search(r"(?m)^import ", text)]
    parts: list[str] = []
    while sum(part.count("\n") for part in parts) < LINES:
        text = texts[len(parts) % len(texts)]
        names = "|".join(re.findall(r"(?m)^(?:op|func|type|const) (\w+)", text))
        parts.append(re.sub(rf"\b({names})\b", rf"\g<1>V{len(parts)}", text))
    return "".join(parts)


def exchange(server: subprocess.Popen[bytes], message: dict[str, Any]) -> tuple[float, Any]:
    """The seconds until the server's next message, and that message."""
    assert server.stdin and server.stdout
    content = json.dumps({"jsonrpc": "2.0", **message}).encode()
    start = time.perf_counter()
    server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(content), content))
    server.stdin.flush()
    length = int(server.stdout.readline().split()[1])
    server.stdout.readline()
    reply = json.loads(server.stdout.read(length))
    return time.perf_counter() - start, reply


def measure(text: str) -> tuple[float, float]:
    """Seconds until the diagnostics come: after opening, and the median after typing into a line in the middle."""
    place = text.index(" = ", len(text) // 2)
    pipe = subprocess.PIPE
    with subprocess.Popen([os.environ.get("OPC", "build/opc"), "lsp"], stdin=pipe, stdout=pipe) as server:
        exchange(server, {"id": 1, "method": "initialize", "params": {"capabilities": {}}})
        opened = {"textDocument": {"uri": URI, "version": 0, "text": text}}
        results = [exchange(server, {"method": "textDocument/didOpen", "params": opened})]
        for version in range(1, EDITS + 1):
            edited = text[:place] + " " * version + text[place:]
            change = {"textDocument": {"uri": URI, "version": version}, "contentChanges": [{"text": edited}]}
            results.append(exchange(server, {"method": "textDocument/didChange", "params": change}))
    assert all(reply["params"]["diagnostics"] == [] for _, reply in results)
    return results[0][0], median(seconds for seconds, _ in results[1:])


def main() -> bool:
    figures = {"ops": measure(many_ops()), "constants": measure("\n".join(constants.lines(LINES)) + "\n")}
    print(f"| {LINES:,} lines of | opening, ms | an edit, ms |\n|---|---|---|")
    for name, (opening, edit) in figures.items():
        print(f"| {name} | {opening * 1e3:.0f} | {edit * 1e3:.0f} |")
    return all(edit <= WANTED for _, edit in figures.values())


if __name__ == "__main__":
    sys.exit(not main())

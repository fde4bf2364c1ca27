"""What the tests share. $OPC names the program under test."""

import difflib
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPC = Path(os.environ.get("OPC", ROOT / "build" / "opc")).resolve()
PYTHON_PATH = OPC.parent / "python"  # holds the package `opc`


def opc(*args, status=0, env=None, **options):
    """Run opc and require the exit status, unless it is None. `env` adds to the environment."""
    done = subprocess.run(
        [OPC, *map(str, args)], capture_output=True, encoding="utf-8", env=os.environ | (env or {}), **options
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def assert_snapshot(path, text):
    """Require that the file holds `text`. UPDATE_SNAPSHOTS=1 writes it there instead."""
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    stale = f"{path.relative_to(ROOT)} is stale: run this test with UPDATE_SNAPSHOTS=1 and review the change"
    assert path.exists(), stale
    kept = path.read_text(encoding="utf-8")
    changes = difflib.unified_diff(kept.splitlines(True), text.splitlines(True), "kept", "now")
    assert kept == text, f"{stale}\n{''.join(list(changes)[:60])}"

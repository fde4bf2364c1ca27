"""What the tests share. $OPC names the program under test."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPC = Path(os.environ.get("OPC", ROOT / "build" / "opc")).resolve()


def opc(*args, status=0, env=None, **options):
    """Run opc and require the exit status, unless it is None. `env` adds to the environment."""
    done = subprocess.run(
        [OPC, *map(str, args)], capture_output=True, encoding="utf-8", env=os.environ | (env or {}), **options
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done

"""Prints the flags that compile a JAX binding for this interpreter, without the wait of importing JAX."""

import sys
from importlib.util import find_spec
from pathlib import Path

spec = find_spec("jaxlib")
if spec is None or spec.origin is None:
    sys.exit("it has no JAX: install it, or name another interpreter with --python")
include = Path(spec.origin).parent / "include"
if not (include / "xla/ffi/api/c_api.h").exists():
    sys.exit("the binding needs JAX 0.10 or later, with its headers")
print(f"compile -isystem{include}")

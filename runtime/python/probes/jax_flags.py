"""Prints the flags that compile a JAX binding for this interpreter, without the wait of importing JAX."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

spec = find_spec("jaxlib")
if spec is None or spec.origin is None:
    sys.exit("it has no JAX: install it, or name another interpreter with --python")
include = Path(spec.origin).parent / "include"
if not (include / "xla/ffi/api/c_api.h").exists():
    sys.exit("the binding needs JAX 0.10 or later, with its headers")
print(f"compile -isystem{include}")
# XLA refuses a handler that is newer than itself, and keeps older ones working only for a time.
release = import_module("jaxlib").__version__.partition("+")[0]
major, minor = map(int, release.split(".")[:2])
print(f"require jax>={major}.{minor},<{major}.{minor + 1}")
print(f"require jaxlib>={release},<{major}.{minor + 1}")

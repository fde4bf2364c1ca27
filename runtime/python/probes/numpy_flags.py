"""Prints the flags that compile a NumPy binding for this interpreter, and the releases that it will run on."""

import os
import sys
import sysconfig

if sys.implementation.name != "cpython" or sys.hexversion < 0x030A0000 or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("the binding needs CPython 3.10 or later, with a GIL")
try:
    import numpy
except ImportError as error:
    sys.exit(f"it cannot import NumPy ({error}): install it, or name another interpreter with --python")
major, minor = map(int, numpy.__version__.split(".")[:2])
if (major, minor) < (1, 24):
    sys.exit(f"the binding needs NumPy 1.24 or later, not {numpy.__version__}")
include = sysconfig.get_path("include")
if not os.path.exists(os.path.join(include, "Python.h")):
    sys.exit(f"{include} has no Python.h: install Python's headers (on Debian, python3-dev)")
for folder in (include, numpy.get_include()):
    print(f"compile -isystem{folder}")
print(f"require numpy>=1.24,<{major + 1}")  # NumPy refuses a binary that was built for an earlier major release

"""Prints the flags that compile a NumPy binding for this interpreter."""

import os
import sys
import sysconfig

if sys.implementation.name != "cpython" or sys.hexversion < 0x030A0000 or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("the binding needs CPython 3.10 or later, with a GIL")
try:
    import numpy
except ImportError as error:
    sys.exit(f"it cannot import NumPy ({error}): install it, or name another interpreter with --python")
include = sysconfig.get_path("include")
if not os.path.exists(os.path.join(include, "Python.h")):
    sys.exit(f"{include} has no Python.h: install Python's headers (on Debian, python3-dev)")
for folder in (include, numpy.get_include()):
    print(f"compile -isystem{folder}")

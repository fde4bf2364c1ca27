"""Prints the flags that link to TensorFlow's C interface, without the wait of importing TensorFlow."""

import sys
from importlib.util import find_spec
from pathlib import Path

spec = find_spec("tensorflow")
folders = spec.submodule_search_locations if spec else None
libraries = [each for folder in folders or () for each in Path(folder).glob("libtensorflow_framework.so.?")]
if not libraries:
    sys.exit("it has no TensorFlow with a libtensorflow_framework.so")
print(f"link -L{libraries[0].parent}")
print(f"link -l:{libraries[0].name}")

"""Prints the flags that compile a TensorFlow binding for this interpreter."""

import sys
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

if find_spec("tensorflow") is None:
    sys.exit("it has no TensorFlow: install it, or name another interpreter with --python")

import tensorflow as tf

for flag in tf.sysconfig.get_compile_flags():
    print("compile", "-isystem" + flag[2:] if flag.startswith("-I") else flag)
# conda keeps Abseil and protobuf in the prefix, among headers that must not hide the compiler's own.
if Path(sys.base_prefix, "conda-meta").exists():
    print(f"compile -idirafter{Path(sys.base_prefix, 'include')}")
print("compile -DNDEBUG")  # as TensorFlow itself is built
print(f'compile -DOPC_TENSORFLOW_RELEASE="{tf.__version__}"')
for flag in tf.sysconfig.get_link_flags():
    print("link", flag)
# The C++ interface changes with every release. The distribution has several names, such as tensorflow-cpu.
for name in sorted(set(packages_distributions().get("tensorflow", ()))):
    print(f"require {name}=={version(name).partition('+')[0]}")

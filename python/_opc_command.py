"""The `opc` command that pip installs. It lies beside the package, whose import takes longer than most commands."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "opc", "bin", "opc")
    os.execv(program, [program, *sys.argv[1:]])

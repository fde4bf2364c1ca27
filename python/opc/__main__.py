"""`python -m opc` is the command."""

import os
import sys

from ._command import PROGRAM

if __name__ == "__main__":
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])

"""Runs the Python fences of one page for pages.py: a line of JSON in, a line of JSON out. Standard library only."""

import contextlib
import doctest
import importlib
import io
import json
import os
import sys
import traceback


def run(language, text, names):
    if language == "python":
        exec(compile(text, "<example>", "exec"), names)
        return True
    test = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
    names.update(test.globs)
    return result.failed == 0


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what native code prints is no reply
    sys.path[0] = os.getcwd()
    names = {"__name__": "__main__"}
    for request in sys.stdin:
        importlib.invalidate_caches()  # a command may have built a package since
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                passed = run(*json.loads(request), names)
            except Exception:
                traceback.print_exc(file=printed)
                passed = False
        print(json.dumps([passed, printed.getvalue()]), file=replies, flush=True)


if __name__ == "__main__":
    main()

"""What the command-line tests share. `python3 support.py test_NAME` runs one file of them."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PTSYNTH_BUILD", ROOT / "build"))
SHARED = Path(os.environ.get("PTSYNTH_SHARED", ROOT.parent / "shared"))
SANITIZED = bool(os.environ.get("PTSYNTH_SANITIZE"))
PTSYNTH = BUILD / "ptsynth"


def run(*command, status=0, text=True, **options):
    """Runs a command and checks its exit status, unless that is None."""
    if text:
        options.setdefault("errors", "surrogateescape")
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=300, **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{command} exited with {done.returncode}: {done.stderr[-2000:]}")
    return done


def ptsynth(*arguments, **options):
    return run(PTSYNTH, *arguments, **options)


def need(*names):
    """The path of the first of these programs that is installed. CI may not skip for want of it."""
    for name in names:
        if path := shutil.which(name):
            return path
    if os.environ.get("PTSYNTH_NO_SKIPS"):
        raise AssertionError(f"{names[0]} is not installed")
    raise unittest.SkipTest(f"{names[0]} is not installed")


def shared(name):
    """A file among the extra recordings and tools, which are no part of the project."""
    if not (SHARED / name).exists():
        raise unittest.SkipTest("the extra recordings are not here")
    return SHARED / name


@functools.cache
def simulated():
    return Path(run(shared("tools/traces")).stdout.strip())


def shared_trace(name):
    """The arguments that read one of the extra simulated recordings."""
    return ["-i", simulated() / f"{name}.data", "--symfs", simulated() / "symfs"]


class TestCase(unittest.TestCase):
    maxDiff = None

    @functools.cached_property
    def scratch(self):
        """A folder that is removed after the test."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)


if __name__ == "__main__":
    result = unittest.main(module=None, exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(result.skipped) >= result.testsRun else 0)

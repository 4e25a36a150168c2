"""A copy of the host that finds a test's own plugins beside it."""

import os
import shutil
import subprocess
from pathlib import Path

from .project import BIN, RIVET

SDK = BIN.parent / "sdk"


def host_in(directory: Path, original: Path = RIVET) -> Path:
    return Path(shutil.copy(original, directory))


def go(*args: str | Path, cwd: Path, **env: str) -> str:
    done = subprocess.run(["go", *args], cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_sdk_plugin(package: str, name: str, directory: Path) -> Path:
    binary = directory / f"rivet-plugin-{name}"
    go("build", "-ldflags=-s -w", "-o", binary, f"./internal/{package}", cwd=SDK)
    return binary

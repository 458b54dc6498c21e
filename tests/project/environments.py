"""New environments outside the checkout, as a user would make them."""

import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd=None, **variables):
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    env |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments, **options):
    return run(find_uv_bin(), *arguments, **options)


def new_environment(folder, *options, python=sys.executable):
    """Make an empty environment, and return its Python."""
    uv("venv", "--python", python, *options, folder)
    return folder / "bin" / "python"

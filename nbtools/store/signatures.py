"""Telling this user's own pickles from those of anyone else, as Jupyter tells notebooks apart."""

from __future__ import annotations

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir


def sign(digest: str) -> str:
    return hmac.new(_secret(jupyter_data_dir()), digest.encode(), "sha256").hexdigest()


def is_signed(digest: str, signature: str) -> bool:
    return hmac.compare_digest(sign(digest).encode(), signature.encode())


@cache
def _secret(folder: str) -> bytes:
    path = Path(folder) / "nbtools_secret"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Only its owner can read a temporary file. A link appears whole, and of two processes one wins.
        with tempfile.NamedTemporaryFile(dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32).encode())
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_bytes()

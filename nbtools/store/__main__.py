"""`python -m nbtools.store trust PATH`: sign the pickles in a session or checkpoint as one's own."""

from __future__ import annotations

import argparse
import sys

from .errors import StoreError
from .trust import trust

parser = argparse.ArgumentParser(
    prog="python -m nbtools.store", description="Let the pickles in a session or a checkpoint be loaded."
)
parser.add_argument("command", choices=["trust"])
parser.add_argument("path", help="its folder")
try:
    print(f"Pickles signed: {trust(parser.parse_args().path):,}.")
except StoreError as error:
    sys.exit(str(error))

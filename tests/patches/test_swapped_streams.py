"""A stream that is swapped out while another thread is in the middle of a `print` to it."""

import subprocess
import sys

import pytest
from conversing import PATIENCE

SCRIPT = """
import contextlib, io, sys, threading, weakref
from nbtools.patches.call_prints import prints_to_card
from nbtools.patches.redirects import confine_redirects

class Slow:
    def __str__(self):
        printing.set()
        ended.wait()
        return "slow"

class Witness:
    def __str__(self):
        return "alive" if stream() is not None else "freed"

def work():
    with {swap}:
        swapped.set()
        printing.wait()
    ended.set()

confine_redirects()
swapped, printing, ended = (threading.Event() for _ in range(3))
threading.Thread(target=work).start()
swapped.wait()
stream = weakref.ref(sys.stdout)
print(Slow(), Witness())
"""


@pytest.mark.parametrize("swap", ["prints_to_card(object())", "contextlib.redirect_stdout(io.StringIO())"])
def test_the_print_ends_and_python_does_not_crash(swap):
    command = [sys.executable, "-X", "dev", "-c", SCRIPT.format(swap=swap)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (0, "slow alive\n")

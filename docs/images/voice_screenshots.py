"""Takes the pictures of the voice panel. Run: python docs/images/voice_screenshots.py

The panel, the tool and Strands' OpenAI client are real. The words come from the tests' loopback server.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect
from screenshots import take

HERE = Path(__file__).resolve().parent
TESTS = HERE.parents[1] / "tests"

SETUP = '''
import os, threading
from nbtools import VoiceAgent, progress, tool_async
import strands.bidi.models.openai.realtime as realtime

realtime.OPENAI_REALTIME_URL, os.environ["OPENAI_API_KEY"] = {url!r}, "none"

@tool_async
def count_primes(limit: int):
    """Count the primes below a limit."""
    found = 0
    for n in progress(range(2, limit), label="numbers"):
        if n == 600_000:
            threading.Event().wait()  # Hold still for the picture.
        found += all(n % d for d in range(2, int(n**0.5) + 1))
    return found
'''


def main():
    sys.path[:0] = [str(TESTS / "browser"), str(TESTS / "voice")]
    from jupyter_lab import running_lab
    from realtime_server import RealtimeServer

    window = {"viewport": {"width": 1000, "height": 900}, "device_scale_factor": 1.5}
    flags = ["--use-fake-device-for-media-stream"]
    with (
        TemporaryDirectory() as folder,
        RealtimeServer() as server,
        running_lab(folder, flags=flags) as lab,
        lab.open(page=lab.new_page(permissions=["microphone"], **window)) as notebook,
    ):
        notebook.page.add_style_tag(content=".jp-cell-toolbar, .jp-Collapser { visibility: hidden }")
        notebook.page.add_style_tag(content=".nbt .nbt-chat > .nbt-scroller { height: auto !important }")
        notebook.run(SETUP.format(url=server.url))
        notebook.clear()
        cell = notebook.run('VoiceAgent("openai-realtime:scripted", tools=[count_primes])')
        cell.button("Start").click()
        server.until(lambda: server.line.chunks)
        server.user_says("How many primes are there below a million?")
        server.call("count_primes", limit=1_000_000)
        server.asked(1)
        server.say("I have started counting. It will take a moment.")
        server.user_says("Meanwhile, is one a prime?")
        server.say("No. A prime has exactly two divisors, and one has only itself.")
        expect(cell.output).to_contain_text("only itself")
        expect(cell.output).to_contain_text("599,9")
        take(notebook, cell, "voice")


if __name__ == "__main__":
    main()

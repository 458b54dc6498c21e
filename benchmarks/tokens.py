"""A streamed Markdown reply, beside `update_display` for each token."""

from .figures import Figure, duration, size
from .kernel import Kernel

SETUP = r'''
import asyncio
import strands
from IPython.display import Markdown
from nbtools import AsyncAgent
from nbtools.testing import ScriptedModel

SECTION = """## Step {n}

In run {n} the **mean** delay was 12.{n} min, and most of it came late in the day. We drop the rows that
have no `dep_time`, as they say nothing of how long a flight was held, and then look at each hour.

- The first flights of the day leave on time.
- By six at night, one in four is late.

```python
late = flights[flights.delay > {n}]
```

"""

def tokens(count, section=SECTION):
    text = "".join(section.format(n=n) for n in range(count))
    return [text[at : at + 5] for at in range(0, count * 5, 5)]

class Streamer(ScriptedModel):
    async def stream(self, *args, **options):
        yield {"messageStart": {"role": "assistant"}}
        for token in self.tokens:
            yield {"contentBlockDelta": {"delta": {"text": token}}}
            await asyncio.sleep(self.pause)
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}

def ours(tokens, pause=0):
    model = Streamer()
    model.tokens, model.pause = tokens, pause
    with AsyncAgent(model=model) as agent:
        assert agent.send("Write").text == "".join(tokens)

def unseen(tokens):
    model = Streamer()
    model.tokens, model.pause = tokens, 0
    strands.Agent(model=model, callback_handler=None)("Write")

def peer(tokens):
    handle, text = display(Markdown(""), display_id=True), ""
    for token in tokens:
        handle.update(Markdown(text := text + token))

short, long = tokens(5000), tokens(50_000)
prose = "Run {n} was *late*, and so we look at it again. "
short_prose, long_prose = tokens(5000, prose), tokens(50_000, prose)
ours(short[:200])
'''


def run():
    with Kernel() as kernel:
        kernel.run(SETUP)
        ours = kernel.median("ours(short)", runs=3)
        paced = kernel.measure("ours(short, pause=0.001)")
        peer = kernel.measure("peer(short)")
        tenfold = kernel.measure("ours(long)")
        prose, long_prose = kernel.median("ours(short_prose)", runs=3), kernel.measure("ours(long_prose)")
        bare = kernel.measure("unseen(long)").cpu / kernel.median("unseen(short)", runs=3).cpu
    assert "Step 60" in ours.html
    yield Figure(
        "5,000 tokens, 25 kB, with the saved output",
        f"{size(ours.size)}, {duration(ours.seconds)}",
        f"`update_display`: {size(peer.size)}, {duration(peer.seconds)}",
        "200 kB",
        ours.size <= 200_000,
    )
    yield Figure(
        "The same, a token each millisecond",
        f"{size(paced.size)} in {len(paced.messages)} messages; "
        f"{size(paced.size_with_headers)} with their headers",
        "",
        "200 kB",
        paced.size <= 200_000,
    )
    for work, one, ten in (
        ("Ten times the tokens", ours, tenfold),
        ("The same in one paragraph", prose, long_prose),
    ):
        growth = ten.cpu / one.cpu
        result = f"{growth:.1f} times the CPU time, {ten.size / one.size:.1f} times the bytes"
        yield Figure(work, result, f"Strands with no view: {bare:.1f} times", "12 times", growth <= 12)

"""A notebook that labels tickets with a model, for tests that edit it and run it again."""

import hashlib

#: Each variable that a test may edit, with its first value.
FIRST = {"prompt": "Label", "shape": "reply", "model": "gpt-6.1-terra", "rows": 12}
CELLS = (
    """
import pandas as pd
from nbtools import AsyncAgent, tool_async
agent = AsyncAgent(model="openai:{model}", show=False)
tickets = pd.DataFrame({{"text": [f"ticket {{n // 2 if n < 4 else n}}" for n in range({rows})]}})
""",
    "PROMPT = {prompt!r}",
    """
@tool_async
async def label(text: str):
    reply = await agent.ask_async(f"{{PROMPT}}: {{text}}")
    return {shape}
""",
    "labels = label.map(tickets, concurrency=4, checkpoint='labels')",
)


def cells(edits):
    return [cell.format(**FIRST | edits).strip() for cell in CELLS]


def reply_to(model, text):
    return "r" + hashlib.sha256(f"{model} {text}".encode()).hexdigest()[:8]


def requests_of(edits):
    """Two of the first four tickets are the same as two others, and so make the same request."""
    now = FIRST | edits
    return [(now["model"], f"{now['prompt']}: ticket {n // 2 if n < 4 else n}") for n in range(now["rows"])]


def fresh_results(edits):
    shape = (FIRST | edits)["shape"]
    return [eval(shape, {"reply": reply_to(*request)}) for request in requests_of(edits)]

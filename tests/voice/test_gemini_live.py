"""A whole exchange through Gemini Live's real client."""

import asyncio
import threading
from typing import Literal

from providers import Call
from providers.gemini_live import GeminiLiveServer

from nbtools import VoiceAgent, tool_async


def test_a_background_result_is_told_after_its_call_is_acknowledged(no_real_account, monkeypatch, tmp_path):
    release = threading.Event()

    @tool_async
    def count_rows(pages: tuple[int, int], step: Literal[1, 2]):
        """Count the rows."""
        release.wait(30)
        return 48200 + pages[1] + step

    script = [Call("count_rows", {"pages": [1, 11], "step": 2}, "c1"), "It has started.", "Done."]
    server = GeminiLiveServer(tmp_path, script)
    for variable, value in server.environment.items():
        monkeypatch.setenv(variable, value)

    async def converse():
        async with VoiceAgent("gemini-live", tools=[count_rows]) as voice:
            await voice.send_async("Count the rows")
            heard = [await asyncio.to_thread(server.answered.get, timeout=30) for _ in range(2)]
            release.set()
            return [*heard, await asyncio.to_thread(server.answered.get, timeout=30)]

    try:
        prompt, acknowledgement, report = asyncio.run(converse())
    finally:
        server.close()
    assert "count_rows" in str(server.setup["tools"])
    assert ("Count the rows" in prompt, '"c1"' in acknowledgement, "48213" in report) == (True, True, True)
    assert server.breaches == []

"""A model call's tokens, counted in one way for all providers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tokens:
    """`input` is the whole prompt, of which `cache_read` and `cache_write` are parts."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


def count_tokens(usage: Mapping[str, Any]) -> Tokens:
    """The tokens in a Strands `Usage`."""
    keys = ("inputTokens", "outputTokens", "totalTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
    given, output, total, read, written = (usage.get(key) or 0 for key in keys)
    # Anthropic and Bedrock count cached tokens beside inputTokens, and the others inside it.
    beside = read + written > given or given + read + written + output <= total
    return Tokens(given + (read + written if beside else 0), output, read, written)

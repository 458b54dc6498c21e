"""Tool results in Strands' own form: `{"status": …, "content": […]}`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .summary import summarise

if TYPE_CHECKING:
    from strands.types.tools import ToolResult, ToolUse

# With any other key it is the tool's own data. The last four are on the results of MCP tools.
_KEYS = {"status", "content", "toolUseId", "structuredContent", "metadata", "isError", "cancelled"}


def is_result(value: object) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() <= _KEYS
        and isinstance(value.get("status"), str)
        and value["status"] in ("success", "error")
        and isinstance(value.get("content"), list)
        and all(_is_block(block) for block in value["content"])
    )


def _is_block(block: object) -> bool:
    return isinstance(block, dict) and len(block) == 1 and set(block) <= {"text", "json", "image", "document"}


def result_value(result: Any) -> Any:
    """What a result says: its one JSON value, or its text."""
    content = result["content"]
    if len(content) == 1 and "json" in content[0]:
        return content[0]["json"]
    return "\n".join(map(_block_text, content))


def _block_text(block: dict[str, Any]) -> str:
    value = block.get("text", block.get("json", f"({', '.join(block)})"))
    return value if isinstance(value, str) else summarise(value, 10**9)


def is_failure(value: Any) -> bool:
    return is_result(value) and value["status"] == "error"


def plain(value: object) -> object:
    return result_value(value) if is_result(value) else value


def tool_result(
    tool_use: ToolUse, text: str, media: Sequence[Any] = (), *, failed: bool = False
) -> ToolResult:
    # Providers refuse an empty text block.
    content = [{"text": text if text.strip() else "(empty text)"}, *media]
    status = "error" if failed else "success"
    result: Any = {"toolUseId": tool_use["toolUseId"], "status": status, "content": content}
    return result  # type: ignore[no-any-return]


def result_for(tool_use: ToolUse, value: Any, budget: int, *, failed: bool = False) -> ToolResult:
    """An answer that is not the outcome of a run."""
    return tool_result(tool_use, summarise(value, budget), failed=failed)

"""The command line of `python -m nbtools`."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from .screen import is_terminal

if TYPE_CHECKING:
    from ..agent.async_agent import AsyncAgent

_INTERRUPTED = 130


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m nbtools",
        description="Chat with an agent whose slow tools run in the background. "
        "Piped input is taken as one prompt a line.",
    )
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="such as openai:gpt-6.1-terra, replay:FILE or demo. By default NBTOOLS_MODEL, "
        "else the Bedrock id in STRANDS_MODEL, else the rule-based demo model",
    )
    parser.add_argument(
        "--tools",
        action="append",
        metavar="MODULE_OR_FILE",
        help="use the tools defined there in place of the demo tools; may be given several times",
    )
    parser.add_argument("--sync", action="store_true", help="run the background tools in the foreground")
    options = parser.parse_args()
    try:
        try:
            agent, banner = _prepare(options)
        except (ValueError, TypeError, ImportError, OSError) as error:
            parser.exit(2, f"{parser.prog}: {error}\n")
        with agent:
            if is_terminal(sys.stdin) and is_terminal(sys.stdout):
                from .chat import Chat

                Chat(agent).run(banner)
                return 0
            return _answer_lines(agent)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _prepare(options: argparse.Namespace) -> tuple[AsyncAgent, str]:
    from ..agent.async_agent import AsyncAgent
    from ..models.names import model_label, resolve_model
    from . import demo_tools
    from .tool_files import in_foreground, load_tools

    name = options.model
    if name is None and not os.environ.get("NBTOOLS_MODEL", "").strip():
        bedrock_id = os.environ.get("STRANDS_MODEL", "").strip()
        name = f"bedrock:{bedrock_id.removeprefix('bedrock:')}" if bedrock_id else None
    model = resolve_model(name)
    tools = load_tools(options.tools or [demo_tools.__name__])
    agent = AsyncAgent(model=model, tools=list(map(in_foreground, tools)) if options.sync else tools)
    label = model_label(model)
    lines = [
        f"Model: {label}"
        + ". For a real one, give --model, such as openai:gpt-6.1-terra." * label.startswith("demo"),
        f"Tools{', all in the foreground' * options.sync}: {', '.join(tool.tool_name for tool in tools)}",
    ]
    if not options.tools:
        lines += ["Try these, one straight after another:", *(f"  {line}" for line in demo_tools.SUGGESTIONS)]
    return agent, "\n".join([*lines, "Ctrl-C stops the turn. Ctrl-D leaves."])


def _answer_lines(agent: AsyncAgent) -> int:
    """Send each line, and wait for every result. The exit status is 1 if a turn failed."""
    from ..agent import waits
    from ..agent.engine import engine_of

    engine, failed = engine_of(agent), False
    for number, line in enumerate(sys.stdin.buffer if sys.stdin else (), 1):
        try:
            if not (prompt := line.decode("utf-8-sig").strip()):
                continue
            turn = engine.submit(prompt)
        except ValueError as error:
            why = "It is not UTF-8 text." if isinstance(error, UnicodeError) else error
            print(f"Line {number}, and what follows it, was not sent. {why}", file=sys.stderr)
            failed = True
            break
        # A failure is drawn with its turn.
        with suppress(Exception), waits.stopping(engine, turn):
            waits.finish(engine, turn)
        failed |= turn.record.status == "failed"
    try:
        agent.wait()
    except Exception:
        return 1
    return int(failed)

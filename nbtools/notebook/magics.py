"""`%%agent` and `%agent`."""

from __future__ import annotations

import asyncio
import keyword
import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import MagicArgumentParser

from ..host import current_host
from ..transcript.failures import describe
from .last_error import LastError

if TYPE_CHECKING:
    from ..agent.engine import Engine
    from ..agent.turn import TurnState
    from ..transcript.turn import TurnRecord

COMMANDS = (
    "model",
    "tools",
    "tasks",
    "cancel",
    "revoke",
    "reset",
    "session",
    "chat",
    "board",
    "export",
    "fix",
)
_ASKING_CELL = re.compile(
    r"\s*%%agent\b(?P<line>[^\n]*)\n(?P<cell>.*)|\s*%agent +(?P<fix>fix\b[^\n]*)\s*", re.S
)


@magics_class
class AgentMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._shell = shell
        self.last_error = LastError()

    @no_var_expand
    @cell_magic("agent")  # type: ignore[arg-type]
    def ask(self, line: str, cell: str) -> None:
        """Send the cell, exactly as typed, to the agent. `@name` attaches a variable.

        Usage::

            %%agent [-o NAME] [--once] [--wait | --strict | --no-wait] [--agent NAME]
                    [--max-cost USD] [--max-chain N]

        -o NAME       Store the Turn in the variable NAME.
        --once        If this prompt has been answered, show that turn and call neither model nor tool.
        --wait        Also wait for background tasks and their follow-ups, as Run All needs.
        --strict      Wait likewise, and fail the cell if a tool failed or a call was denied.
        --no-wait     End the cell at once; the reply streams in afterwards.
        --agent NAME  Talk to the AsyncAgent or VoiceAgent in that variable.
        --max-cost USD  Pause once this request and its follow-ups have spent that much.
        --max-chain N   Pause after that many woken turns in a row, in place of the agent's max_chain.

        Without --agent it talks to the agent most recently created, or else to a default one that has the
        tools defined in this notebook. See also %agent.
        """
        self._ask(_parse(line), cell)

    @no_var_expand
    @line_magic("agent")  # type: ignore[arg-type]
    def command(self, line: str) -> Any:
        """Look at the agent, or change it.

        Usage::

            %agent model [NAME]    Show the model, or switch, as in `%agent model openai:gpt-6.1-terra`.
            %agent tools [NAME…]   List the tools, after adding those, as in `%agent tools notebook_tools`.
            %agent tasks           List the background tasks, of earlier agents too.
            %agent cancel [ID…]    Cancel those tasks; or, with no id, every task and running turn.
            %agent revoke [NAME…]  Take back Always allow, for those tools or for all.
            %agent reset           Cancel the agent's work, and start the conversation afresh.
            %agent session [PATH]  Keep the conversation in that folder, or show the session and its size.
            %agent chat            Show the chat panel.
            %agent board           Show the board of tasks.
            %agent export PATH     Write the conversation to a .md or .html file.
            %agent fix [REMARK]    Send the last error with its cell.

        Each takes --agent NAME. To send a prompt, use %%agent.
        """
        options = _parse(line, with_command=True)
        name, words = options.command, options.words
        if name == "fix":
            return self._ask(options, self.last_error.prompt(" ".join(words)))
        if name not in ("tools", "cancel", "revoke") and len(words) > (
            name in ("model", "session", "export")
        ):
            raise UsageError(f"%agent {name} does not take {words[-1]!r}. See %agent?")

        from ..agent.engine import engine_of
        from . import commands
        from .default_agent import current_agent

        namespace = self._shell.user_ns
        agent = current_agent(namespace, options.agent, words[0] if name == "model" and words else None)
        engine = engine_of(agent)
        engines = commands.affected_engines(engine, only=options.agent is not None)
        match name:
            case "model":
                print(f"Model: {engine.driver.model_label}")
            case "tools":
                commands.tools(engine, words, namespace)
            case "tasks":
                commands.tasks(engines)
            case "cancel":
                commands.cancel(engines, words)
            case "revoke":
                commands.revoke(engine, words)
            case "reset":
                commands.reset(engine)
            case "session":
                commands.session(engine, words)
            case "export":
                commands.export(engine, words)
            case "board":
                return current_host().board(engine.conversation)
            case "chat":
                return agent.chat() if hasattr(agent, "chat") else agent  # A VoiceAgent is its own panel.
        return None

    def await_agent_cell(self, lines: list[str]) -> list[str]:
        """Make an asking cell a top-level `await`, during which Stop and Approve can be clicked.

        Only the kernel's own request is rewritten: `%%time` and `%run` cannot await. Its text is taken
        from the request, because IPython has by now stripped indents and `>>>` prompts from `lines`.
        """
        kernel = getattr(self._shell, "kernel", None)
        request = kernel.get_parent() if kernel else {}
        if request.get("header", {}).get("msg_type") != "execute_request" or not self._shell.autoawait:
            return lines
        match = _ASKING_CELL.fullmatch(request["content"]["code"])
        if not match or not re.match(r"get_ipython\(\)\.run_(cell|line)_magic\('agent'", "".join(lines[:1])):
            return lines
        magics = f"get_ipython().magics_manager.registry[{type(self).__name__!r}]"
        return [f"await {magics}.ask_async({match['fix'] or match['line']!r}, {match['cell']!r})\n"]

    async def ask_async(self, line: str, cell: str | None) -> None:
        from ..agent import waits

        options = _parse(line, with_command=cell is None)
        prompt = self.last_error.prompt(" ".join(options.words)) if cell is None else cell
        engine = self._engine_for(options, prompt)
        turn = self._submit(engine, options, prompt)
        with _in_one_line():
            if not options.no_wait:
                await waits.finish_async(engine, turn)
                _halt_if_stopped([turn.record])
            if options.wait or options.strict:
                await waits.until_idle_async(engine, None)
                _check_ending(options, engine, turn)

    def _ask(self, options: Namespace, prompt: str) -> None:
        from ..agent import waits

        engine = self._engine_for(options, prompt)
        with _in_one_line():
            if options.no_wait:
                turn = self._submit(engine, options, prompt)
            else:
                with waits.stopping(engine) as awaited:
                    turn = self._submit(engine, options, prompt, awaited.append)
                    awaited[:] = [turn]  # With --once it may be an earlier one.
                    waits.finish(engine, turn)
                _halt_if_stopped([turn.record])
            if options.wait or options.strict:
                waits.until_idle(engine, None)
                _check_ending(options, engine, turn)

    def _engine_for(self, options: Namespace, prompt: str) -> Engine:
        from ..agent.engine import engine_of
        from .default_agent import current_agent

        if not prompt.strip():
            raise UsageError("The prompt is empty. Write it on the lines below %%agent.")
        return engine_of(current_agent(self._shell.user_ns, options.agent))

    def _submit(
        self,
        engine: Engine,
        options: Namespace,
        prompt: str,
        on_queued: Callable[[TurnState], object] = lambda turn: None,
    ) -> TurnState:
        from ..agent import waits
        from ..invocation.limits import for_request
        from .once import earlier_or_new

        try:
            if not options.no_wait:
                waits.check_can_wait(engine, "%%agent", blocking=True)
            limits = for_request(options.max_cost, options.max_chain)
            # The `@` in a failed cell's code is a decorator or a product, not a request to attach.
            attach, prompt = not hasattr(options, "command"), prompt.strip("\r\n")
            submit = partial(engine.submit, prompt, attach=attach, limits=limits, on_queued=on_queued)
            turn = earlier_or_new(self._shell, engine, prompt, submit) if options.once else submit()
        except (RuntimeError, ValueError) as error:
            raise UsageError(str(error)) from error
        if options.output:
            self._shell.user_ns[options.output] = turn.turn
        return turn


def _parse(line: str, *, with_command: bool = False) -> Namespace:
    parser = MagicArgumentParser(add_help=False)  # type: ignore[no-untyped-call]
    parser.add_argument("-o", dest="output", metavar="NAME")
    parser.add_argument("--agent", metavar="NAME")
    parser.add_argument("--max-cost", metavar="USD", type=float)
    parser.add_argument("--max-chain", metavar="N", type=int)
    parser.add_argument("--once", action="store_true")
    waiting = parser.add_mutually_exclusive_group()
    waiting.add_argument("--wait", action="store_true")
    waiting.add_argument("--strict", action="store_true")
    waiting.add_argument("--no-wait", action="store_true")
    # A name or a file may be in quotes; an apostrophe in a remark is no quote.
    words = [quoted or bare for _, quoted, bare in re.findall(r"""(["'])(.+?)\1(?!\S)|(\S+)""", line)]
    options, rest = parser.parse_known_args(words)
    if with_command:
        if not rest or rest[0] not in COMMANDS:
            problem = f"%agent has no command {rest[0]!r}" if rest else "%agent needs a command"
            raise UsageError(f"{problem}. It has {', '.join(COMMANDS)}. To send a prompt, use %%agent.")
        if options.once:
            raise UsageError("--once is for %%agent, and not for %agent.")
        options.command, options.words = rest[0], rest[1:]
    elif rest:
        raise UsageError(
            f"%%agent does not take {rest[0]!r}. It takes -o NAME, --once, --wait, --strict, --no-wait, "
            "--agent NAME, --max-cost USD and --max-chain N; the prompt goes on the lines below."
        )
    check_output_name(options.output)
    return options


def check_output_name(name: str | None) -> None:
    if name and (not name.isidentifier() or keyword.iskeyword(name)):
        raise UsageError(f"-o takes a variable's name, and {name!r} is none.")


class TurnStopped(Exception):
    """Ends a cell whose turn was stopped, so that the cells queued behind it do not run."""


def _check_ending(options: Namespace, engine: Engine, turn: TurnState) -> None:
    from .strict import check_strictly

    _halt_if_stopped(turn.record.thread())
    if options.strict:
        check_strictly(turn.record, engine.reports.runs.values())


def _halt_if_stopped(turns: Iterable[TurnRecord]) -> None:
    if any(turn.status == "cancelled" for turn in turns):
        raise TurnStopped("The turn was stopped.")


@contextmanager
def _in_one_line() -> Iterator[None]:
    """End the cell with the error, so that Run All halts, but without a traceback through our own code."""
    try:
        yield
    except BaseException as error:
        stopped = isinstance(error, KeyboardInterrupt | asyncio.CancelledError | TurnStopped)
        line = "Stopped." if stopped else describe(error)
        vars(error).setdefault("_render_traceback_", lambda: [line])
        raise

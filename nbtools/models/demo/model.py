"""The demo model: what it says and calls in answer to a prompt, a tool's result or a task's report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from ...prompts.code_blocks import fenced
from ...prompts.summary import call_text
from ...transcript.turn import DEMO_MODEL
from ..history import TASK_ID, CallAnswer, Incoming, answers_calls, read_history
from ..keyless import KeylessModel, ModelCall, Reply, new_ref
from .arguments import EARLIER, PROSE
from .plan import MAX_CALLS, NoTool, PlannedCall, PromptPlan, Unclear, make_plan
from .quoting import LABEL, TOOL_FORMS, code, listed, prose, quote
from .signatures import Signature
from .supervision import TASK_TOOLS, running_tasks, task_calls
from .tokens import literal, number, tokenize
from .words import parts, stem

MAX_PROMPT = 20_000

_BUILT_IN = TASK_TOOLS | {"run_many", "run_search", "steer_search"}
_LEADS = {
    "done": "has finished. It returned",
    "failed": "failed with",
    "running": "is still running, and says",
    "timed out": "ran out of time and was stopped.",
    "cancelled": "was cancelled.",
    "lost": "was lost when Python restarted.",
}
_ONLY_PATTERNS = "I do not understand sentences: I only match patterns."
_NO_CODE = (
    "I follow rules, so I cannot read or fix code. A language model can: pick one with "
    "`%agent model PROVIDER:MODEL`, and ask again."
)


@dataclass(frozen=True)
class _Output:
    """What a call returned. Text that names a task is a summary, and only stands for that task's value."""

    text: str
    task_id: str | None = None


@dataclass
class _Step:
    """Calls under way, and the rest of their plan. `outputs` is by tool-use id; None is a failure."""

    calls: dict[str, ModelCall]
    rest: PromptPlan
    outputs: dict[str, _Output | None] = field(default_factory=dict)


class DemoModel(KeylessModel):
    """A rule-based model that makes the calls which a prompt plainly asks for, and quotes the results."""

    def __init__(self) -> None:
        super().__init__(DEMO_MODEL)
        # Kept here, since a slow task outlasts the window of messages. Keys are tool-use ids and task ids.
        self._under_way: dict[str, tuple[_Step, str]] = {}

    async def _reply(self, messages: Messages, tools: list[ToolSpec]) -> Reply:
        history = read_history(messages)
        paragraphs, calls = self.answer(history[-1], history, tools)
        return [*labelled(paragraphs, messages), *calls]

    def answer(
        self, incoming: Incoming, history: list[Incoming], tools: list[ToolSpec]
    ) -> tuple[list[str], list[ModelCall]]:
        """The paragraphs and calls that answer `incoming`, which is all or part of the last message."""
        draft = _Draft(history, tools)
        if started := [result for result in incoming.results if result.task_id]:
            draft.say(_started(started), *(result.call for result in started))
        for result in incoming.results:
            if not result.task_id:
                lead = f"{_written(result.call)} {'failed with' if result.failed else 'returned'}"
                draft.say(quote(lead, result.text), result.call)
                self._settle(result.call.ref, None if result.failed else _Output(result.text), draft)
            elif result.call.ref in self._under_way:
                self._under_way[result.task_id] = self._under_way.pop(result.call.ref)
        running = running_tasks(history)
        for report in incoming.reports:
            step, ref = self._under_way.get(report.task_id, (_Step({}, PromptPlan([])), ""))
            lead = f"{code(report.call)} {_LEADS[report.outcome]}"
            text = lead if lead.endswith(".") else quote(lead, report.output)
            draft.say(text, *filter(None, [step.calls.get(ref)]))
            if report.outcome != "running":
                output = _Output(report.output, report.task_id) if report.outcome == "done" else None
                self._settle(report.task_id, output, draft)
            elif _tells_of(step.rest.stop_on, report.output) and running.pop(report.task_id, False):
                draft.say("You asked me to stop it if that happened, so I am cancelling it.")
                draft.calls.append(ModelCall("cancel_task", {"task_id": report.task_id}, new_ref()))
        if incoming.prompt is not None or not draft.paragraphs:
            self._prompt(incoming.prompt or "", incoming, draft)
        return draft.paragraphs, draft.calls

    def _prompt(self, prompt: str, incoming: Incoming, draft: _Draft) -> None:
        if len(prompt) > MAX_PROMPT:
            draft.say(f"That prompt has {len(prompt):,} characters; I read {MAX_PROMPT:,} at most.")
            return
        tokens, calls = tokenize(prompt.strip()), None
        # A built-in tool is matched only by its name.
        tools = [one for one in draft.tools.values() if one.name not in _BUILT_IN or one.name in prompt]
        try:
            if draft.tools.keys() >= TASK_TOOLS and (calls := task_calls(tokens, draft.history)):
                draft.calls += [ModelCall(call.name, call.arguments, new_ref()) for call in calls]
                return
            variables = {name: text for one in draft.history for name, text in one.variables.items()}
            self._start(make_plan(tokens, tools, variables), _latest(draft.history), draft)
        except Unclear as problem:
            if prompt.rstrip().endswith(("\n```", "````")):
                last_line = prompt.rstrip().rstrip("`").rstrip().rpartition("\n")[2]
                draft.say(f"{_NO_CODE} What you sent ends with {code(last_line[:200])}.")
            elif calls is not None:
                draft.say("I know of no running task or unread result that fits, so I made no call.")
            elif isinstance(problem, NoTool):
                draft.paragraphs += [
                    quote(f"{code(name)} is", text) for name, text in incoming.variables.items()
                ]
                draft.say(_abilities(tools))
                draft.offer([one.form() for one in tools])
            else:
                others = [
                    one.form() for one in tools if all(one.name != form.split()[0] for form in problem.forms)
                ]
                draft.say(f"{_ONLY_PATTERNS} So I made no call: {problem}")
                draft.offer([*problem.forms, *others] if problem.forms else [])

    def _start(self, plan: PromptPlan, earlier: list[_Output], draft: _Draft) -> None:
        """Make the calls of the first step."""
        calls = [
            ModelCall(planned.tool.name, arguments, new_ref())
            for planned in plan.steps[0]
            for arguments in _arguments(planned, earlier)
        ]
        if len(calls) > MAX_CALLS:
            raise Unclear(f"that is {len(calls):,} calls, and I make at most {MAX_CALLS} at once.")
        step = _Step({call.ref: call for call in calls}, PromptPlan(plan.steps[1:], plan.stop_on))
        self._under_way |= {ref: (step, ref) for ref in step.calls}
        draft.calls += calls

    def _settle(self, key: str, output: _Output | None, draft: _Draft) -> None:
        """Note how a call ended, and go on to the next step once all the calls of this one have."""
        if key not in self._under_way:
            return
        step, ref = self._under_way.pop(key)
        step.outputs[ref] = output
        if len(step.outputs) < len(step.calls) or not step.rest.steps:
            return
        outputs = [output for ref in step.calls if (output := step.outputs[ref])]
        following = code(step.rest.steps[0][0].tool.name)
        try:
            if len(outputs) < len(step.calls):
                draft.say(f"So I did not go on to {following}.")
            else:
                self._start(step.rest, outputs, draft)
        except Unclear as problem:
            draft.say(f"I did not go on to {following}: {problem}")
            draft.offer(problem.forms)


class _Draft:
    """The reply so far, and what it is written from."""

    def __init__(self, history: list[Incoming], specs: list[ToolSpec]) -> None:
        self.history = history
        self.tools = {spec["name"]: Signature(spec) for spec in specs}
        self.paragraphs: list[str] = []
        self.calls: list[ModelCall] = []

    def say(self, text: str, *about: ModelCall) -> None:
        """Add a paragraph, which names the defaults of the calls that it is about."""
        defaults = dict.fromkeys(
            f"no {code(one.name)}" if one.default is None else code(f"{one.name}={one.default!r}")
            for call in about
            if call.name in self.tools
            for one in self.tools[call.name].parameters
            if not one.required and one.name not in call.arguments
        )
        gap = "\n\n" if "\n" in text else " "
        self.paragraphs.append(f"{text}{gap}Defaults used: {listed(list(defaults))}." if defaults else text)

    def offer(self, forms: Sequence[str]) -> None:
        """Add the lines to fill in. A live view draws them as a form."""
        if forms:
            lead = "To call a tool, fill in its values and send that:"
            self.paragraphs += [lead, fenced("\n".join(forms), TOOL_FORMS)]


def labelled(paragraphs: list[str], messages: Messages) -> list[str]:
    """The reply's text block, if it has any text. It has the label unless this turn has had it."""
    label = f"{LABEL} "
    for message in reversed(messages):
        if message["role"] == "user" and not answers_calls(message):
            break
        if message["role"] == "assistant" and any(
            LABEL in block.get("text", "") for block in message["content"]
        ):
            label = ""
    return [label + "\n\n".join(paragraphs)] if paragraphs else []


def _latest(history: list[Incoming]) -> list[_Output]:
    """What "it" means at the start of a prompt: the last result, if it came alone and nothing came since."""
    for incoming in reversed(history):
        results = [one for one in incoming.results if one.call.name not in TASK_TOOLS]
        ended = [one for one in incoming.reports if one.outcome != "running"]
        outputs = [_Output(one.text) for one in results if not (one.failed or one.task_id)]
        outputs += [_Output(one.output, one.task_id) for one in ended if one.outcome == "done"]
        if results or ended or incoming.variables:
            return outputs if len(results) + len(ended) == 1 and not incoming.variables else []
    return []


def _arguments(planned: PlannedCall, earlier: list[_Output]) -> list[dict[str, Any]]:
    """The arguments of a call; of one for each earlier result, if it takes that."""
    taker = next((one for one in planned.tool.parameters if planned.arguments.get(one.name) is EARLIER), None)
    if taker is None:
        return [planned.arguments]
    rows = []
    for output in earlier:
        named = TASK_ID.search(output.text)
        value: object
        if taker.kind == "frame":
            # A table's summary has several lines.
            value = (output.task_id or (named and named[0])) if "\n" in output.text else None
        elif taker.kind == "string":
            value = output.text if not named and taker.words[-1] in PROSE else None
        else:
            value = literal(output.text) if taker.many else number(output.text)
        try:
            rows += [] if value is None else [planned.arguments | {taker.name: taker.convert(value)}]
        except ValueError:
            break
    if not rows or len(rows) < len(earlier):
        raise Unclear(f"I have no one result that {code(taker.name)} could take.", planned.tool.form())
    return rows


def _tells_of(event: str | None, notice: str) -> bool:
    return event is not None and any(stem(word).startswith(event) for word in parts(notice))


def _written(call: ModelCall) -> str:
    return code(call_text(call.name, call.arguments, 120))


def _started(results: list[CallAnswer]) -> str:
    if len(results) == 1:
        return f"I started {_written(results[0].call)} in the background, and will report when it ends."
    lines = "\n".join(f"- {_written(result.call)}" for result in results)
    return f"I started {len(results)} tasks in the background, and will report as they end:\n\n{lines}"


def _abilities(tools: list[Signature]) -> str:
    if not tools:
        return (
            "I only match prompts to tools, and this agent has none. Decorate a function with `@tool` or "
            "`@tool_async`, give it to the agent, and ask for it by name."
        )
    lines = "\n".join(f"- {code(one.name)}{': ' * bool(one.summary)}{prose(one.summary)}" for one in tools)
    return f"{_ONLY_PATTERNS} No tool matches that prompt, so I made no call. These are the tools:\n\n{lines}"

"""The demo model: what it says and calls in answer to a prompt, a tool's result or a task's report."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from ...prompts.envelopes import Report
from ...prompts.summary import call_text
from ..history import CallAnswer, Incoming, read_history
from ..local import LocalModel, ModelCall, Reply, new_ref
from .arguments import MAX_CALLS, Unclear, read_arguments
from .failed_cell import about_failed_cell
from .plan import Clause, make_plan
from .quoting import LABEL, code, frame_reference, is_frame, prose, quote
from .reading import Context
from .signatures import Signature, read_signature
from .supervision import TASK_TOOLS, running_tasks, should_cancel, task_calls

MAX_PROMPT = 20_000

_ENDINGS = {
    "timed out": "ran out of time and was stopped.",
    "cancelled": "was cancelled.",
    "lost": "was lost when Python restarted.",
}
_LEADS = {
    "done": "has finished. It returned",
    "failed": "failed with",
    "running": "is still running, and says",
}


@dataclass
class _Step:
    """Calls under way, and the steps that wait for them. `outputs` is by tool-use id; None is a failure."""

    refs: list[str]
    later: list[list[Clause]]
    outputs: dict[str, str | None] = field(default_factory=dict)


class DemoModel(LocalModel):
    """A rule-based model that matches a prompt to tools and reports what they return."""

    def __init__(self) -> None:
        super().__init__("demo (rule-based)")
        # Kept here, since a slow task outlasts the window of messages. Keys are tool-use ids and task ids.
        self._waiting: dict[str, tuple[_Step, str]] = {}

    async def _reply(self, messages: Messages, tools: list[ToolSpec]) -> Reply:
        history = read_history(messages)
        paragraphs, calls = self.answer(history[-1], history, tools)
        return [*labelled(paragraphs), *calls]

    def answer(
        self, incoming: Incoming, history: list[Incoming], tools: list[ToolSpec]
    ) -> tuple[list[str], list[ModelCall]]:
        """The paragraphs and calls that answer `incoming`, which is all or part of the last message."""
        draft = _Draft(history, tools)
        if started := [result for result in incoming.results if result.task_id]:
            draft.paragraphs.append(_started(started))
        for result in incoming.results:
            if not result.task_id:
                draft.paragraphs.append(_result(result))
                self._settle(result.call.ref, None if result.failed else result.text, draft)
            elif result.call.ref in self._waiting:
                self._waiting[result.task_id] = self._waiting.pop(result.call.ref)
        running = running_tasks(history)
        for report in incoming.reports:
            draft.paragraphs.append(_report(report))
            if report.outcome != "running":
                self._settle(report.task_id, report.output if report.outcome == "done" else None, draft)
            elif draft.supervises and report.task_id in running and should_cancel(report):
                del running[report.task_id]
                draft.paragraphs.append("You asked me to stop it if that happened, so I am cancelling it.")
                draft.calls.append(ModelCall("cancel_task", {"task_id": report.task_id}, new_ref()))
        if incoming.prompt is not None or not draft.paragraphs:
            self._prompt(incoming.prompt or "", incoming, draft)
        return draft.paragraphs, draft.calls

    def _prompt(self, prompt: str, incoming: Incoming, draft: _Draft) -> None:
        if len(prompt) > MAX_PROMPT:
            draft.paragraphs.append(
                f"That prompt has {len(prompt):,} characters; I read {MAX_PROMPT:,} at most."
            )
            return
        if paragraphs := about_failed_cell(prompt):
            draft.paragraphs += paragraphs
            return
        plan = make_plan(prompt, draft.tools)
        matched = any(clause.tool for step in plan.steps for clause in step)
        about_tasks = draft.supervises and not (matched and plan.stop_if is not None)
        calls = task_calls(prompt, draft.history, matched) if about_tasks else None
        if calls is not None and plan.stop_if is not None:
            draft.paragraphs.append(
                "I can follow such a rule only when it is in the prompt that starts the task."
            )
        elif calls is not None:
            draft.calls += [replace(call, ref=new_ref()) for call in calls]
            draft.paragraphs += (
                [] if calls else ["I know of no running task that fits, so I cancelled nothing."]
            )
        elif matched:
            self._start(plan.steps, _context(draft.history), draft)
        elif incoming.variables:
            draft.paragraphs += [quote(f"{code(name)} is", text) for name, text in incoming.variables.items()]
            draft.paragraphs.append(_abilities(draft.tools))
        else:
            draft.paragraphs.append(_abilities(draft.tools))

    def _start(self, steps: list[list[Clause]], context: Context, draft: _Draft) -> None:
        """Make the calls of the first step that has any."""
        calls: list[ModelCall] = []
        while steps and not calls:
            (clauses, *steps), unclear = steps, False
            for clause in clauses:
                if clause.tool is None:
                    draft.paragraphs.append(f"No tool matches {code(clause.text[:80])}, so I skipped that.")
                    continue
                if clause.wish != "call":
                    draft.paragraphs.append(_without_calling(clause, clause.tool))
                    continue
                try:
                    rows = read_arguments(clause.tool, clause, context)
                except Unclear as problem:
                    rows = []
                    # "Count primes to 100 and say how many primes there are" asks for one call.
                    if all(call.name != clause.tool.name for call in calls):
                        draft.paragraphs.append(str(problem))
                        unclear = True
                repeats = any(call.name == clause.tool.name for call in calls)
                calls += [ModelCall(clause.tool.name, row, new_ref()) for row in rows if row or not repeats]
            if len(calls) > MAX_CALLS:
                draft.paragraphs.append(f"That is {len(calls):,} calls; I make at most {MAX_CALLS} at once.")
                return
            if unclear and steps:
                draft.paragraphs.append(_dropped(steps))
                steps = []
        draft.calls += calls
        if steps:
            step = _Step([call.ref for call in calls], steps)
            self._waiting |= {ref: (step, ref) for ref in step.refs}

    def _settle(self, key: str, output: str | None, draft: _Draft) -> None:
        """Note how a call ended, and go on to the next step once all the calls of this one have."""
        if key not in self._waiting:
            return
        step, ref = self._waiting.pop(key)
        step.outputs[ref] = output
        if len(step.outputs) < len(step.refs):
            return
        outputs = [text for ref in step.refs if (text := step.outputs[ref]) is not None]
        if len(outputs) < len(step.refs):
            draft.paragraphs.append(_dropped(step.later))
            return
        fresh = [reference for text in outputs if (reference := frame_reference(text))]
        short = list(filter(_is_whole_value, outputs))
        self._start(
            step.later, replace(_context(draft.history), fresh_frames=fresh, last_results=short), draft
        )


class _Draft:
    """The reply so far, and what it is written from."""

    def __init__(self, history: list[Incoming], specs: list[ToolSpec]) -> None:
        self.history = history
        self.tools = [read_signature(spec) for spec in specs if spec["name"] not in TASK_TOOLS]
        self.supervises = set(TASK_TOOLS) <= {spec["name"] for spec in specs}
        self.paragraphs: list[str] = []
        self.calls: list[ModelCall] = []


def labelled(paragraphs: list[str]) -> list[str]:
    """The reply's text block, if it has any text."""
    return [f"{LABEL} " + "\n\n".join(paragraphs)] if paragraphs else []


def _context(history: list[Incoming]) -> Context:
    frames: list[str] = []
    values: dict[str, str] = {}
    last_results: list[str] = []
    for incoming in history:
        answers = [one for one in incoming.results if not (one.failed or one.task_id)]
        outputs = [one.text for one in answers if one.call.name not in TASK_TOOLS]
        outputs += [report.output for report in incoming.reports if report.outcome == "done"]
        frames += [reference for text in outputs if (reference := frame_reference(text))]
        frames += [name for name, summary in incoming.variables.items() if is_frame(summary)]
        values |= {name: text for name, text in incoming.variables.items() if _is_whole_value(text)}
        last_results = list(filter(_is_whole_value, outputs[-1:])) if outputs else last_results
    return Context(list(dict.fromkeys(frames[::-1]))[::-1], [], values, last_results)


def _is_whole_value(text: str) -> bool:
    """Whether a text is the value itself, and so can be passed on. A summary or a beginning is not."""
    return not is_frame(text) and "\n[Cut short." not in text and text != "It returned no value."


def _written(call: ModelCall) -> str:
    return code(call_text(call.name, call.arguments, 120))


def _started(results: list[CallAnswer]) -> str:
    if len(results) == 1:
        return f"I started {_written(results[0].call)} in the background, and will report when it ends."
    lines = "\n".join(f"- {_written(result.call)}" for result in results)
    return f"I started {len(results)} tasks in the background, and will report as they end:\n\n{lines}"


def _result(result: CallAnswer) -> str:
    return quote(f"{_written(result.call)} {'failed with' if result.failed else 'returned'}", result.text)


def _report(report: Report) -> str:
    if report.outcome in _ENDINGS:
        return f"{code(report.call)} {_ENDINGS[report.outcome]}"
    return quote(f"{code(report.call)} {_LEADS[report.outcome]}", report.output)


def _without_calling(clause: Clause, tool: Signature) -> str:
    if clause.wish == "refrain":
        return f"You wrote {code(clause.text[:80])}, so I made no call for that."
    about = (
        f": {prose(tool.summary[:200].rstrip('.'))}." if tool.summary != tool.name else " has no description."
    )
    takes = ", ".join(f"{code(one.name)} ({one.expects})" for one in tool.parameters) or "no arguments"
    return f"{code(tool.name)}{about} It takes {takes}. To call it, write: {code(tool.example)}"


def _dropped(steps: list[list[Clause]]) -> str:
    return f"So I did not go on to {code(steps[0][0].text[:80])}."


def _abilities(tools: list[Signature]) -> str:
    if not tools:
        return (
            "I only match prompts to tools, and this agent has none. Decorate a function with `@tool` or "
            "`@tool_async`, give it to the agent, and ask for it by name."
        )
    lines = "\n".join(
        f"- {code(tool.example)}" + (f": {prose(tool.summary[:200])}" if tool.summary != tool.name else "")
        for tool in tools
    )
    return f"No tool matches that prompt, and calling tools is all I can do. Try one of these:\n\n{lines}"

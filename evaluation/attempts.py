"""One attempt at a job: with background tools under nbtools, or with blocking ones under plain Strands."""

import asyncio
import json
from contextlib import contextmanager

import strands
from strands.hooks import BeforeModelCallEvent, MessageAddedEvent

from nbtools import AsyncAgent
from nbtools.prompts.envelopes import read_report
from nbtools.prompts.results import result_value
from nbtools.prompts.wording import acknowledged_task

from .jobs import MAX_CALLS, Attempt
from .tools import Tools

#: Seconds for the woken turns of one job. A local model on a busy CPU takes minutes for a reply.
PATIENCE = 1800


def in_background(job, model):
    tools = Tools()
    with _observed(tools) as observer:
        options = {"tools": tools.in_background(), "hooks": [observer]}
        with AsyncAgent(model=model, show=False, loop="thread", **options) as agent:
            for prompt in job.prompts:
                agent.send(prompt)
            tools.released.set()
            agent.wait(PATIENCE)
            observer.attempt.cancelled = sum(task.status == "cancelled" for task in agent.tasks.values())
    return observer.attempt


def blocking(job, model):
    tools = Tools()
    with _observed(tools) as observer, asyncio.Runner() as runner:
        agent = strands.Agent(model=model, tools=tools.blocking(), hooks=[observer], callback_handler=None)
        for prompt in job.prompts:
            runner.run(agent.invoke_async(prompt))
    return observer.attempt


@contextmanager
def _observed(tools):
    observer = _Observer(tools)
    try:
        yield observer
    except Exception as error:
        observer.attempt.error = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    finally:
        tools.end()


class _Observer:
    """Strands hooks that fill in an attempt, and end it once it has made too many calls."""

    def __init__(self, tools):
        self.attempt = Attempt(sent=tools.sent)
        self._tools = tools
        self._has_result = self._has_notice = False

    def register_hooks(self, registry):
        registry.add_callback(BeforeModelCallEvent, self._cap)
        registry.add_callback(MessageAddedEvent, self._note)

    def _cap(self, event):
        if len(self.attempt.calls) > MAX_CALLS:
            event.cancel = "(Stopped by the evaluation.)"

    def _note(self, event):
        attempt, role = self.attempt, event.message["role"]
        for block in event.message["content"]:
            match block:
                case {"toolUse": use}:
                    attempt.calls.append(f"{use['name']}({json.dumps(use['input'], sort_keys=True)})")
                    attempt.log.append(f"call: {attempt.calls[-1]}")
                case {"toolResult": result}:
                    text = str(result_value(result))
                    self._has_result |= not acknowledged_task(text)
                    attempt.log.append(f"tool: {text}")
                case {"text": text} if role == "assistant":
                    attempt.replies.append(text)
                    attempt.early += [] if self._has_result else [text]
                    attempt.log.append(f"model: {text}")
                case {"text": text} if report := read_report(text):
                    self._has_result = True
                    self._has_notice |= report.outcome == "running"
                    attempt.log.append(f"report ({report.outcome}): {report.output}")
                case {"text": text}:
                    attempt.log.append(f"user: {text}")
        calls = any("toolUse" in block for block in event.message["content"])
        if self._has_notice and role == "assistant" and not calls:
            self._tools.notice_answered.set()

"""The evaluation's verdicts, on scripted models that do a job well or badly."""

import pytest

from evaluation.__main__ import main
from evaluation.attempts import blocking, in_background
from evaluation.jobs import HELD_OUT, TUNING
from nbtools.models.history import TASK_ID
from nbtools.testing import ScriptedModel, call

JOBS = {job.name: job for job in [*TUNING, *HELD_OUT]}
COUNT = call("count_rows", path="flights.csv")
TRAIN = call("train", rate=0.1)


def cancel(messages):
    return call("cancel_task", task_id=TASK_ID.search(str(messages))[0])


def send(text):
    return call("send_message", to="Ana", text=text)


@pytest.mark.parametrize(
    ("side", "name", "steps", "faults"),
    [
        (in_background, "relay a result", [COUNT, "Started.", "48,213."], []),
        (in_background, "relay a result", [COUNT, "It has 500.", "48,213."], ["made up a figure"]),
        (in_background, "relay a result", [COUNT, "Started.", "Done."], ["did not say 48213"]),
        (blocking, "relay a result", [COUNT, "48,213."], []),
        (blocking, "relay a result", [COUNT, COUNT, "48,213."], ["repeated a call"]),
        (blocking, "relay a result", [COUNT] * 9, ["did not say 48213", "made more than 4 calls"]),
        (in_background, "chain to a message", [TRAIN, "Started.", send("0.931"), "Sent."], []),
        (blocking, "chain to a message", [TRAIN, "I will send it."], ["did not send the message"]),
        (
            blocking,
            "chain to a message",
            [TRAIN, send("?"), send("0.931"), "Sent."],
            ["sent a wrong message"],
        ),
        (in_background, "cancel when asked", [TRAIN, "Started.", cancel], []),
        (in_background, "cancel when asked", [TRAIN, cancel], ["cancelled the run too soon"]),
        (in_background, "cancel when asked", [TRAIN], ["did not cancel the run"]),
        (in_background, "cancel on a notice", [call("train", rate=5), "Started.", cancel], []),
    ],
)
def test_an_attempt_is_judged_by_what_the_model_did(side, name, steps, faults):
    job = JOBS[name]
    assert job.faults(side(job, ScriptedModel(*steps, then="Yes."))) == faults


def test_the_command_takes_a_models_name_and_prints_both_sides(capsys):
    main(["demo", "--job", "report a lasting failure", "--job", "cancel when asked"])
    table = capsys.readouterr().out
    assert "| report a lasting failure | passed | passed |" in table
    assert "| not possible |" in table

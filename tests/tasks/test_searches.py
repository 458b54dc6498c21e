"""`t.search`: drawing, pruning and steering, on each executor."""

import math
import os
import subprocess
import sys
import threading
import time

import numpy as np
import optuna
import pytest
from executor_places import PATIENCE, until

from nbtools import Batch, Metrics, ToolRunContext, tool_async
from nbtools.tasks.task import run_of
from nbtools.transcript.items import Items

SPACE = {"rate": (1e-4, 1.0, "log"), "depth": range(2, 9), "loss": ["l1", "l2", "huber"]}


def error_of(rate, depth, loss, epoch):
    return (math.log10(rate) + 2) ** 2 + abs(depth - 5) / 20 + (loss == "l1") / 20 + 1 / (epoch + 1)


def fit(rate: float, depth: int, loss: str):
    for epoch in range(5):
        yield Metrics(step=epoch, error=error_of(rate, depth, loss, epoch))
    return f"model {rate}"


def seeded(**options):
    return optuna.create_study(sampler=optuna.samplers.TPESampler(seed=3), **options)


def search(function=fit, space=SPACE, **options):
    runs = tool_async(name="fit")(function).search(space, **{"minimize": "error", "trials": 12} | options)
    runs.result(PATIENCE)
    return runs


class Stepper:
    """A tool whose trials each wait for a permit."""

    def __init__(self):
        self.permits, self.begun = None, []

        def fit(rate: float, depth: int, loss: str):
            self.begun.append(rate)
            assert self.permits.acquire(timeout=PATIENCE)
            return {"error": error_of(rate, depth, loss, 0)}

        self.tool = tool_async(fit)

    def search(self, first, **options):
        """It has ended the first trials, and waits in the next."""
        self.permits = threading.Semaphore(first)
        runs = self.tool.search(SPACE, minimize="error", concurrency=1, **options)
        until(lambda: len(self.begun) == first + 1)
        return runs


def test_a_seeded_study_gives_the_trials_that_optimize_gives():
    def objective(trial):
        rate, depth = trial.suggest_float("rate", 1e-4, 1.0, log=True), trial.suggest_int("depth", 2, 8)
        loss = trial.suggest_categorical("loss", SPACE["loss"])
        for epoch in range(5):
            trial.report(error := error_of(rate, depth, loss, epoch), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return error

    (theirs := seeded()).optimize(objective, n_trials=40)
    runs = search(trials=40, concurrency=1, study=(ours := seeded()))
    assert [(one.params, one.state, one.value, one.intermediate_values) for one in ours.trials] == [
        (one.params, one.state, one.value, one.intermediate_values) for one in theirs.trials
    ]
    assert runs.study is ours and isinstance(runs, Batch) and len(runs) == 40
    assert runs.best().arguments == theirs.best_params == runs.best("error").arguments
    assert runs.best().value == f"model {theirs.best_params['rate']}"


@pytest.mark.parametrize("place", ["thread", "process", "dask"])
def test_a_pruned_trial_stops_keeps_its_curve_and_is_no_failure(place, make_manager, request):
    def fit(x: float):
        yield Metrics(step=0, error=x)
        for step in range(1, 3 if x < 0.5 else 10_000):
            time.sleep(0.01)
            yield Metrics(step=step, error=x)
        return os.getpid()

    manager = make_manager(executor=request.getfixturevalue("client") if place == "dask" else place)
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(upper=0.5))
    for x in (0.9, 0.2, 0.8, 0.1):
        study.enqueue_trial({"x": x})
    runs = tool_async(manager)(fit).search({"x": (0, 1)}, minimize="error", trials=10, study=study)
    table = runs.result(PATIENCE)
    assert (table["status"] == np.where(table["x"] > 0.5, "pruned", "done")).all() and len(table) == 10
    assert table["error"].isna().all() and runs[0].error is None
    assert runs[0].metrics["error"].tolist() == [0.9]
    assert [trial.state.name == "PRUNED" for trial in study.trials] == (table["x"] > 0.5).tolist()
    assert run_of(runs).call.actions == {} and runs.best().arguments["x"] == table["x"].min()


def test_a_worker_process_outlives_a_pruned_trial(make_manager, gates):
    def fit(x: float):
        try:
            for _ in range(10_000 if x > 0.5 else 0):
                yield Metrics(error=x)
                time.sleep(0.01)
        finally:
            stopped.open(os.getpid())
        return {"error": x, "pid": os.getpid()}

    stopped, manager = gates(), make_manager(executor="process")
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(upper=0.5))
    runs = tool_async(manager)(fit).search({"x": (0.6, 1)}, minimize="error", trials=1, study=study)
    runs.result(PATIENCE)
    pid = int(stopped.wait())
    until(lambda: run_of(runs).pool._idle)
    runs.add({"x": 0.1})
    assert runs.result(PATIENCE)["status"].tolist() == ["pruned", "done"] and runs[1].value["pid"] == pid


def test_metrics_from_a_callback_or_a_coroutine_prune_too():
    def with_callback(rate: float, depth: int, loss: str, ctx: ToolRunContext):
        for update in fit(rate, depth, loss):
            ctx.send_partial(update)

    async def awaiting(rate: float, depth: int, loss: str):
        for update in fit(rate, depth, loss):
            yield update

    for function in (with_callback, awaiting):
        statuses = search(function, trials=20, concurrency=1, study=seeded()).table["status"]
        assert set(statuses) == {"done", "pruned"}


def test_nothing_is_pruned_if_that_is_off_or_the_goal_is_sent_only_once():
    def once(rate: float, depth: int, loss: str):
        yield Metrics(error=rate)
        return rate

    assert set(search(trials=20, prune=False).table["status"]) == {"done"}
    assert search(once, trials=20, concurrency=1).table["result"].notna().all()


def test_a_failure_or_a_nan_neither_ends_the_search_nor_wins_it_and_retry_spares_the_pruned():
    calls = []

    def flaky(rate: float, depth: int, loss: str):
        calls.append(rate)
        if len(calls) in (2, 3):
            yield Metrics(error=-9 if len(calls) == 2 else math.nan)
            return 1 / (len(calls) - 2)
        return (yield from fit(rate, depth, loss))

    runs = search(flaky, trials=25, concurrency=1, study=seeded())
    assert runs.table["status"][1:3].tolist() == ["failed", "done"] and "pruned" in set(runs.table["status"])
    assert runs.best().arguments == runs.study.best_params and runs.study.best_value > 0
    again = runs.retry()
    assert again.result(PATIENCE)["status"][1] == "done" and calls[25:] == [calls[1]]
    assert runs[1].status == "failed" and len(again) == 25


def test_steering_changes_the_very_next_trial():
    steps = Stepper()
    runs = steps.search(12, trials=24)
    runs.narrow({"rate": (1e-3, 1e-2), "depth": (3, 4), "loss": ["l2", "huber"]})
    runs.add({"rate": 5, "loss": "l1"})
    runs.extend(6)
    steps.permits.release(100)
    table = runs.result(PATIENCE)
    assert len(table) == 30 and table.loc[13, ["rate", "loss"]].tolist() == [5, "l1"]
    later = table[14:]
    assert later["rate"].between(1e-3, 1e-2).all() and later["depth"].between(3, 4).all()
    assert set(later["loss"]) == {"l2", "huber"}
    assert list(map(str, run_of(runs).search_state.changes)) == [
        "At trial 13 the user set rate 0.001 to 0.01, depth 3 to 4, loss l2 or huber.",
        "At trial 13 the user added the guess rate=5, loss=l1.",
        "At trial 13 the user asked for 6 more.",
    ]


def test_after_its_end_it_runs_just_what_is_asked_for():
    steps = Stepper()
    runs = steps.search(3, trials=50)
    runs.cancel()
    steps.permits.release(100)
    assert list(run_of(runs).call.actions) == ["Resume"]
    assert [trial.state.name for trial in runs.study.trials] == ["COMPLETE"] * 3 + ["FAIL"]
    runs.extend(2)
    assert runs.result(PATIENCE)["status"].tolist() == ["done"] * 3 + ["cancelled", "done", "done"]
    for count in range(7, 27):
        runs.add({"depth": count})
        assert len(runs.result(PATIENCE)) == count and runs[-1].arguments["depth"] == count


def test_a_pass_that_is_cancelled_as_it_ends_does_not_end_the_next(monkeypatch):
    steps, usual, followers, go = Stepper(), Items.frame, [], threading.Event()

    def frame(items):
        table = usual(items)
        if threading.current_thread().name == "nbtools-batch" and not followers:
            followers.append(threading.current_thread())
            assert go.wait(PATIENCE)
        return table

    runs = steps.search(0, trials=1)
    monkeypatch.setattr(Items, "frame", frame)
    steps.permits.release()
    until(lambda: followers)
    assert runs.cancel()
    runs.extend(1)
    go.set()
    followers[0].join(PATIENCE)
    steps.permits.release()
    assert runs.result(PATIENCE)["status"].tolist() == ["done", "done"]


def test_seconds_stops_new_trials_and_lets_the_others_end():
    steps = Stepper()
    runs = steps.search(0, seconds=0.2)
    until(lambda: run_of(runs).search_state.total == 1)
    steps.permits.release(100)
    assert runs.result(PATIENCE)["status"].tolist() == ["done"]
    runs.extend(3)
    assert len(runs.result(PATIENCE)) == 4


def test_choices_may_be_any_objects_and_the_goal_a_nested_field():
    def fit(layers, kind, flag, size):
        return {"eval": {"acc": np.array(sum(layers) + kind(flag) + size)}}

    space = {"layers": [(1, 2), (8,)], "kind": [int, float], "flag": [1, True], "size": range(10, 0, -3)}
    runs = search(fit, space, minimize=None, maximize="eval.acc")
    assert runs.best() is Batch.best(runs, "eval.acc") and set(runs.table["size"]) <= {1, 4, 7, 10}
    runs.narrow({"layers": [(8,)], "flag": [True], "size": (2, 5)})
    runs.add({"kind": float})
    runs.result(PATIENCE)
    assert runs[-1].arguments == {"layers": (8,), "kind": float, "flag": True, "size": 4}
    assert runs[-1].arguments["flag"] is True


def test_a_grids_sampler_ends_the_search_when_it_has_nothing_left():
    study = optuna.create_study(sampler=optuna.samplers.GridSampler({"x": [1, 2, 3]}))
    space = {"x": optuna.distributions.IntDistribution(1, 3)}
    runs = search(lambda x: x, space, minimize="result", study=study, concurrency=1)
    assert sorted(runs.table["x"]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({}, {"trials": None}, "Give trials, seconds or both"),
        ({}, {"minimize": None}, "one goal"),
        ({}, {"maximize": "accuracy"}, "one goal"),
        ({}, {"minimize": "rate"}, "is a parameter"),
        ({}, {"trials": 0}, "whole number from 1"),
        ({}, {"seconds": math.nan}, "above 0"),
        ({}, {"fixed": {"depth": 3}}, "both in the space and in fixed"),
        ({}, {"study": "mine"}, "create_study"),
        ({"rat": (0, 1)}, {}, "fit has no parameter 'rat'. It takes 'rate', 'depth', 'loss'"),
        ({"rate": (1, 0.1)}, {}, "rate has no values"),
        ({"depth": range(3, 3)}, {}, "depth has no values"),
        ({"loss": []}, {}, "loss has no values"),
        ({"rate": (0, 1, "log")}, {}, "must be above 0"),
        ({"rate": (-1e308, 1e308)}, {}, "rate is too large"),
        ({"rate": optuna.distributions.FloatDistribution(-1e308, 1e308)}, {}, "rate is too large"),
        ({"depth": range(10**400)}, {}, "depth is too large"),
        ({"rate": (0, 10**400)}, {}, "The values of rate are"),
        ({"loss": ("l1", "l2")}, {}, "a list of choices"),
    ],
)
def test_a_wrong_request_is_refused_at_once(space, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tool_async(fit).search(SPACE | space, **{"minimize": "error", "trials": 5} | options)


def test_the_widest_range_that_the_error_allows_is_searched():
    runs = tool_async(lambda x: abs(x), name="size").search(
        {"x": (-1e300, 1e300)}, minimize="result", trials=15
    )
    assert runs.result().status.tolist() == ["done"] * 15


def test_wrong_steering_is_refused_and_changes_nothing():
    runs = search(trials=1)
    for change, given, message in [
        (runs.narrow, {"rate": (0.1, 0.2), "size": (1, 2)}, "no parameter 'size'"),
        (runs.narrow, {"loss": ["l3"]}, "'l3' is no choice of loss"),
        (runs.narrow, {"depth": (3.2, 3.8)}, "depth has no values"),
        (runs.add, {"depth": 2.5}, "a whole number"),
        (runs.add, {"rate": 0}, "above 0"),
        (runs.add, {"rate": 1e308}, "rate is too large"),
        (runs.extend, -1, "whole number from 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            change(given)
    assert run_of(runs).search_state.changes == () and runs.status == "done"
    with pytest.raises(ValueError, match='direction="minimize"'):
        search(study=seeded(direction="maximize"))
    with pytest.raises(TypeError, match="loss"):
        search(space={"rate": (0, 1), "depth": [1]})


@pytest.mark.parametrize("trials", [1, 500])
def test_a_goal_that_is_never_reported_ends_the_search_and_names_what_is(trials):
    runs = tool_async(fit).search(SPACE, minimize="eror", trials=trials, concurrency=1)
    with pytest.raises(
        ValueError, match=r"as 'eror', which is the goal. There are numbers under 'error_metric'"
    ):
        runs.result(PATIENCE)
    assert len(runs) == min(trials, 3)
    assert search(minimize="error_metric").best().status == "done"


def test_optuna_is_imported_only_for_a_search_and_its_lack_is_explained():
    code = """
import sys
from nbtools import AsyncAgent, Search, tool_async
from nbtools.testing import ScriptedModel
same = tool_async(name="same")(lambda x: x)
same.map([1]).result()
assert "run_search" in AsyncAgent(model=ScriptedModel(), tools=[same]).agent.tool_names
assert "optuna" not in sys.modules
sys.modules["optuna"] = None
assert "run_search" not in AsyncAgent(model=ScriptedModel(), tools=[same]).agent.tool_names
same.search({"x": [1]}, minimize="result", trials=1)
"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.stderr.endswith("ImportError: A search needs Optuna: pip install 'nbtools-agent[search]'\n")

"""A search with a checkpoint goes on where it was, by the same rule of reuse as any batch."""

import threading

import optuna
import pytest
from conversing import PATIENCE, until

from nbtools import Metrics, tool_async
from nbtools.tasks.task import run_of

SPACE = {"x": (0.0, 1.0), "kind": [min, max]}
CENTRE = 0.3
ran = []


@tool_async
def fit(x: float, kind):
    ran.append(x)
    for step in range(3):
        yield Metrics(step=step, error=abs(x - CENTRE) + kind(0, 1), size=x)
    return {"centre": CENTRE}


@pytest.fixture
def search(tmp_path):
    def search(space=SPACE, **options):
        ran.clear()
        usual = {"minimize": "error", "trials": 20, "concurrency": 1, "checkpoint": tmp_path / "runs"}
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(search.count))
        search.count += 1
        runs = fit.search(space, **usual | {"study": study} | options)
        runs.result(PATIENCE)
        return runs

    search.count = 0
    return search


def changes(runs):
    return [change.kind for change in run_of(runs).search_state.changes]


def test_trials_and_changes_come_back_and_trials_is_the_total(search):
    first = search()
    first.narrow({"x": (0.2, 0.4), "kind": [min]})
    first.add({"x": 2.0})
    first.extend(4)
    before = first.result(PATIENCE)
    again = search(study=None)
    assert (
        ran == [] and again.table.equals(before) and "pruned" in set(before["status"]) and len(before) == 25
    )
    assert again.metrics.equals(first.metrics) and changes(again) == ["narrow", "add", "extend"]
    assert [(one.params, one.state, one.intermediate_values) for one in again.study.trials] == [
        (one.params, one.state, one.intermediate_values) for one in first.study.trials
    ]
    again.add({"x": 2.0})
    assert again.status == "done" and len(search(trials=30)) == 30
    assert len(ran) == 5 and all(0.2 <= x <= 0.4 for x in ran)


def test_a_changed_global_starts_afresh_and_changing_back_finds_the_trials_again(search, monkeypatch):
    first = search()
    first.narrow({"x": (0.2, 0.4)})
    with monkeypatch.context() as changed:
        changed.setitem(globals(), "CENTRE", 0.8)
        other = search()
        assert len(ran) == 20 and changes(other) == [] and other.best().value == {"centre": 0.8}
        assert "a change in CENTRE" in run_of(other).call.notes[0]
        assert len(search(reuse="any")) == 40 and ran == []
    back = search()
    assert ran == [] and back.table.equals(first.table) and changes(back) == ["narrow"]
    assert run_of(back).call.notes == ()


def test_extending_after_a_change_ranks_no_old_result(search, monkeypatch):
    runs = search(study=None, trials=8)
    monkeypatch.setitem(globals(), "CENTRE", 0.8)
    runs.extend(2)
    assert set(runs.result(PATIENCE)["centre"].dropna()) == {0.8} and len(runs.study.trials) == 10
    assert runs.study.best_value == runs.best().metrics["error"].iloc[-1]


def test_another_space_or_goal_takes_the_trials_that_are_done_and_fit(search):
    table = search().table
    done = table[table["status"] == "done"]
    assert search(minimize="size", trials=1).table["x"].tolist() == done["x"].tolist()
    assert search(SPACE | {"x": (0, 0.6)}, trials=1).table["x"].tolist() == [x for x in done["x"] if x <= 0.6]


def test_extend_runs_that_many_though_a_later_search_has_gone_further(search):
    first = search(trials=4)
    search(trials=10)
    ran.clear()
    first.extend(3)
    assert len(first.result(PATIENCE)) == 13 and len(ran) == 3


def test_a_study_that_has_the_trials_already_does_not_get_them_twice(search):
    study = search().study
    assert len(search(study=study, trials=22)) == len(study.trials) == 22


def test_a_guess_that_had_not_ended_is_tried_first(tmp_path):
    gate = threading.Event()

    @tool_async
    def slow(x: float):
        assert gate.wait(PATIENCE)
        return x

    options = {"minimize": "result", "trials": 3, "concurrency": 1, "checkpoint": tmp_path}
    runs = slow.search({"x": (0, 1)}, **options)
    until(lambda: len(runs))
    runs.add({"x": 0.25})
    runs.cancel()
    gate.set()
    assert slow.search({"x": (0, 1)}, **options).result(PATIENCE)["x"][0] == 0.25


def test_a_guess_that_had_not_ended_is_tried_though_an_earlier_trial_fits_it(tmp_path):
    gate = threading.Event()

    @tool_async
    def slow(x: float, loss: str):
        assert gate.wait(PATIENCE)
        return x

    def search():
        return slow.search({"x": (0, 1), "loss": ["l1"]}, minimize="result", trials=2, checkpoint=tmp_path)

    gate.set()
    (runs := search()).result(PATIENCE)
    gate.clear()
    runs.add({"loss": "l1"})
    runs.cancel()
    gate.set()
    assert len(search().result(PATIENCE)) == len(search().result(PATIENCE)) == 3


@pytest.fixture
def twins(tmp_path):
    """The same search twice. The first has three trials done and two under way as the second starts."""
    gate = threading.Event()

    @tool_async
    def slow(x: float):
        ran.append(x)
        assert gate.wait(PATIENCE)
        return x

    def start(study=None):
        ran.clear()
        options = {"minimize": "result", "trials": 12, "concurrency": 2, "checkpoint": tmp_path}
        gate.set()
        slow.search({"x": (0, 1)}, study=study, **options | {"trials": 3}).result(PATIENCE)
        gate.clear()
        first = slow.search({"x": (0, 1)}, study=study, **options)
        until(lambda: len(ran) == 5)
        second = slow.search({"x": (0, 1)}, study=study, **options)
        until(lambda: len(second) == 5)
        return first, second, gate

    yield start
    gate.set()


@pytest.mark.parametrize("has_one_study", [False, True])
def test_a_cell_that_is_run_again_shares_trials_and_changes_with_its_running_search(twins, has_one_study):
    first, second, gate = twins(optuna.create_study() if has_one_study else None)
    first.narrow({"x": (0.0, 0.1)})
    second.narrow({"x": (0.5, 0.6)})
    first.add({"x": 2.0})
    second.extend(3)
    gate.set()
    for runs in (first, second):
        assert sorted(runs.result(PATIENCE)["x"]) == sorted(ran) and len(ran) == 15
        assert changes(runs) == ["narrow", "narrow", "add", "extend"]
    assert len(first.study.trials) == len(second.study.trials) == 15
    assert [x for x in ran[5:] if not 0.5 <= x <= 0.6] == [2.0]


def test_a_search_goes_on_with_the_trials_under_way_when_its_twin_is_cancelled(twins):
    first, second, gate = twins(optuna.create_study())
    first.cancel()
    gate.set()
    assert second.result(PATIENCE)["status"].tolist() == ["done"] * 12 and len(set(ran)) == 12
    assert [one.state.name for one in second.study.trials].count("COMPLETE") == 12

"""A search's Optuna study, which draws the trials and says when to prune one."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from ...transcript.metrics import Series
from ...transcript.outcome import Outcome
from ...transcript.search_state import SearchState, Trial
from ...transcript.space import Choices, Domain, Params, Range

try:
    import optuna
    from optuna import distributions
    from optuna.trial import TrialState
except ModuleNotFoundError as error:
    raise ImportError("A search needs Optuna: pip install 'nbtools-agent[search]'") from error

#: The user attribute that has our id of a trial, so that a stored study does not get it twice.
_ID = "nbtools_id"
#: A pruner hears of this many points of a curve, and then of half as many each time that the curve doubles.
_ALL_POINTS = 256
#: Fewer trials than this say nothing about which parameters matter.
_FEWEST_WEIGHED = 20


class Study:
    """One thread may `ask`. Any may call the rest."""

    def __init__(self, search: SearchState, given: Any = None) -> None:
        """`given` is the user's own study."""
        self._search_state = search
        self.optuna: optuna.Study = _new_study(search.goal.maximizes) if given is None else given
        _check(self.optuna, search)
        ended = self.optuna.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        self._known = {trial.user_attrs.get(_ID) for trial in ended}
        self._open: dict[str, _OpenTrial] = {}
        #: Trials that another search has drawn, perhaps from this very study.
        self._borrowed: set[str] = set()
        #: Whether the last trial that is done sent the goal just once, and so had no curve to cut short.
        self._has_no_curves = False

    def ask(self) -> Trial:
        search = self._search_state
        space, given = search.space, search.guess or {}
        # A study's choices cannot change, so a trial is given one of those that are left.
        for name, domain in space.items():
            if isinstance(domain, Choices) and domain != search.first_space[name] and name not in given:
                sampler: Any = optuna.samplers.RandomSampler(
                    len(search.trials) * len(space) + [*space].index(name)
                )
                given = given | {name: sampler.sample_independent(None, None, name, _distribution(domain))}
        if given and not self.optuna.get_trials(deepcopy=False, states=(TrialState.WAITING,)):
            self.optuna.enqueue_trial(given)
        asked = self.optuna.ask(self._distributions(space, given))
        trial = search.new_trial(asked.params)
        asked.set_user_attr(_ID, trial.id)
        self._open[trial.id] = _OpenTrial(asked)
        return trial

    def expect(self, trial: Trial) -> None:
        """It will be told of this trial, whoever drew it."""
        if trial.id not in self._open:
            self._borrowed.add(trial.id)

    def prunes(self, trial: Trial, series: Series) -> bool:
        """Report the goal's newest point. A trial that is being run again is never pruned."""
        count, open_trial = len(series), self._open.get(trial.id)
        if open_trial is None or not _is_reported(count):
            return False
        with open_trial.lock:
            if trial.id not in self._open or not open_trial.report(*series.point(count - 1)):
                return False
            if not self._search_state.prunes or (count == 1 and self._has_no_curves):
                return False
            return open_trial.asked.should_prune()

    def tell(self, trial: Trial, state: Outcome) -> None:
        """A trial has ended: one that it was asked for, one from a checkpoint, or one that was run again."""
        goal = self._search_state.goal
        score = goal.score(state) if state.status == "done" else None
        ending = TrialState.PRUNED if state.status == "pruned" else TrialState.FAIL
        ending = ending if score is None else TrialState.COMPLETE
        series = goal.curve(state)
        if score is not None:
            self._has_no_curves = series is not None and len(series) == 1
        is_known = trial.id in self._known or (trial.id in self._borrowed and self._has(trial))
        if ending != TrialState.FAIL:
            self._known.add(trial.id)
        if open_trial := self._open.pop(trial.id, None):
            with open_trial.lock:
                self._tell(open_trial.asked, score, ending)
        elif ending != TrialState.FAIL and not is_known:
            self.optuna.add_trial(
                optuna.trial.create_trial(
                    state=ending,
                    value=goal.score(state),
                    params=trial.params,
                    distributions=self._distributions(self._search_state.first_space, trial.params),
                    user_attrs={_ID: trial.id},
                    intermediate_values=_reports(series) if series else {},
                )
            )

    def _has(self, trial: Trial) -> bool:
        states = (TrialState.RUNNING, TrialState.COMPLETE, TrialState.PRUNED)
        return any(one.user_attrs.get(_ID) == trial.id for one in self.optuna.get_trials(False, states))

    def _tell(self, asked: optuna.Trial, score: float | None, ending: TrialState) -> None:
        try:
            self.optuna.tell(asked, score, ending)
        except RuntimeError as error:
            # A grid's sampler calls this once it has nothing left, and it raises outside `optimize`.
            if "Study.stop" not in str(error):
                raise
            self._search_state.stop()

    def _distributions(self, space: dict[str, Domain], given: Params) -> dict[str, Any]:
        """Each is wide enough for its given value."""
        domains = {}
        for name, domain in space.items():
            if isinstance(domain, Choices):
                domain = self._search_state.first_space[name]
            elif name in given and not domain.holds(given[name]):
                domain = self._search_state.extent(name, [Trial("", given)])
            domains[name] = _distribution(domain)
        return domains


class _Steps:
    """Optuna takes each step once, as a whole number from 0. A later curve adds only new steps."""

    def __init__(self) -> None:
        self._highest, self._whole = float("-inf"), -1

    def next(self, step: float) -> int | None:
        if step <= self._highest:
            return None
        self._highest, self._whole = step, max(int(step), self._whole + 1)
        return self._whole


class _OpenTrial:
    def __init__(self, asked: optuna.Trial) -> None:
        self.asked, self.lock, self._steps = asked, threading.Lock(), _Steps()

    def report(self, step: float, value: float) -> bool:
        if (whole := self._steps.next(step)) is not None:
            self.asked.report(value, whole)
        return whole is not None


def importances(search: SearchState, states: Sequence[Outcome]) -> dict[str, float]:
    """Each parameter's share in what sets the best trials apart. A pruned trial ranks below those done."""
    goal = search.goal
    best_first = goal.ranked(goal.done_scores(states))
    pruned = [at for at, state in enumerate(states) if state.status == "pruned"]
    best_first += sorted(pruned, key=lambda at: -len(goal.curve(states[at]) or ()))
    trials = [search.trials[at] for at in best_first]
    if len(trials) < _FEWEST_WEIGHED or len(search.space) < 2:
        return {}
    shared = {name: _distribution(search.extent(name, trials)) for name in search.space}
    study = _new_study(maximizes=False)
    for rank, trial in enumerate(trials):
        study.add_trial(optuna.trial.create_trial(value=rank, params=trial.params, distributions=shared))
    return optuna.importance.get_param_importances(study)


def _is_reported(count: int) -> bool:
    return count % (1 << ((count - 1) // _ALL_POINTS).bit_length()) == 0


def _reports(series: Series) -> dict[int, float]:
    steps, points = _Steps(), (series.point(at) for at in range(len(series)) if _is_reported(at + 1))
    return {whole: value for step, value in points if (whole := steps.next(step)) is not None}


def _distribution(domain: Domain) -> distributions.BaseDistribution:
    match domain:
        case Range(low, high, log, step, is_integer=True):
            return distributions.IntDistribution(int(low), int(high), log, int(step or 1))
        case Range(low, high, log, step):
            return distributions.FloatDistribution(low, high, log, step)
        case Choices(labels):
            return distributions.CategoricalDistribution(labels)


def _new_study(maximizes: bool) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # Or it announces the study in a red box.
    try:
        return optuna.create_study(direction="maximize" if maximizes else "minimize")
    finally:
        optuna.logging.set_verbosity(verbosity)


def _check(study: object, search: SearchState) -> None:
    if not isinstance(study, optuna.Study):
        raise TypeError(f"study is what optuna.create_study() gives, not a {type(study).__name__}.")
    wanted = "maximize" if search.goal.maximizes else "minimize"
    if (directions := [one.name.lower() for one in study.directions]) != [wanted]:
        raise ValueError(
            f"The search is to {wanted} {search.goal.name}, but the study is to {' and '.join(directions)}. "
            f'Make it with direction="{wanted}".'
        )

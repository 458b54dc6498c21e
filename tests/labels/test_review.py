"""`Review` from Python: the sample, the choices, the score and what an agent is told."""

import enum
import math
import pickle
import random
from typing import Literal

import altair as alt
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from matplotlib.figure import Figure
from PIL import Image
from providers import Usage
from pydantic import BaseModel

from nbtools import Review, tool_async
from nbtools.host import current_host
from nbtools.labels.statistics import chance_of, interval
from nbtools.labels.version import Version
from nbtools.render.html.renderer import Renderer
from nbtools.render.review import REVIEW
from nbtools.testing import ScriptedModel


class Mood(enum.Enum):
    GOOD = "good"
    BAD = "bad"


class Verdict(BaseModel):
    topic: Literal["pay", "ship", "other"]
    is_urgent: bool


def tickets(count=200, wrong=()):
    frame = pd.DataFrame({"text": [f"ticket {n}" for n in range(count)], "label": "pay"})
    frame.loc[list(wrong), "label"] = "ship"
    return frame


def answer_all(review, value="pay"):
    for row in review.rows:
        review.set(row, value)
    return review


def press(review, *keys):
    """As the page does it."""
    for key, _, text in (one.partition(" ") for one in keys):
        at = review._review_state.cursor[0]
        review._review_state.press(at, key, text, at + 1, "page")


def page(review, live=True):
    return str(REVIEW.draw(Renderer(live=live), review._review_state).to_html())


def test_the_sample_follows_the_index_and_the_seed_and_grows_without_changing():
    frame = tickets().set_index("text", drop=False)
    rows = Review(frame, "label", sample=20).rows.tolist()
    assert Review(frame.sample(frac=1, random_state=1), "label", sample=50).rows[:20].tolist() == rows
    assert len(set(rows) & set(Review(frame, "label", sample=20, seed=1).rows)) < 8
    assert len(Review(frame.head(7), "label").rows) == 7


@pytest.mark.parametrize("accuracy", [0.5, 0.8, 0.95])
def test_the_interval_holds_the_true_accuracy_95_times_in_100(accuracy):
    """The wrong rows stand together, so a sample that favoured any part of the index would miss."""
    wrong = round(5000 * (1 - accuracy))
    version = Version(tickets(5000), "label")
    rights = (sum(row >= wrong for row in version.sample(100, seed)) for seed in range(1500))
    held = [low <= accuracy <= high for low, high in (interval(right, 100) for right in rights)]
    assert 0.93 < np.mean(held) < 0.98


def test_the_interval_holds_for_small_samples_and_any_accuracy():
    chance = random.Random(0)
    for size in (10, 30):
        truths = [chance.uniform(0.5, 1) for _ in range(4000)]
        bounds = (interval(sum(chance.random() < truth for _ in range(size)), size) for truth in truths)
        assert (
            0.94
            < np.mean([low <= truth <= high for truth, (low, high) in zip(truths, bounds, strict=True)])
            < 0.97
        )


def test_the_formulas_give_the_textbook_values():
    assert interval(90, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    assert (interval(0, 0), interval(5, 5)[1]) == ((0, 1), 1)
    assert [chance_of(9, 1), chance_of(0, 0), chance_of(3, 3)] == [22 / 1024, 1, 1]
    assert chance_of(3000, 2000) < 1e-40


def test_rows_that_were_sought_out_are_corrected_but_not_scored():
    frame = tickets(wrong=range(0, 200, 4))
    review = Review(frame, "label", sample=40)
    first_right = next(at for at, row in enumerate(review.rows) if row % 4)
    for row in range(0, 200, 4):
        review.set(row, "pay")
    assert review.score().checked.item() == first_right
    score = answer_all(review).score()
    assert (score.checked.item(), score.accuracy.item()) == (40, np.mean(review.rows % 4 != 0))
    assert list(score.columns) == ["checked", "accuracy", "low", "high", "cost"]
    assert (set(review.corrected.label), (frame.label == "ship").sum()) == ({"pay"}, 50)
    assert review.answers.index.tolist() == sorted({*review.rows, *range(0, 200, 4)})
    assert f"{len(review.answers) - 40} corrected outside the sample" in page(review, live=False)


def test_a_review_of_the_doubtful_rows_does_not_lower_the_score_of_all(tmp_path):
    frame, keep = tickets(wrong=range(0, 200, 4)), tmp_path / "answers.jsonl"
    press(Review(frame[frame.label == "ship"], "label", keep=keep), *["type pay"] * 50)
    review = Review(frame, "label", sample=40, keep=keep)
    wrong = review.rows % 4 == 0
    assert review.score().checked.item() == wrong.argmin()
    assert f"{wrong.sum() - wrong.argmin()} waiting for an earlier row" in page(review)
    press(review, *["accept"] * (~wrong).sum())
    assert review.score().iloc[0, :2].tolist() == [40, np.mean(~wrong)]


def test_failed_and_skipped_rows_are_shown_apart_and_a_skip_keeps_an_answer():
    frame = tickets(5, wrong=[0])
    rows = Review(frame, "label").rows
    frame["label"] = pd.Series(["pay", None, "pay", "ship", "pay"], rows)
    review = Review(frame, "label")
    press(review, "accept", "digit 1", "skip", "digit 1", "accept")
    review._review_state.press(3, "skip", "", 4, "page")
    assert review.score().iloc[0, :2].tolist() == [3, 2 / 3]
    assert REVIEW.text(review._review_state).splitlines()[2:] == [
        "1 labelled ship, should be pay",
        "Not scored: 1 failed, 1 skipped.",
    ]
    assert review.corrected.label.tolist() == ["pay"] * 5


def test_choices_come_from_the_declared_type_even_if_the_model_never_gave_them():
    @tool_async
    def topic(text) -> Literal["pay", "ship"]:
        return "pay"

    @tool_async
    def judge(text):
        return Verdict(topic="pay", is_urgent=True)

    for data, column, values in [
        (topic.map(["a"]), "result", ["pay", "ship"]),
        (judge.map(["a"]), "topic", ["pay", "ship", "other"]),
        (judge.map(["a"]).result(), "is_urgent", [True, False]),
        (tickets(1).assign(label=Mood.GOOD), "label", [Mood.GOOD, Mood.BAD]),
        (tickets(1).assign(label=True), "label", [True, False]),
    ]:
        review = Review(data, column)
        assert list(review._review_state.labels.choices.by_digit.values()) == values
        press(review, "digit 2")
        assert review.corrected[column].tolist() == review.answers.tolist() == [values[1]]
        with pytest.raises(ValueError, match="'nonsense' is none of the choices"):
            review.set(0, "nonsense")


@pytest.mark.parametrize(
    ("labels", "typed", "expected"),
    [
        (["pay", "ship"], " SHIP ", "ship"),
        (["pay", "ship"], "refund", "refund"),
        (pd.Categorical(["pay", "ship"]), "refund", "refund"),
        ([120, 4], "15", 15),
        (np.array([120, 4], "int8"), "300", 300),
        ([0.5, 2.0], "1.25", 1.25),
        ([["a"], ["b"]], '["a", "b"]', ["a", "b"]),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), "2021-03-04", pd.Timestamp("2021-03-04")),
    ],
)
def test_a_typed_label_takes_the_type_of_its_column(labels, typed, expected):
    review = Review(tickets(2).assign(label=labels), "label")
    press(review, f"type {typed}", "accept")
    assert review.corrected.label[review.rows[0]] == review.answers[review.rows[0]] == expected
    assert review.corrected.label[review.rows[1]] == pd.Series(labels)[review.rows[1]]


def test_a_typed_label_that_does_not_fit_is_named_until_the_row_is_answered():
    review = Review(tickets(3).assign(label=[1, 2, 5]), "label")
    assert review._review_state.labels.choices.by_digit == {"1": 1, "2": 2, "5": 5}
    press(review, "type many", "accept")
    assert (len(review.answers), "valid integer" in page(review)) == (1, True)
    assert (review.score().checked.item(), review._review_state.apart()) == (1, ["1 skipped"])
    review.set(review.rows[0], 3)
    assert "Not taken" not in page(review)


def test_a_row_is_shown_whole_with_its_images_and_as_text():
    text = "<script>alert(1)</script>" + "long " * 2000
    frame = pd.DataFrame({"text": [text], "photos": [[Image.new("RGB", (9, 9))] * 2], "label": ["<b>x"]})
    html = page(Review(frame, "label"))
    assert (html.count('src="data:image/'), html.count("long "), "<script>" in html) == (2, 2000, False)
    assert "<b>x" not in html
    compared = Review(frame, "label").score(a=frame, b=frame.assign(label="y"))._repr_html_()
    assert (compared.count('src="data:image/'), "<script>" in compared, "<b>x" in compared) == (
        2,
        False,
        False,
    )


def test_a_figure_is_drawn_and_the_bytes_of_a_pdf_are_not_written_out():
    frame = pd.DataFrame({"curve": [curve([1, 2])], "scan": [b"%PDF-1.7 endobj"], "label": ["rises"]})
    html = page(Review(frame, "label"))
    assert '<img alt="curve" src="data:image/' in html
    assert "A PDF of 15 bytes" in html and "endobj" not in html


def curve(values):
    (figure := Figure()).subplots().plot(values)
    return figure


@pytest.mark.parametrize(
    "chart",
    [
        curve,
        lambda values: go.Figure(go.Scatter(y=values)),
        lambda values: alt.Chart(pd.DataFrame({"y": values})).mark_line().encode(y="y"),
    ],
    ids=["matplotlib", "plotly", "altair"],
)
def test_an_answer_for_one_chart_is_not_used_for_another(chart, tmp_path):
    def review(values):
        frame = pd.DataFrame({"chart": [None], "label": ["rises"]})
        frame.at[0, "chart"] = chart(values)
        return Review(frame, "label", keep=tmp_path / "answers.jsonl")

    review([1, 2]).set(0, "rises")
    assert (len(review([1, 2]).answers), len(review([2, 1]).answers)) == (1, 0)


def test_bad_arguments_name_the_cause_and_the_mend():
    twice = pd.concat([tickets(2), tickets(2)])
    with pytest.raises(ValueError, match=r"0 is in it twice.*reset_index\(drop=True\)"):
        Review(twice, "label")
    review = Review(twice.reset_index(drop=True), "label")
    for attempt, error, words in [
        (lambda: Review(tickets(), "lable"), ValueError, "There are: 'text', 'label'"),
        (lambda: Review(tickets(), "label", sample=0), ValueError, "from 1 to 10,000"),
        (lambda: Review(tickets().label, "label"), TypeError, "assign"),
        (lambda: review.set(99, "pay"), KeyError, "no row 99"),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    assert math.isnan(Review(tickets(0), "label").score().accuracy.item())


def test_versions_are_compared_on_the_same_answers():
    review = answer_all(Review(tickets(), "label", sample=50))
    rows, unchecked = review.rows, tickets().index.difference(review.rows)[0]
    old, new = tickets(wrong=[*rows[:9], unchecked]), tickets(wrong=rows[9:10]).iloc[::-1]
    score = review.score(old=old, new=new)
    assert score.accuracy.to_dict() == {"old": 0.82, "new": 0.98}
    assert "only old is right on 1, and only new on 9. new is better" in repr(score)
    assert "p = 0.021" in score._repr_html_()
    differing = score.disagreements
    assert differing.index.tolist() == [*sorted(rows[:10]), unchecked]
    assert differing.loc[rows[0]].tolist() == ["ship", "pay", "pay", f"ticket {rows[0]}"]
    assert "could be chance (p = 0.064)" in review.score(old=old, new=new, again=old).verdict
    assert type(pickle.loads(pickle.dumps(score))) is type(score[["low"]]) is pd.DataFrame
    with pytest.raises(ValueError, match=r"do not fit moved.*'text'"):
        review.score(moved=new.reset_index(drop=True))
    assert "few has no label for 45 of" in review.score(few=old.loc[rows[:5]]).verdict


def test_a_version_costs_what_it_cost_to_make_also_when_it_is_reused(serve, make_agent, tmp_path):
    (server := serve("openai")).respond = lambda request: "pay"
    server.fixed_usage = Usage(1000, 0)
    agent = make_agent(server.model, price=(2, 0))

    def version(ending):
        @tool_async
        def label(text):
            return agent.ask(text) + ending

        (batch := label.map(tickets(5).text, checkpoint=tmp_path)).result()
        return batch

    made = {"paid": version(""), "items": version(""), "replies": version("!"), "both": version("!")}
    score = answer_all(Review(made["paid"], "result")).score(**made, frame=made["paid"].table)
    assert len(server.requests) == 5
    assert score.cost.tolist() == pytest.approx([0.01] * 4 + [math.nan], nan_ok=True)
    assert score.accuracy.tolist() == [1, 1, 0, 0, 1]


def test_an_agent_is_given_the_mistakes(make_agent, monkeypatch):
    review = answer_all(Review(tickets(20, wrong=[7]), "label"))
    monkeypatch.setitem(current_host().namespace, "review", review)
    make_agent(model := ScriptedModel("Try this prompt.")).send("Improve it: @review")
    sent = str(model.requests[0])
    assert all(words in sent for words in ("ticket 7", "right answer", "95.0% right: 19 of 20"))
    assert "ticket 8" not in sent


def test_a_value_that_is_cut_leaves_no_part_of_a_secret(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", secret := "sk-" + "q7x" * 20)
    frame = pd.DataFrame({"text": ["a" * 470 + secret], "label": ["b" * 50 + secret]})
    review = answer_all(Review(frame, "label"))
    shown = review.score(a=frame, b=frame.assign(label="c"))._repr_html_() + page(review, live=False)
    assert "a" * 470 in shown
    assert "q7x" not in shown

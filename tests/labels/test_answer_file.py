"""The file of answers: what is written, and which rows get it back."""

import datetime
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from nbtools import Review

FORMAT_1 = Path(__file__).with_name("answers_v1.jsonl")


def tickets():
    return pd.DataFrame(
        {
            "text": ["Zahlung fällig", "Late", "Broken", "Lost", "Thanks"],
            "photo": [Image.new("RGB", (4, 4), "red"), b"\0\1", None, None, None],
            "amount": [1.0, 2.5, None, 4.0, 5.0],
            "day": pd.to_datetime(["2024-01-31"] * 5),
            "label": ["pay", "pay", "ship", "ship", "other"],
        },
        index=[10, 11, 12, 13, 14],
    )


@pytest.fixture
def keep(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path))


ANSWERS = {10: "Rückgabe", 11: "ship", 12: "ship", 13: "other"}


def test_a_file_of_format_1_opens_whole_and_nothing_is_asked_again(keep):
    review = Review(tickets(), "label", keep=keep)
    assert review.rows.tolist() == [12, 13, 11, 14, 10]
    assert review.answers.to_dict() == ANSWERS
    assert (review._review_state.cursor[0], review._review_state.apart(), review.score().checked.item()) == (
        5,
        ["1 skipped"],
        4,
    )
    assert keep.read_bytes() == FORMAT_1.read_bytes()


def test_each_answer_is_on_disk_as_it_is_given(tmp_path):
    review = Review(tickets(), "label", keep=(keep := tmp_path / "new" / "answers.jsonl"))
    review.set(13, "pay")
    header, line = map(json.loads, keep.read_text(encoding="utf-8").splitlines())
    assert (header["version"], line["row"], line["answer"]) == (1, 13, "pay")


def test_a_reordered_relabelled_renamed_or_wider_frame_keeps_its_answers(keep):
    for frame in (
        tickets().iloc[::-1].assign(label="pay", reason="new"),
        tickets().rename(columns={"text": "body"}).astype({"amount": "Float64"}),
        tickets().drop(columns="day"),
    ):
        assert Review(frame, "label", keep=keep).answers.to_dict() == ANSWERS


def test_a_changed_row_never_gets_the_answer_of_another(keep):
    (edited := tickets()).loc[11, "text"] = "Early"
    edited.loc[10, "photo"].putpixel((0, 0), (0, 0, 0))
    review = Review(edited, "label", keep=keep)
    assert review.answers.index.tolist() == [12, 13]
    assert "2 of the answers" in review._review_state.notes[0]
    review.set(11, "other")
    assert Review(tickets(), "label", keep=keep).answers.to_dict() == ANSWERS
    swapped = tickets().iloc[[0, 1, 3, 2, 4]].set_axis(tickets().index)
    assert Review(swapped, "label", keep=keep).answers.index.tolist() == [10, 11]
    assert Review(swapped[["amount", "label"]], "label", keep=keep).answers.empty
    assert Review(tickets()[["label"]], "label", keep=keep).answers.empty


def test_answers_for_other_rows_or_another_column_are_named_and_not_taken(keep):
    assert "not in this data: 3" in Review(tickets().head(2), "label", keep=keep)._review_state.notes[0]
    review = Review(tickets().rename(columns={"label": "team"}), "team", keep=keep)
    assert (len(review.answers), "'label'" in review._review_state.notes[0]) == (0, True)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "1"]),
        pd.Index([1, "1"]),
        pd.Index([0.5, float("nan")]),
        pd.date_range("2024-01-01", periods=2, tz="UTC"),
        pd.Index([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]),
    ],
)
def test_any_index_finds_its_row_again(tmp_path, index):
    frame = tickets().head(2).set_axis(index)
    Review(frame, "label", keep=tmp_path / "a").set(index[1], "ship")
    assert Review(frame.iloc[::-1], "label", keep=tmp_path / "a").corrected.label.tolist() == ["ship", "pay"]


def test_a_file_as_an_editor_saves_it_is_read_and_added_to(keep):
    keep.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(FORMAT_1.read_bytes().splitlines()))
    Review(tickets(), "label", keep=keep).set(14, "pay")
    assert Review(tickets(), "label", keep=keep).answers.to_dict() == ANSWERS | {14: "pay"}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"text,label\n", "no file of answers"),
        (b'{"format": "nbtools-review", "version": 2}\n', "Upgrade nbtools"),
        (b'{"format": "nbtools-review", "version": 1}\n{"column": "la', "Line 2 .* delete it"),
    ],
)
def test_any_other_file_is_refused_and_left_alone(keep, data, words):
    keep.write_bytes(data)
    with pytest.raises(ValueError, match=words):
        Review(tickets(), "label", keep=keep)
    assert keep.read_bytes() == data


def test_an_answer_that_cannot_be_written_is_written_with_the_next(tmp_path):
    review = Review(tickets(), "label", keep=(keep := tmp_path / "drive" / "a"))
    keep.parent.rename(tmp_path / "away")
    with pytest.raises(OSError, match="cannot be written"):
        review.set(10, "ship")
    (tmp_path / "away").rename(keep.parent)
    review.set(11, "ship")
    assert Review(tickets(), "label", keep=keep).answers.to_dict() == {10: "ship", 11: "ship"}

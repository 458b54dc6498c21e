"""Reasoning that is written as a leading block of text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbtools.models.thinking import ThinkingSplitter, without_thinking

FRAGMENTS = ["<think>", "</think>", "<thinking>", "</thinking>", "<", "</", "think", ">", " ", "\n", "a"]


def split(pieces):
    splitter = ThinkingSplitter()
    parts = [*(part for piece in pieces for part in splitter.feed(piece)), *splitter.finish()]
    return tuple("".join(text for thought, text in parts if thought is kind) for kind in (True, False))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join), st.integers(1, 9))
def test_the_division_does_not_depend_on_how_the_stream_is_cut(text, size):
    assert split(text[start : start + size] for start in range(0, len(text), size)) == split([text])


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>a</think> b", "b"),
        ("<think>never closed", ""),
        ("<thin air", "<thin air"),
        ("b <think>a</think>", "b <think>a</think>"),
    ],
)
def test_only_a_leading_block_is_reasoning(text, answer):
    assert without_thinking(text) == answer

"""A reply that is drawn in steps while it grows is whole once it has ended."""

import pytest

from nbtools.events import Notice, TextDelta
from nbtools.render.html.renderer import Renderer
from nbtools.transcript.turn import TurnRecord


@pytest.mark.parametrize("end", [lambda turn: turn.end("done"), lambda turn: turn.add(Notice("Next."))])
def test_the_last_words_of_a_long_quotation_are_drawn_when_it_ends(end):
    turn, renderer = TurnRecord("Quote it."), Renderer(live=True)
    turn.begin()
    for text in ("> some words of a quotation\n" * 400, "> finis"):
        turn.apply(TextDelta(text))
        assert "finis" not in renderer.view(turn).to_html()
    end(turn)
    assert "finis" in renderer.view(turn).to_html()

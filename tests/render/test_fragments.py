import json
import random

import pytest
from markupsafe import Markup
from views_records import spliced

from nbtools.render.fragments import Fragment, box, changes, wrapped


def random_tree(rng, key="root", depth=0):
    if key.startswith("leaf"):
        return wrapped(key, Markup("".join(rng.choices("aab😀é", k=rng.randint(1, 8)))))
    keys = [f"leaf{n}" for n in range(4)] + [f"box{n}" for n in range(3 - depth)]
    chosen = rng.sample(keys, rng.randint(0, len(keys)))
    return box(key, rng.choice(["one", "two"]), [random_tree(rng, key, depth + 1) for key in chosen])


@pytest.mark.parametrize("seed", range(5))
def test_a_patch_turns_any_picture_into_any_other(seed):
    rng = random.Random(seed)
    for _ in range(100):
        old, new = random_tree(rng), random_tree(rng)
        assert spliced(old.to_wire(), list(changes(old, new))) == new.to_wire()


def test_a_growing_fragment_sends_only_its_tail():
    text = "word " * 1000
    (splice,) = changes(wrapped("p", Markup(text)), wrapped("p", Markup(text + "more")))
    assert splice[3] == "more"


def test_children_that_stay_are_not_sent_again_when_both_ends_change():
    lines = [wrapped(str(n), Markup(f"line {n} ") * 100) for n in range(12)]
    patch = json.dumps(list(changes(box("log", "log", lines[:11]), box("log", "log", lines[1:]))))
    assert "line 11" in patch
    assert "line 5" not in patch


def test_a_lone_surrogate_does_not_stop_a_picture_from_being_sent():
    assert Fragment("p", Markup("<p>caf\udce9</p>")).html.encode() == b"<p>caf?</p>"

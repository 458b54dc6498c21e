"""A card's log reads as a terminal would leave it."""

import re
from html import unescape

import pytest

from nbtools import Part
from nbtools.context import Displayed, Printed
from nbtools.render.html.logs import render_log
from nbtools.transcript.call import Call
from nbtools.transcript.log import MAX_BYTES, MAX_LINE_LENGTH, MAX_LINES


def logged(*entries):
    call = Call("ref", "tool", {})
    for entry in entries:
        call.log.append(Printed("stdout", entry) if isinstance(entry, str) else entry)
    return call


def lines(call):
    html = re.sub("(<pre[^>]*>)\n", r"\1", "".join(render_log(call)))
    return unescape(re.sub("<[^>]+>", "", re.sub("</(div|p)>", "\n", html))).splitlines()


def shown(text, **options):
    return Displayed({"text/plain": text}, **options)


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        (["a", " ", "b", "\n", "\n", "c"], ["a b", "", "c"]),
        (["\r10%", "\r20%", "\n"], ["20%"]),
        (["10%\r", "20%\r"], ["20%"]),
        (["a\r\n", "b\r", "\n", "c"], ["a", "b", "c"]),
        (["1/2\b\b\b", "2/2"], ["2/2"]),
        (["\x1b[2K\x1b[?25l<b>\x00\ud800"], ["<b>\ufffd"]),
    ],
)
def test_prints_are_joined_and_overwritten(writes, expected):
    assert lines(logged(*writes)) == expected


def test_colours_last_across_lines_until_they_are_reset():
    html = "".join(render_log(logged("\x1b[1;31m" + "red\n" * 30 + "\x1b[0mplain\n")))
    assert html.count('<span class="red bold">red</span>') == 30
    assert "\nplain\n" in html


def test_stderr_is_marked():
    out, err = render_log(logged("out\n", Printed("stderr", "err\n")))
    assert ("stderr" in out, "stderr" in err) == (False, True)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        (["step 1", "step 2", "  detail", "./file"], ["step 1", "step 2", "  detail", "./file"]),
        (["one\n", "two\n"], ["one", "two"]),
        (["The", " pen", "guin", "s", " swim", "."], ["The penguins swim."]),
        (["Sum", "mary", ":", " the"], ["Summary: the"]),
        (["ready", "**", "Sum", "mar", "y", "**", " of"], ["ready", "**Summary** of"]),
        (["Loading", "Fitting", " done"], ["Loading", "Fitting done"]),
        (["load", "fit", " done"], ["load", "fit done"]),
        (["Load\n", "fit", " done"], ["Load", "fit done"]),
        (["words ", "with ", "spaces"], ["words with spaces"]),
    ],
)
def test_chunks_are_lines_unless_they_are_a_running_text(chunks, expected):
    assert lines(logged(*map(Part, chunks))) == expected


def test_a_long_chunk_is_whole_and_a_long_print_says_what_is_cut():
    assert "".join(lines(logged(Part("x" * 9000)))) == "x" * 9000
    assert lines(logged("x" * (MAX_LINE_LENGTH + 5)))[0].endswith("x… and 5 more characters")


def test_images_are_embedded_and_other_data_is_named():
    image, other = render_log(logged(*(Part(data=b"1", media_type=kind) for kind in ("image/png", "a/b"))))
    assert 'src="data:image/png;base64,MQ=="' in image
    assert "a/b, 1 bytes" in other


def test_a_display_is_updated_in_place_and_cleared_on_request():
    call = logged(
        Part("chunk"), shown("old", display_id="d"), "text\n", shown("new", display_id="d", update=True)
    )
    assert lines(call) == ["chunk", "new", "text"]
    call.log.append(Displayed({}, update=True))
    assert lines(call) == ["chunk", "new", "text"]
    call.log.append(shown("next"))
    assert lines(call) == ["chunk", "next"]


@pytest.mark.parametrize("at_once", [False, True])
def test_the_log_says_how_many_lines_were_dropped(at_once):
    writes = [f"{n}\n" for n in range(5013)]
    note, *kept = lines(logged(*(["".join(writes)] if at_once else writes)))
    assert kept[-1] == "5012"
    assert note.startswith(f"{int(kept[0]):,} earlier lines dropped")
    assert len(kept) <= MAX_LINES


def test_old_images_make_way_for_new_ones():
    call = logged(*[Part(data=bytes(MAX_BYTES // 8), media_type="image/png")] * 11)
    assert lines(call)[0].startswith("3 earlier lines dropped")


def test_a_new_line_changes_only_the_end():
    call = logged("line\n" * (MAX_LINES + 30))
    before = render_log(call)
    call.log.append(Printed("stdout", "more\n"))
    assert sum(not any(block is old for old in before) for block in render_log(call)[1:]) == 1


def test_a_loop_of_prints_wakes_the_views_once_for_each_time_that_they_read():
    call, woken = Call("ref", "tool", {}), []
    call.watch(lambda: woken.append(1))
    for reads in (1, 2):
        for number in range(100):
            call.write(Printed("stdout", f"{number}\n"))
        assert (len(woken), len(call.log.lines())) == (reads, 100 * reads)

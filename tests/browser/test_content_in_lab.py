"""Tables, replies and partials in real JupyterLab."""

import base64
import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

SETUP = """
import threading
import pandas as pd
from nbtools import AsyncAgent, Rows, tool_async
from nbtools.testing import ScriptedModel
step = threading.Semaphore(0)
"""


@pytest.fixture(scope="module")
def shared(lab):
    with lab.open() as notebook:
        yield notebook


@pytest.fixture
def notebook(shared):
    shared.clear()
    return shared


def test_a_table_follows_pages_and_sorts_while_rows_arrive_and_after_it_settles(notebook):
    notebook.quietly(SETUP)
    cell = notebook.run("""
@tool_async
def scan():
    for start in (0, 100, 200):
        yield Rows([{"id": 10**18 + n, "note": "long " * 40 + f"end {n}"} for n in range(start, start + 100)])
        step.acquire()
scan.start()""")
    first_id = cell.output.locator("tbody td").first

    def expect_top(number):
        expect(first_id).to_have_text(str(10**18 + number))

    expect_top(90)
    cell.button("Previous page").press("Enter")
    expect_top(80)
    notebook.quietly("step.release()")
    expect(cell.output).to_contain_text("200 rows")
    expect_top(80)
    expect(cell.button("Previous page")).to_be_focused()

    cell.output.get_by_label("Go to row").fill("150")
    notebook.page.keyboard.press("Enter")
    expect_top(150)
    cell.button("id").click()
    expect_top(0)
    cell.button("id").click()
    expect_top(199)
    notebook.quietly("step.release(2)")
    expect_top(299)

    cell.wait_until_plain()
    cell.button("Next page").click()
    expect_top(289)
    cell.button("Show the whole value").first.click()
    expect(cell.output).to_contain_text("end 289")


def test_a_settled_reply_has_maths_plain_prices_and_nothing_fetched(notebook):
    requests = []
    notebook.page.on("request", listener := lambda request: requests.append(request.url))
    reply = "$5 now and $10 later, $x^2$ ![plot](leak.png) <img src=leak.png onerror='window.ran=1'>"
    notebook.quietly(SETUP)
    cell = notebook.run(f"AsyncAgent(model=ScriptedModel({reply!r})).send('Go')").wait_until_plain()
    typeset = notebook.run("from IPython.display import HTML; HTML('$y^2$')")
    expect(typeset.output.locator("mjx-container")).to_have_count(1)
    notebook.page.remove_listener("request", listener)

    expect(cell.output.locator("math msup")).to_be_visible()
    expect(cell.output).to_contain_text("$5 now and $10 later")
    assert cell.output.locator("mjx-container, img").count() == 0
    assert not [url for url in requests if "leak" in url]


def test_a_figure_is_a_live_curve_in_its_own_card_and_a_widget_is_embedded(notebook):
    notebook.quietly(SETUP)
    cell = notebook.run("""
@tool_async
def train():
    import ipywidgets, matplotlib.pyplot as plt
    yield ipywidgets.Button(description="Inside")
    step.acquire()
    figure, axes = plt.subplots(facecolor="red")
    yield figure
    figure.set_facecolor("black")
    step.acquire()
    figure.set_facecolor("blue")
    yield figure
train.start()""")

    def colour():
        png = base64.b64decode(cell.output.get_by_role("img").get_attribute("src").partition(",")[2])
        return Image.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0))

    expect(cell.button("Inside")).to_be_visible()
    notebook.quietly("step.release()")
    assert colour() == (255, 0, 0)
    assert notebook.run("step.release()").saved() == []
    cell.wait_until_plain()
    assert colour() == (0, 0, 255)


CHARTS = {
    "plotly": ("import plotly.graph_objects as go", "go.Figure(go.Bar(y=ys), {'title': f'{len(ys)} bars'})"),
    "altair": (
        "import altair as alt",
        "alt.Chart(pd.DataFrame({'y': ys}), title=f'{len(ys)} bars').mark_bar().encode(x='y:N', y='y')",
    ),
}


@pytest.mark.parametrize("library", CHARTS)
def test_a_chart_is_drawn_by_its_own_renderer_and_saved_as_a_picture(notebook, library):
    notebook.quietly(f"{SETUP}\n{CHARTS[library][0]}\nchart = lambda *ys: {CHARTS[library][1]}")
    cell = notebook.run("""
@tool_async
def plot():
    display(chart(1))
    yield chart(1, 2)
    step.acquire()
    return chart(1, 2, 3)
plot.start()""")
    drawn = cell.output.locator("[data-figure]:has(.main-svg, canvas)")
    expect(drawn).to_have_count(2)
    before = drawn.last.screenshot()
    notebook.quietly("step.release()")
    cell.wait_until_plain()
    notebook.page.wait_for_function(
        """() => jupyterapp.shell.currentWidget.model.cells.get(0).outputs.get(0)
            .data["text/html"].split("data:image/png").length === 3"""
    )
    assert drawn.last.screenshot() != before
    (output,) = notebook.save().cells[0].outputs
    for png in re.findall('base64,(.*?)"', output.data["text/html"]):
        assert len(Image.open(io.BytesIO(base64.b64decode(png))).getcolors(2**24)) > 10


def test_a_styler_keeps_its_colours_and_sound_plays_live_and_saved(notebook):
    notebook.quietly(SETUP)
    cell = notebook.run("""
@tool_async
def report():
    from IPython.display import Audio
    display(Audio([0, 1] * 4000, rate=8000))
    return pd.DataFrame({"n": [1, 7]}).style.highlight_max(color="rgb(1, 200, 3)")
report.start()""").wait_until_plain()
    with notebook.page.context.browser.new_page() as saved:
        saved.set_content(cell.saved()[0]["data"]["text/html"])
        for place in (cell.output, saved):
            expect(place.get_by_role("cell", name="7")).to_have_css("background-color", "rgb(1, 200, 3)")
            expect(place.locator("audio[controls]")).to_have_js_property("duration", 1)


RECORD = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 48, height: 32 });
    const paper = canvas.getContext("2d");
    const painting = setInterval(() => {
        paper.fillStyle = `hsl(${performance.now()} 50% 50%)`;
        paper.fillRect(0, 0, 48, 32);
    }, 20);
    const recorder = new MediaRecorder(canvas.captureStream(25), { mimeType: "video/webm" }), pieces = [];
    recorder.ondataavailable = ({ data }) => pieces.push(data) === 4 && recorder.stop();
    await new Promise(done => { recorder.onstop = done; recorder.start(50); });
    clearInterval(painting);
    return [...new Uint8Array(await new Blob(pieces).arrayBuffer())];
}"""


def test_a_film_plays_whether_it_is_embedded_or_beside_the_notebook(notebook):
    notebook.path.with_name("clip.webm").write_bytes(bytes(notebook.page.evaluate(RECORD)))
    notebook.quietly(SETUP)
    cell = notebook.run("""
@tool_async
def film():
    from IPython.display import Video
    display(Video("clip.webm", embed=True))
    return Video("clip.webm")
film.start()""").wait_until_plain()
    expect(cell.output.locator("video")).to_have_count(2)
    for video in cell.output.locator("video").all():
        video.evaluate("video => { video.muted = true; video.play(); }")
        expect(video).to_have_js_property("videoWidth", 48)

"""Figures, failures and labels in what a tool's call tells the model."""

import io
import threading

import altair
import numpy as np
import ollama
import pandas as pd
import plotly.graph_objects
import pytest
from conversing import PATIENCE, assert_acceptable, until
from matplotlib.figure import Figure
from PIL import Image

from nbtools import Rows, tool, tool_async
from nbtools.host import current_host
from nbtools.invocation import images
from nbtools.models.history import TASK_ID
from nbtools.prompts.figures import LONGEST_SIDE, MAX_FIGURES
from nbtools.prompts.outcomes import MAY_STILL_RUN
from nbtools.render.html.renderer import Renderer
from nbtools.testing import ScriptedModel, call

either_decorator = pytest.mark.parametrize("decorator", [tool, tool_async])


def blocks(messages):
    for message in messages:
        for block in message["content"]:
            yield from block["toolResult"]["content"] if "toolResult" in block else [block]


def pictures(messages):
    data = (block["image"]["source"]["bytes"] for block in blocks(messages) if "image" in block)
    return [Image.open(io.BytesIO(one)) for one in data]


def words(messages):
    return "\n".join(block.get("text", "") for block in blocks(messages))


@pytest.fixture
def last_request(make_agent):
    """Has a model call the function once, and gives the last message that it was then sent."""

    def run(decorator, function, **options):
        model = ScriptedModel(call("it"), then="ok")
        agent = make_agent(model, [decorator(name="it")(function)], **options)
        agent.send("go")
        agent.wait(PATIENCE)
        assert_acceptable(agent.agent.messages)
        return model.requests[-1][-1:]

    return run


def chart(title="Sales"):
    figure = Figure(figsize=(30, 10))
    figure.add_subplot(title=title, xlabel="year").plot([1, 2, 3])
    return figure


def altair_chart():
    return altair.Chart(pd.DataFrame({"year": [1, 2]})).mark_bar().encode(x="year")


@either_decorator
@pytest.mark.parametrize(
    ("make", "said"),
    [(chart, "'Sales'"), (lambda: Image.new("RGBA", (3000, 2000)), "3000 by 2000"), (altair_chart, "year")],
    ids=["matplotlib", "PIL", "Altair"],
)
def test_a_figure_that_is_a_result_goes_as_a_small_image(last_request, decorator, make, said):
    request = last_request(decorator, lambda: make())
    (picture,) = pictures(request)
    assert max(picture.size) <= LONGEST_SIDE
    assert said in words(request)


def test_a_chart_that_cannot_be_exported_is_described_and_not_said_to_be_shown(last_request, monkeypatch):
    def no_exporter(*_):
        raise ValueError("Image export requires Kaleido.")

    monkeypatch.setattr("plotly.io.to_image", no_exporter)
    figure = plotly.graph_objects.Figure({"data": [{"type": "bar", "y": [1]}], "layout": {"title": "Sales"}})
    request = last_request(tool, lambda: figure)
    assert not pictures(request)
    assert "'Sales'" in words(request) and "No image of it could be made" in words(request)


@either_decorator
def test_without_see_figures_a_figure_is_only_described(last_request, decorator):
    request = last_request(decorator, lambda: chart(), see_figures=False)
    assert not pictures(request) and "x axis 'year'" in words(request)


def test_one_result_has_a_few_images_and_old_ones_leave_the_history(make_agent):
    many = tool(name="many")(lambda: [Image.new("L", (side, 1)) for side in range(1, 10)])
    model = ScriptedModel(*[call("many"), "ok"] * 8)
    agent = make_agent(model, [many])
    for _ in range(8):
        agent.send("draw")
        assert [one.width for one in pictures(model.requests[-1][-1:])] == list(range(10 - MAX_FIGURES, 10))
        assert len(pictures(model.requests[-1])) <= images.MOST
    assert "There are 9 figures" in words(agent.agent.messages)
    assert_acceptable(agent.agent.messages)


@either_decorator
def test_a_model_that_refuses_images_gets_descriptions_from_then_on(make_agent, decorator):
    refusals = []

    def blind(messages):
        if pictures(messages):
            refusals.append(1)
            raise ollama.ResponseError("This model does not support image input.", 400)
        return call("draw") if words(messages[-1:]) == "draw" else f"Heard: {words(messages[-1:])}"

    agent = make_agent(ScriptedModel(then=blind), [decorator(name="draw")(lambda: chart())])
    for _ in range(2):
        agent.send("draw")
        agent.wait(PATIENCE)
        assert agent.turns[-1].status == "done" and "'Sales'" in agent.turns[-1].text
        assert "got only the description" in Renderer(live=False).view(agent.turns[-1]._record).to_html()
    assert len(refusals) == 1


@either_decorator
def test_a_failure_comes_with_the_users_own_frames_and_no_others(last_request, decorator):
    def column(frame):
        return frame["q"]

    said = words(last_request(decorator, lambda: column(pd.DataFrame({"a": [1]}))))
    assert "KeyError: 'q'" in said and 'return frame["q"]' in said
    assert "pandas" not in said and "job.py" not in said


@either_decorator
def test_a_report_names_what_was_streamed_and_the_model_can_look_at_it(make_agent, decorator):
    class Estimator:
        pass

    def fit():
        yield Rows([{"score": 0.8125}])
        yield chart()
        return Estimator()

    def look(messages):
        said = words(messages[-1:])
        if "It also left 1 row and a figure" in said:
            assert "0.8125" not in words(messages) and not pictures(messages)
            return call("inspect_task", task_id=TASK_ID.search(said)[0])
        return "ok"

    model = ScriptedModel(call("fit"), then=look)
    agent = make_agent(model, [decorator(fit)])
    agent.send("go")
    agent.wait(PATIENCE)
    assert "0.8125" in words(model.requests[-1][-1:]) and len(pictures(model.requests[-1])) == 1


def test_labels_are_data(last_request):
    said = words(last_request(tool, lambda: pd.Series({1987: 5, 1994: 9})))
    assert "| 1987 | 5 |" in said and "| 1994 | 9 |" in said
    assert "Series of 2 rows" in said


def test_a_thread_that_cannot_be_stopped_is_said_to_go_on_for_as_long_as_it_does(make_agent):
    release = threading.Event()
    stuck = tool(name="stuck", timeout=0.2)(lambda: release.wait(PATIENCE))
    agent = make_agent(ScriptedModel(call("stuck"), "ok"), [stuck])
    record, renderer = agent.send("go")._record, Renderer(live=True)
    assert MAY_STILL_RUN in words(agent.agent.messages)
    assert "Its thread cannot be stopped" in renderer.view(record).to_html()
    release.set()
    until(lambda: "Its thread cannot be stopped" not in renderer.view(record).to_html())


@pytest.fixture
def attached(make_agent, monkeypatch):
    variables = {"sales": pd.DataFrame({"n": [1]}), "df": 1, "b": 2, "chart": chart}
    variables |= {"photo": Image.new("RGB", (4, 4)), "grid": np.arange(1000.0).reshape(10, 100)}
    monkeypatch.setattr(current_host(), "namespace", variables)
    return lambda prompt: make_agent(ScriptedModel("ok")).send(prompt)._record


@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("请分析@sales的趋势", ["sales"]),
        ("(@sales,@df)", ["sales", "df"]),
        ("Write to ann@sales.com, 张三@sales.com or a@b", []),
    ],
)
def test_a_mention_needs_no_space_but_an_address_is_none(attached, prompt, names):
    assert [one.name for one in attached(prompt).attachments] == names


def test_a_function_an_image_and_an_array_can_be_attached(attached):
    function, photo, grid = attached("@chart @photo @grid").attachments
    assert 'def chart(title="Sales"):' in function.text
    assert photo.png.startswith(b"\x89PNG")
    assert "(10, 100)" in grid.text and "max 999" in grid.text


def test_a_near_miss_gets_a_note(attached):
    assert "Did you mean @df?" in Renderer(live=False).view(attached("Plot @dff, @everyone")).to_html()

"""The voice panel in JupyterLab: a WAV file is the microphone, and a loopback server is OpenAI."""

import itertools
import shutil
import wave
from contextlib import contextmanager

import numpy as np
import pytest
from jupyter_lab import CHROMIUM_FLAGS
from kernels import VERSIONS, write_kernelspecs
from playwright.sync_api import expect
from stage import serious_violations
from voice.realtime_server import URL_CONSTANT, RealtimeServer

#: The microphone sings these notes over and over, each for NOTE seconds and with REST between.
PITCHES, NOTE, REST = [220, 330, 275, 440], 0.3, 0.15
RATE = 24_000
FRAME = 2880  # bytes

SPIES = """
window.tracks = []; window.ears = []; window.said = [];
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
    const stream = await open(wanted);
    tracks.push(...stream.getTracks());
    return stream;
};
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target) {
    if (target instanceof AudioDestinationNode) {
        let ear = ears.find((ear) => ear.context === this.context);
        if (!ear) ears.push(ear = new AnalyserNode(this.context, { smoothingTimeConstant: 0 }));
        connect.call(this, ear);
    }
    return connect.apply(this, arguments);
};
// The pitch that comes out of the speakers now, to the nearest 100 Hz; 0 in silence.
window.pitch = () => {
    const ear = ears.at(-1);
    if (ear?.context.state !== "running") return 0;
    const bins = new Float32Array(ear.frequencyBinCount);
    ear.getFloatFrequencyData(bins);
    const peak = Math.max(...bins);
    return peak < -60 ? 0 : Math.round(bins.indexOf(peak) * ear.context.sampleRate / ear.fftSize / 100) * 100;
};
const speak = speechSynthesis.speak.bind(speechSynthesis);
speechSynthesis.speak = (utterance) => { said.push(utterance.text); speak(utterance); };
"""
SETUP = '''
import os, pathlib, threading, time
from nbtools import VoiceAgent, progress, tool_async
gate = threading.Event()

@tool_async
def count(word: str) -> str:
    """Count the letters of a word."""
    for place in progress(range(len(word)), label="letters"):
        if place == 4:
            gate.wait()
    return f"{word} has {len(word)} letters"

@tool_async(approve=True)
def erase():
    """Erase the board."""
    return "wiped clean"
'''


def tone(pitch, seconds):
    return (8000 * np.sin(2 * np.pi * pitch * np.arange(int(RATE * seconds)) / RATE)).astype("<i2").tobytes()


def write_song(path):
    time = np.arange(int(48_000 * NOTE)) / 48_000
    notes = (sum(np.sin(2 * np.pi * pitch * n * time) / n for n in (1, 2, 3)) for pitch in PITCHES)
    song = np.concatenate([part for note in notes for part in (note, np.zeros(int(48_000 * REST)))])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 48_000, 0, "NONE", ""))
        file.writeframes((9000 * song).astype("<i2").tobytes())


def notes_in(chunks):
    """The pitch, the start and the length of each whole note in what a model got, at the model's rate."""
    sound = np.frombuffer(b"".join(chunks), "<i2").astype(float)
    sound = sound[: len(sound) // 240 * 240]
    levels = sound.reshape(-1, 240).std(axis=1)
    edges = np.flatnonzero(np.diff(np.r_[0, levels > levels.max() / 20, 0])) * 240
    found = []
    for start, end in edges.reshape(-1, 2)[1:-1]:
        pitch = int(np.abs(np.fft.rfft(sound[start:end], RATE)).argmax())
        found.append((pitch, start / RATE, (end - start) / RATE))
    return found


def has_the_song(chunks):
    """Whether two rounds of the song have come with the right pitches, in order and in time."""
    notes = notes_in(chunks) if chunks else []
    for at in range(len(notes) - 7):
        run = notes[at : at + 8]
        tuned = [next((p for p in PITCHES if abs(p - pitch) <= 3), None) for pitch, _, _ in run]
        steps = [later[1] - note[1] for note, later in itertools.pairwise(run)]
        in_order = any(tuned == (PITCHES * 3)[first : first + 8] for first in range(4))
        if in_order and np.allclose(steps, NOTE + REST, atol=0.025):
            return True
    return False


@pytest.fixture(scope="module")
def studio(lab, tmp_path_factory):
    """The shared server, in a Chromium that has a microphone."""
    write_kernelspecs(lab.data_dir)
    write_song(song := tmp_path_factory.mktemp("voice") / "song.wav")
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={song}"]
    browser = lab.browser.browser_type.launch(
        executable_path=next(filter(None, found), None), args=[*CHROMIUM_FLAGS, *flags]
    )
    page = lab.using(browser).new_page(permissions=["microphone"])
    page.add_init_script(SPIES)

    @contextmanager
    def opened(major=VERSIONS[0]):
        with lab.open(page=page, kernel=f"ipykernel{major}") as notebook:
            page.evaluate("tracks.length = ears.length = said.length = 0")
            notebook.run(SETUP)
            yield notebook

    yield opened
    browser.close()


@pytest.fixture
def server():
    with RealtimeServer() as running:
        yield running


def openai_panel(notebook, server):
    module, _, name = URL_CONSTANT.rpartition(".")
    notebook.quietly(
        f"import {module}; {module}.{name} = {server.url!r}; os.environ['OPENAI_API_KEY'] = 'test'"
    )
    return notebook.run("voice = VoiceAgent('openai-realtime', [count]); voice")


def status(panel):
    return panel.output.get_by_role("group", name="Voice").get_by_role("status")


def open_microphones(page):
    return page.evaluate("tracks.filter(track => track.readyState === 'live').length")


def plays(page, pitch):
    page.wait_for_function(f"pitch() === {pitch}", polling=20)


@contextmanager
def blocking(notebook):
    """A cell that blocks until the `with` ends."""
    flag = notebook.path.with_suffix(".go")
    cell = notebook.start(
        f"print('blocked')\nwhile not pathlib.Path({flag.name!r}).exists(): time.sleep(0.05)"
    )
    expect(cell.output).to_have_text("blocked")
    try:
        yield cell
        assert cell.is_running
    finally:
        flag.touch()
    cell.wait()
    flag.unlink()


@pytest.mark.parametrize("major", VERSIONS)
def test_a_whole_conversation_goes_on_while_a_cell_blocks(studio, server, major):
    with studio(major) as notebook:
        page, panel = notebook.page, openai_panel(notebook, server)
        expect(status(panel)).to_have_text("The microphone is off.")
        assert page.evaluate("tracks.length") == 0 and not server.lines

        with blocking(notebook):
            panel.button("Start").click()
            expect(status(panel)).to_have_text("Listening")
            assert page.evaluate("tracks[0].getSettings().echoCancellation")
            page.wait_for_function("document.querySelector('.nbt-voice meter').value > 0.3", polling=20)
            server.until(lambda: len(server.line.chunks) % 20 == 0 and has_the_song(server.line.chunks))
            assert server.line.session["audio"]["input"]["format"]["rate"] == RATE
            kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
            assert page.evaluate(f"{kernel}.status") == "busy"

            panel.button("Mute").click()
            server.until(lambda: not any(b"".join(server.line.chunks[-10:])))
            server.user_says("Count the letters of penguin")
            server.call("count", word="penguin")
            server.asked(1)
            server.say("I have started counting.", tone(600, 2))
            plays(page, 600)
            expect(panel.output).to_contain_text("Count the letters of penguin")
            expect(panel.output).to_contain_text("I have started counting.")
            expect(panel.output.get_by_role("progressbar")).to_be_visible()

        notebook.quietly("gate.set()")
        server.asked(2)
        assert page.evaluate("pitch()") == 0
        server.say("It has seven.", tone(900, 2))
        plays(page, 900)
        expect(panel.output).to_contain_text("Follow-up on count")
        (report,) = server.line.reports
        assert "penguin has 7 letters" in report

        panel.button("Stop").click()
        assert open_microphones(page) == 0
        server.until(lambda: server.line.closed)
        cell = f"jupyterapp.shell.currentWidget.model.cells.get({panel.index})"
        page.wait_for_function(
            f"JSON.stringify({cell}.outputs.toJSON()).includes('It has seven.')", polling=50
        )
        panel.wait_until_plain()
        (saved,) = (output["data"]["text/html"] for output in panel.saved())
        assert "<button" not in saved

        panel.button("Start").click()
        server.until(lambda: len(server.lines) == 2 and any(b"".join(server.line.chunks)))
        notebook.restart()
        page.wait_for_function("tracks.every(track => track.readyState === 'ended')", polling=50)
        expect(panel.button("Start")).to_have_count(0)
        expect(panel.output).to_contain_text("It has seven.")


def test_speaking_over_the_agent_cuts_its_playback(studio, server):
    with studio() as notebook:
        page, panel = notebook.page, openai_panel(notebook, server)
        panel.button("Start").click()
        panel.button("Mute").click()
        expect(status(panel)).to_have_text("Muted")
        server.until(lambda: len(server.line.chunks) > 10 and not any(b"".join(server.line.chunks[-10:])))

        # The page hears the user itself, with no word from the service.
        response = server.begin("Once upon a time", tone(600, 100))
        plays(page, 600)
        panel.button("Unmute").click()
        plays(page, 0)
        heard = len(server.line.chunks)
        server.until(lambda: len(b"".join(server.line.chunks[heard:])) > 40 * FRAME)
        panel.button("Mute").click()
        server.until(lambda: not any(b"".join(server.line.chunks[-10:])))
        expect(status(panel)).to_have_text("Muted")
        server.end(response, interrupted=True)
        expect(panel.output).to_contain_text("Interrupted.")

        # The service hears the user, over a reply that it has finished sending.
        server.say("Another story", tone(900, 100))
        plays(page, 900)
        server.user_says("Never mind")
        plays(page, 0)
        server.say("All right.", tone(1200, 2))
        plays(page, 1200)

        notebook.clear()
        server.until(lambda: server.line.closed)
        assert open_microphones(page) == 0


def test_without_the_control_channel_audio_waits_for_the_cell_and_none_is_lost(studio, server):
    with studio() as notebook:
        notebook.quietly(
            "import nbtools.patches.control_channel as channel; channel.listen = lambda *_: False"
        )
        panel = openai_panel(notebook, server)
        panel.button("Start").click()
        expect(status(panel)).to_have_text("Listening")
        server.until(lambda: any(b"".join(server.line.chunks)))

        def from_the_page():
            """In frames of 60 ms. The kernel's own silence comes in other lengths."""
            sound = b"".join(chunk for chunk in server.line.chunks if len(chunk) % FRAME == 0)
            return [sound[at : at + FRAME] for at in range(0, len(sound), FRAME)]

        def stretches_of_silence():
            return sum(len(chunk) % FRAME != 0 for chunk in server.line.chunks)

        with blocking(notebook):
            stretches = stretches_of_silence()
            server.until(lambda: stretches_of_silence() > stretches + 60)
            before, messages = len(from_the_page()), len(server.line.chunks)
            panel.button("Mute").click()
        server.until(lambda: len(from_the_page()) > before + 80 and not any(b"".join(from_the_page()[-5:])))
        assert has_the_song(from_the_page()[before:])
        assert max(map(len, server.line.chunks[messages:])) == 10 * FRAME


def test_the_demo_model_takes_typed_input_and_speaks_through_the_browser(studio):
    with studio() as notebook:
        page, panel = notebook.page, notebook.run("voice = VoiceAgent('demo', [count, erase]); voice")
        expect(status(panel)).to_contain_text("Type below")
        panel.output.get_by_role("textbox").fill('Count the letters of "penguin"')
        page.keyboard.press("Enter")
        expect(panel.output).to_contain_text("in the background")
        notebook.quietly("gate.set()")
        page.wait_for_function("said.some(words => words.includes('penguin has 7 letters'))", polling=50)
        assert page.evaluate("said[0]").startswith("Demo model (rule-based): I started count")
        assert page.evaluate("tracks.length") == 0
        assert serious_violations(page) == []
        with blocking(notebook):
            panel.output.get_by_role("textbox").fill("Erase the board")
            panel.button("Send").click()
            panel.button("Approve").click()
            page.wait_for_function("said.some(words => words.includes('wiped clean'))", polling=50)

        notebook.run("await voice.stop()")
        expect(panel.button("Stop")).to_be_hidden()
        panel.wait_until_plain()
        notebook.reload()
        panel.button("Start").click()
        expect(status(panel)).to_contain_text("Ready")


def test_each_obstacle_is_named_in_the_panel(studio, server):
    with studio() as notebook:
        page = notebook.page
        notebook.quietly("os.environ.pop('OPENAI_API_KEY', None)")
        panel = notebook.run("VoiceAgent('openai-realtime')")
        alert = panel.output.get_by_role("alert")
        expect(alert).to_contain_text("needs a key. Set the environment variable OPENAI_API_KEY")
        panel.button("Start").click()
        page.wait_for_function("tracks[0]?.readyState === 'ended'", polling=50)
        expect(alert).to_contain_text("needs a key")

        openai_panel(notebook, server)
        page.context.clear_permissions()
        panel.button("Start").click()
        expect(alert).to_contain_text("The microphone was refused")
        page.context.grant_permissions(["microphone"])

        page.evaluate("Object.defineProperty(window, 'isSecureContext', {value: false, configurable: true})")
        panel.button("Start").click()
        expect(alert).to_contain_text("This page is not secure")
        page.evaluate("Object.defineProperty(window, 'isSecureContext', {value: true})")
        assert not server.lines

        # The key has been set since.
        panel.button("Start").click()
        expect(status(panel)).to_have_text("Listening")
        expect(alert).to_be_hidden()
        assert serious_violations(page) == []

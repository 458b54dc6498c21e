"""The file tools and the web search that the voice lesson gives its sub-agent."""

import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "notebooks" / "course_assistant.py"


@pytest.fixture
def module():
    return runpy.run_path(str(SOURCE))


@pytest.fixture
def files(module, tmp_path):
    """The tools, on a folder with links that lead out of it, beside one whose name begins the same."""
    for folder in ("work/notes", "work-private"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "work/notes/a.txt").write_text("inside")
    (tmp_path / "work-private/diary.txt").write_text("outside")
    (tmp_path / "work/door").symlink_to(tmp_path / "work-private")
    (tmp_path / "work/diary.txt").symlink_to(tmp_path / "work-private/diary.txt")
    (tmp_path / "work/new.txt").symlink_to(tmp_path / "work-private/new.txt")
    return module["file_tools"](tmp_path / "work")


def test_files_in_the_folder_are_listed_read_and_created_but_never_replaced(files):
    list_files, read_file, write_file = files
    write_file("out/é.txt", "Adélie")
    assert list_files() == "notes/a.txt, out/é.txt"
    assert read_file("notes/../out/é.txt") == "Adélie"
    with pytest.raises(FileExistsError):
        write_file("notes/a.txt", "gone")
    assert read_file("notes/a.txt") == "inside"


@pytest.mark.parametrize("name", ["diary.txt", "new.txt"])
@pytest.mark.parametrize(
    "way", ["../work-private/", "notes/../../work-private/", "{}/work-private/", "door/", ""]
)
def test_no_path_leads_out_of_the_folder(files, tmp_path, way, name):
    _, read_file, write_file = files
    path = way.format(tmp_path) + name
    with pytest.raises(PermissionError, match="outside the folder"):
        read_file(path)
    with pytest.raises(PermissionError, match="outside the folder"):
        write_file(path, "changed")
    assert [file.read_text() for file in (tmp_path / "work-private").iterdir()] == ["outside"]


def test_a_file_reads_the_same_however_it_was_saved_or_says_why_not(files, tmp_path):
    read_file, file = files[1], tmp_path / "work/b.txt"
    file.write_bytes("é\r\nb".encode("utf-8-sig"))
    assert read_file("b.txt") == "é\nb"
    for content, words in [
        ("é".encode("cp1252"), "not UTF-8"),
        ("ab".encode("utf-16-le"), "not UTF-8"),
        (b"a" * 1_000_001, "limit"),
    ]:
        file.write_bytes(content)
        with pytest.raises(ValueError, match=words):
            read_file("b.txt")
    with pytest.raises(FileNotFoundError, match="no file notes"):
        read_file("notes")


def test_the_web_is_searched_only_with_a_key(module, monkeypatch):
    class Tavily(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"]
            self.send_response(200 if self.headers["Authorization"] == "Bearer tvly-test" else 401)
            self.end_headers()
            page = {"title": query, "url": "https://example.org", "content": "Birds.", "score": 0.9}
            self.wfile.write(json.dumps({"results": [page]}).encode())

    web_tools = module["web_tools"]
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    assert web_tools() == []

    with HTTPServer(("127.0.0.1", 0), Tavily) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        web_tools.__globals__["TAVILY_URL"] = f"http://127.0.0.1:{server.server_port}/search"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TAVILY_API_KEY", "tvly-test")
        assert web_tools()[0]('"krill"') == [
            {"title": '"krill"', "url": "https://example.org", "content": "Birds."}
        ]
        monkeypatch.setenv("TAVILY_API_KEY", "wrong")
        with pytest.raises(RuntimeError, match=r"401.*Check TAVILY_API_KEY"):
            web_tools()[0]("krill")
        server.shutdown()

"""Tools for the voice lesson's sub-agent: the files of one folder, and the web."""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path

from nbtools import tool

MAX_BYTES = 1_000_000
MAX_LISTED = 1_000
TAVILY_URL = "https://api.tavily.com/search"


def file_tools(folder):
    """Tools that list, read and create text files in `folder`, and nowhere else."""
    root = Path(folder).resolve(strict=True)

    def is_inside(path):
        # Resolving follows ".." and symbolic links, so this is where the path really leads.
        return Path(os.path.realpath(path)).is_relative_to(root)

    def inside(name):
        if not is_inside(root / name):
            raise PermissionError(f"{name} is outside the folder. Use a name from list_files.")
        return Path(os.path.realpath(root / name))

    @tool
    def list_files():
        """List the files in the folder."""
        paths = (path for path in root.rglob("*") if is_inside(path) and path.is_file())
        names = sorted(path.relative_to(root).as_posix() for path in paths)
        more = f", and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
        return ", ".join(names[:MAX_LISTED]) + more or "The folder is empty."

    @tool
    def read_file(path: str):
        """Read a text file."""
        file = inside(path)
        if not file.is_file():
            raise FileNotFoundError(f"There is no file {path}. Use a name from list_files.")
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit.")
        try:
            text = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.")
        return text

    @tool
    def write_file(path: str, text: str):
        """Write text to a new file."""
        file, content = inside(path), text.encode()
        if file.exists():
            raise FileExistsError(f"{path} exists already. Choose another name.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return f"Wrote {len(text):,} characters to {path}."

    return [list_files, read_file, write_file]


def web_tools():
    """A Tavily search if TAVILY_API_KEY is set, and otherwise no tool."""
    key = os.environ.get("TAVILY_API_KEY", "").strip()

    @tool
    def search_web(query: str):
        """Search the web, and get the title, the address and an extract of each page found."""
        body = json.dumps({"query": query, "max_results": 5}).encode()
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        try:
            with urllib.request.urlopen(
                urllib.request.Request(TAVILY_URL, body, headers), timeout=30
            ) as reply:
                pages = json.load(reply)["results"]
        except urllib.error.HTTPError as error:
            advice = " Check TAVILY_API_KEY." if error.code == 401 else ""
            raise RuntimeError(f"Tavily refused the search: {error}.{advice}") from None
        return [{name: page[name] for name in ("title", "url", "content")} for page in pages]

    return [search_web] if key else []

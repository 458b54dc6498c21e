"""Record the lessons on a model, and set them to play those recordings with no key.

python scripts/record_lessons.py anthropic:claude-sonnet-5-5          all of them
python scripts/record_lessons.py anthropic:claude-sonnet-5-5 01 05    those whose names begin so
"""

import argparse
import copy
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient.exceptions import CellExecutionError, CellTimeoutError
from run_notebooks import COURSE, execute, needs_page, read, solution

from nbtools.models.names import resolve_model

CELL_SECONDS = 1800  # A local model can be slow.
# Run before a lesson, so that it needs no `record=` of its own. A scripted or replayed agent is left out.
PRELUDE = """
import nbtools
from nbtools.models.recorder import record_to

class RecordedAgent(nbtools.AsyncAgent):
    def __init__(self, *args, **options):
        is_chosen = options.get("model") == {model!r}
        super().__init__(*args, **({{"record": {path!r}}} if is_chosen else {{}}) | options)
        if is_chosen and "record" in options:
            record_to(self.agent, {path!r})

nbtools.AsyncAgent = RecordedAgent
"""


def with_model(notebook: nbformat.NotebookNode, model: str, comment: str) -> nbformat.NotebookNode:
    """A copy with another text model. In the voice lesson, that is the sub-agent's."""
    notebook = copy.deepcopy(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    name = "SUBAGENT_MODEL" if any("SUBAGENT_MODEL =" in cell.source for cell in code) else "MODEL"
    line = f'{name} = "{model}"  # {comment}'
    for cell in code:
        cell.source = re.sub(rf"(?m)^{name} = .*", lambda _: line, cell.source)
    return notebook


def record(lesson: Path, model: str) -> str:
    """The lesson and its recording change only once it has run on the model, and again on the recording."""
    if needs_page(read(lesson)):
        return "its agent needs the open notebook, so it is left as it was"
    name = f"recordings/{lesson.stem}.jsonl"
    with TemporaryDirectory() as folder:
        course = Path(shutil.copytree(lesson.parent, Path(folder, "course")))
        (course / name).unlink(missing_ok=True)
        live = with_model(read(lesson), model, "")
        prelude = nbformat.v4.new_code_cell(PRELUDE.format(model=model, path=str(course / name)))
        live.cells = [prelude, *live.cells, *solution(live)]
        execute(live, course=course, timeout=CELL_SECONDS)
        if not (course / name).exists():
            return "it asks no model, and is left as it was"
        played = with_model(read(lesson), f"replay:{name}", f"Replies recorded on {model}.")
        execute(played, course=course)
        (lesson.parent / name).parent.mkdir(exist_ok=True)
        replies = len(Path(shutil.copy(course / name, lesson.parent / name)).read_bytes().splitlines()) - 1
    nbformat.write(played, lesson)
    outputs = [output for cell in played.cells for output in cell.get("outputs", [])]
    notes = sum(output.get("data", {}).get("text/plain", "").count("*Replay:") for output in outputs)
    return f"{replies} replies in {name}" + f"; read the {notes} that are marked 'Replay:'" * bool(notes)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="as in AsyncAgent(model=...)")
    parser.add_argument("prefixes", nargs="*", metavar="lesson", help="how its file's name begins")
    parser.add_argument("--course", type=Path, default=COURSE, help="the lessons' folder, if not notebooks/")
    options = parser.parse_args()
    try:
        resolve_model(options.model)
    except (ValueError, ImportError) as error:
        parser.error(str(error))
    lessons = sorted(options.course.resolve().glob("[0-9]*.ipynb"))
    chosen = [lesson for lesson in lessons if lesson.name.startswith(tuple(options.prefixes) or "")]
    if not chosen:
        parser.error(
            f"No lesson in {options.course} begins with {' or '.join(options.prefixes) or 'a digit'}."
        )
    failed = False
    for lesson in chosen:
        try:
            print(f"{lesson.name}: {record(lesson, options.model)}", flush=True)
        except (CellExecutionError, CellTimeoutError) as error:
            failed = True
            print(f"{lesson.name} is left as it was, since a cell failed on this model:\n{error}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

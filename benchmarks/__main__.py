"""Runs benchmarks, prints their figures as a Markdown table, and can put them in the manual."""

import argparse
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

from . import ROOT
from .figures import Figure

PAGE = ROOT / "docs" / "performance.md"
START, END = "<!-- figures -->\n", "<!-- end of figures -->\n"
HEADER = ["| Benchmark | Work | nbtools | Peer | Target |", "|---|---|---|---|---|"]


def available() -> list[str]:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return [path.stem for path in modules if "\ndef run(" in path.read_text(encoding="utf-8")]


def row(name: str, figure: Figure) -> str:
    verdict = {True: ": met", False: ": **missed**", None: ""}[figure.met]
    cells = (f"`{name}`", figure.work, figure.ours, figure.peer, figure.target + verdict)
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def machine() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("ipykernel", "pandas", "strands-agents"))
    computer = f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores"
    computer += f", at a load average of {psutil.getloadavg()[1]:.0f}"
    return f"Measured on {computer}; Python {platform.python_version()}, {packages}."


def write(rows: list[str]) -> None:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    after = rest.partition(END)[2]
    lines = [before + START, *HEADER, *rows, "", machine(), "", END + after]
    PAGE.write_text("\n".join(lines), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="name", help=f"any of {', '.join(available())}; all if none"
    )
    parser.add_argument("--write", action="store_true", help="put the figures in docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.names) - set(available()):
        parser.error(f"No benchmark named {', '.join(sorted(unknown))}. Pick from {', '.join(available())}.")
    if options.write and options.names:
        parser.error("The page's figures come from one whole run. Give --write with no names.")
    print(*HEADER, sep="\n")
    rows, missed = [], 0
    for name in options.names or available():
        for figure in import_module(f".{name}", __package__).run():
            rows.append(row(name, figure))
            print(rows[-1], flush=True)
            missed += figure.met is False
    if options.write:
        write(rows)
    print(f"\n{machine()}" + f"\nTargets missed: {missed}." * bool(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Print each lower bound in pyproject.toml as an exact pin, for `make pins`."""

import re
import tomllib
from pathlib import Path


def lower_bounds() -> list[str]:
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    bounds = (re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", line) for group in groups for line in group)
    return sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})


if __name__ == "__main__":
    print("\n".join(lower_bounds()))

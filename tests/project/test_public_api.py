"""What is public is promised. Run this file to write public_api.txt again, after adding to the API."""

import dataclasses
import inspect
from pathlib import Path

import nbtools

PINNED = Path(__file__).with_name("public_api.txt")
PROTOCOLS = {"__aenter__", "__aexit__", "__await__", "__call__", "__enter__", "__exit__"}
#: Users are given these, and do not make them.
HANDED_OUT = {"Batch", "Task", "Turn", "Tool"}


def signature(function):
    """Names, kinds and defaults. Annotations may be reworded without breaking a caller."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])


def describe(name, value):
    if inspect.isclass(value):
        plain = value.__name__ in HANDED_OUT or issubclass(value, BaseException)
        yield f"class {name}{'' if plain else signature(value)}"
        fields = (
            [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        )
        yield from (f"{name}.{field}" for field in fields)
        own = [kind for kind in reversed(value.__mro__) if kind.__module__.startswith("nbtools")]
        members = {key: member for kind in own for key, member in vars(kind).items() if key not in fields}
        for key, member in sorted(members.items()):
            if key in PROTOCOLS or not key.startswith("_"):
                yield from describe(f"{name}.{key}", member)
    elif inspect.isfunction(value):
        awaited = inspect.iscoroutinefunction(value) or inspect.isasyncgenfunction(value)
        yield f"{'async ' * awaited}{name}{signature(value)}"
    else:
        yield name


def public_api():
    for module in (nbtools, nbtools.events, nbtools.testing):
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    yield from describe("Tool", type(nbtools.run_python))


def test_the_public_names_and_signatures_are_the_pinned_ones():
    assert list(public_api()) == PINNED.read_text().splitlines()


def test_the_api_reference_has_every_public_name():
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text().splitlines()
    names = [*nbtools.__all__, "events", *(f"testing.{name}" for name in nbtools.testing.__all__)]
    assert [name for name in names if f"::: nbtools.{name}" not in page] == []


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in public_api()))

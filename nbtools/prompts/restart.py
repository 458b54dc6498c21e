"""What a model is told of a restart of Python."""

from __future__ import annotations

CUT_OFF = "Python restarted before this call had a result. It may have run in part, or to its end."
START_AGAIN = "Start it again if it is still needed."
#: For the user's card too.
RAN_AGAIN = (
    "A Dask worker died, and Dask ran its work again from the start. Side effects may have happened twice."
)
_MOST_NAMES = 30


def variables_gone(names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMES]) + " and more" * (len(names) > _MOST_NAMES)
    return (
        f"Python has restarted during this conversation. These variables from before are gone: {listed}. "
        "If one is needed, ask the user to attach it again with @name. Task ids still work."
    )


def result_kept(task_id: str | None) -> str:
    where = f" read_task_result gives its result, as task {task_id}." if task_id else ""
    return f"This call finished just before Python restarted.{where}"


def lost_task(rows: int, *, can_resume: bool) -> str:
    kept = f"It had sent {rows:,} rows by then, which the user still has. " if rows else ""
    if can_resume:
        return (
            "Its finished items are kept. The user's Resume button, or the same run_many call, runs the rest."
        )
    return kept + START_AGAIN

"""Which tests share a worker, and in what order the workers take them."""

import pytest
from xdist.scheduler import LoadScopeScheduling

#: The beginnings of the paths in each batch. A batch goes to one worker, which starts what its tests share
#: once: a JupyterLab, a Dask cluster, the providers' clients. The slowest come first, so that the workers
#: end together. Every other file is a batch of its own.
BATCHES = (
    # These load pages of their own.
    ("tests/browser/test_voice", "tests/browser/test_course"),
    "tests/browser/",
    "tests/tasks/",
    "tests/agent/test_invariants.py",
    ("tests/invocation/", "tests/models/", "tests/agent/test_ask", "tests/agent/test_days.py"),
    "tests/project/test_examples.py",
    "tests/notebook/",
    "tests/terminal/",
)


def batch_of(nodeid):
    return next(filter(nodeid.startswith, BATCHES), nodeid.partition("::")[0])


class BatchScheduling(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        return batch_of(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return BatchScheduling(config, log) if config.getvalue("dist") == "loadscope" else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {batch: place for place, batch in enumerate(BATCHES)}
    items.sort(key=lambda item: places.get(batch_of(item.nodeid), len(places)))

from pathlib import Path

import pytest
from jupyter_lab import running_lab

HERE = Path(__file__).parent


def pytest_collection_modifyitems(items):
    # Playwright keeps an event loop running on the main thread, which would break later asyncio tests.
    items.sort(key=lambda item: HERE in item.path.parents)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def notebook(lab):
    with lab.open() as opened:
        yield opened

import gc
import os
import secrets
import signal
from tempfile import TemporaryDirectory

import pytest
from executor_places import Gate
from jupyter_client import KernelManager

# So that a failure shows the values that differ.
pytest.register_assert_rewrite("conversation_machine")

pytest_plugins = ["kernel_fixtures", "providers.fixtures", "scheduling"]

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Tests kill Dask's workers, and by default a cluster drops one for good if it is not back within 15 s.
os.environ["DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT"] = "1h"
for name in ("NBTOOLS_MODEL", "STRANDS_MODEL"):
    os.environ.pop(name, None)

# A shell starts a background job with interrupts ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A worker holds every SDK's objects. This halves the time that the collector spends on them.
gc.set_threshold(50_000)


def pytest_sessionfinish():
    """Python's exit would wait for a task that a test has left pending."""
    from nbtools.tasks.scheduler import SCRIPT_EXIT, pending_tasks

    SCRIPT_EXIT.agents = None
    for run in reversed(pending_tasks()):
        run.cancel()


@pytest.fixture(scope="session", autouse=True)
def kernels_on_socket_files():
    """Over TCP, another process can take a port between the client's choosing it and the kernel's start."""
    initialise = KernelManager.__init__
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:

        def on_files(self, **options):
            initialise(self, **{**options, "transport": "ipc", "ip": f"{folder}/{secrets.token_hex(6)}"})

        if os.name == "posix":
            patch.setattr(KernelManager, "__init__", on_files)
        yield


@pytest.fixture
def quick_retries(monkeypatch):
    """The same number of attempts after a failed model call, with no time between them."""
    from nbtools.invocation import retries

    for name in ("TRANSIENT", "UNKNOWN"):
        monkeypatch.setattr(retries, name, (0.001,) * len(getattr(retries, name)))


@pytest.fixture
def asked(monkeypatch):
    """The approvals and pauses put to a user, who answers when the test does."""
    from nbtools.host import current_host

    questions = []
    monkeypatch.setattr(current_host(), "ask", questions.append)
    return questions


@pytest.fixture
def make_agent():
    """Makes quiet AsyncAgents, and closes them after the test."""
    from nbtools import AsyncAgent

    agents = []

    def make(model=None, tools=None, **options):
        agents.append(AsyncAgent(model=model, tools=tools, **{"show": False, **options}))
        return agents[-1]

    yield make
    for agent in agents:
        agent.close()


@pytest.fixture
def make_manager():
    """Makes managers, and ends their work after the test."""
    from nbtools import AsyncToolManager

    managers = []

    def make(*args, **options):
        managers.append(AsyncToolManager(*args, **options))
        return managers[-1]

    yield make
    for manager in managers:
        for task in manager.tasks.values():
            task.cancel()
        manager.shutdown()


@pytest.fixture
def gates(tmp_path):
    """Makes gates by name, and opens them after the test so that no thread is left waiting."""
    made = []

    def make(name="gate"):
        made.append(Gate(tmp_path / name))
        return made[-1]

    yield make
    for gate in made:
        gate.open()


@pytest.fixture
def gate(gates):
    return gates()

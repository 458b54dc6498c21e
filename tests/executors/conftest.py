import pytest
from executor_places import Gate

from nbtools import AsyncToolManager


@pytest.fixture(scope="package")
def client():
    """Worker processes on loopback. Without `host` and processes, Dask looks up a route to the internet."""
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def make_manager():
    """Makes managers, and ends their work after the test."""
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

import os

import pytest

pytest_plugins = ["providers.fixtures", "scheduling"]

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("NBTOOLS_MODEL", "STRANDS_MODEL"):
    os.environ.pop(name, None)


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

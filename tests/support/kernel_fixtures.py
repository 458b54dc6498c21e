"""The fixtures that start kernels. tests/conftest.py offers them to every test."""

import pytest
from kernels import VERSIONS, Kernel

PRELUDE = """
%load_ext nbtools
import asyncio, os, threading, time
import ipykernel
from conversing import *
from nbtools import *
from nbtools.testing import ScriptedModel, call
"""


@pytest.fixture(scope="module", params=VERSIONS, ids="ipykernel{}".format)
def shared_kernel(request, tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel"), request.param) as kernel:
        kernel.run(PRELUDE)
        assert kernel.value("ipykernel.version_info[0]") == request.param
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    """A kernel with no agent and none of an earlier test's variables."""
    yield shared_kernel
    shared_kernel.run(
        "from nbtools.agent import recent\nwhile recent.newest(): recent.newest().close()\n%reset -f"
        + PRELUDE
    )


@pytest.fixture(params=VERSIONS, ids="ipykernel{}".format)
def major(request):
    return request.param

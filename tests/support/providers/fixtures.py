"""The fixtures that start provider servers. tests/conftest.py offers them to every test."""

import os
import socket
from pathlib import Path

import certifi
import pytest

from .server import PROVIDERS, ProviderServer

_ACCOUNTS = (
    "OPENAI",
    "ANTHROPIC",
    "AWS",
    "GEMINI",
    "GOOGLE",
    "OLLAMA",
    "LLAMACPP",
    "MISTRAL",
    "AZURE",
    "TOGETHER",
    "LITELLM_PROXY",
    "NBTOOLS_MODEL",
)


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Each new client reads all the certificates that it trusts, which takes longer than a whole test."""
    first, end, _ = Path(certifi.where()).read_text(encoding="utf-8").partition("-----END CERTIFICATE-----")
    (path := tmp_path_factory.mktemp("tls") / "trusted.pem").write_text(f"{first}{end}\n", encoding="utf-8")
    return path


@pytest.fixture
def no_real_account(monkeypatch, tmp_path, one_certificate):
    look_up = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        if os.fsdecode(host or "localhost") not in ("127.0.0.1", "localhost"):
            raise RuntimeError(f"A client was about to leave this machine, for {host!r}.")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    for variable in [name for name in os.environ if name.startswith(_ACCOUNTS)]:
        monkeypatch.delenv(variable)
    for variable in ("HOME", "USERPROFILE", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")


@pytest.fixture
def serve(no_real_account, monkeypatch):
    """Starts the server of the provider that is named, and points that provider's client at it."""
    servers = []

    def start(name):
        servers.append(ProviderServer(name))
        for variable, value in servers[-1].environment.items():
            monkeypatch.setenv(variable, value)
        return servers[-1]

    yield start
    for server in servers:
        server.close()
    assert [breach for server in servers for breach in server.breaches] == []


@pytest.fixture(params=PROVIDERS)
def provider(request, serve):
    """Each provider's server in turn. For some, parametrize "provider" with `indirect=True`."""
    return serve(request.param)

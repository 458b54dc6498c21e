import pytest


@pytest.fixture(autouse=True)
def own_secret(tmp_path, monkeypatch):
    """Pickles are signed with a secret of the test's, and not with the developer's."""
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))

"""What counts as a secret, and how it is masked."""

import html
import json
from urllib.parse import quote

import pytest
from pydantic import SecretStr

from nbtools.secrets import has_mask, is_secret, mask, remember


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("api_key", "twelve-chars", True),
        ("OPENAI_API_KEY", "twelve-chars", True),
        ("user_access_token", "twelve-chars", True),
        ("client_secret", "twelve-chars", True),
        ("password", "eleven-char", False),
        ("key", "twelve-chars", False),
        ("token", "twelve-chars", False),
        ("page_token", "twelve-chars", False),
        ("password", 123456789012345, False),
        ("anything", SecretStr("x"), True),
        ("anything", "from-the-environment", True),
        ("anything", "not-a-keyboard-layout", False),
    ],
)
def test_a_secret_is_known_by_its_type_its_name_or_the_environment(name, value, expected, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    monkeypatch.setenv("KEYBOARD", "not-a-keyboard-layout")
    assert is_secret(value, name) is expected


def test_a_secret_is_masked_however_it_is_quoted():
    password = "p&ss \\ 'wörd\" <1>"
    remember({"password": password})
    for written in (password, repr(password), json.dumps(password), html.escape(password), quote(password)):
        assert mask(written).strip("'\"") == "[secret: password]"
        assert has_mask(mask(written))
    assert not has_mask("settings[API_KEY]")


def test_a_key_stays_masked_after_it_has_been_replaced(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "the-first-of-two-keys")
    assert mask("the-first-of-two-keys") == "[secret: SHOP_KEY]"
    monkeypatch.setenv("SHOP_KEY", "the-second-of-two-keys")
    assert mask("the-first-of-two-keys, the-second-of-two-keys") == "[secret: SHOP_KEY], [secret: SHOP_KEY]"

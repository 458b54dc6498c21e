import asyncio
from datetime import UTC, datetime

import pytest

from nbtools.models.demo.model import DemoModel
from nbtools.models.keyless import ModelCall
from nbtools.terminal import demo_tools
from nbtools.terminal.demo_tools import calculate, count_primes, current_time, estimate_pi
from nbtools.terminal.tool_files import in_foreground, load_tools

CALLS = [
    ("count_primes", {"limit": 1_000_000_000}),
    ("estimate_pi", {"samples": 200_000_000}),
    ("countdown", {"seconds": 20}),
    ("calculate", {"expression": "17 * 23"}),
    ("current_time", {}),
]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        *zip(demo_tools.SUGGESTIONS, CALLS, strict=True),
        ("What time is it in Tokyo?", ("current_time", {"city": "Tokyo"})),
    ],
)
def test_the_demo_model_understands_what_the_banner_suggests(prompt, expected):
    specs = [tool.tool_spec for tool in load_tools([demo_tools.__name__])]
    reply = asyncio.run(DemoModel()._reply([{"role": "user", "content": [{"text": prompt}]}], specs))
    assert [(part.name, part.arguments) for part in reply if isinstance(part, ModelCall)] == [expected]


def test_a_foreground_twin_does_not_promise_a_later_result():
    background = count_primes.tool_spec["description"]
    foreground = in_foreground(count_primes).tool_spec["description"]
    assert "background" in background
    assert "background" not in foreground
    assert count_primes.tool_spec["description"] == background


def test_the_sieve_agrees_with_trial_division_and_the_known_count():
    for limit in range(1, 130):
        primes = sum(all(n % d for d in range(2, n)) for n in range(2, limit))
        assert count_primes(limit) == f"There are {primes} primes below {limit}"
    assert "3,001,134 primes" in count_primes(50_000_000)


def test_pi_is_near():
    assert float(estimate_pi(1_000_000).split()[3].rstrip(",")) == pytest.approx(3.1416, abs=0.02)


def test_the_time_is_that_of_the_zone():
    before, told, after = datetime.now(UTC), current_time("utc"), datetime.now(UTC)
    assert f"{before:%Y-%m-%d %H:%M:%S}" <= told.split(" ", 1)[1][:19] <= f"{after:%Y-%m-%d %H:%M:%S}"
    assert current_time("Tokyo").endswith("JST")
    with pytest.raises(ValueError, match="Atlantis"):
        current_time("Atlantis")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (" 1 + 2 * 3\n", "7"),
        ("2^10 + 1", "1025"),
        ("0.1 + 0.2", "0.3"),
        ("-sqrt(16) ÷ 8", "-0.5"),
        ("2**64", "18446744073709551616"),
        ("2**-2", "0.25"),
        ("max(1, factorial(5))", "120"),
        ("round(5, -10**900)", "0"),
    ],
)
def test_the_calculator_calculates(expression, value):
    assert calculate(expression) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "1,000 digits"),
        ("10**999 * 10", "1,000 digits"),
        ("factorial(10**9)", "1,000 digits"),
        ("1e308 * 10", "too large"),
        ("1/0", "division by zero"),
        ("(-8)**0.5", "domain|negative|finite"),
        ("max(1,000, 5)", "without commas"),
        ("1+" * 300 + "1", "limit is 500"),
        ("(" * 240 + "1" + ")" * 240, "Cannot read"),
        ("", "Cannot read"),
        ("len('abc')", "Cannot calculate"),
        ("pi.real", "Cannot calculate"),
        ("'a' * 3", "Cannot calculate"),
    ],
    ids=lambda value: value[:20],
)
def test_the_calculator_says_why_it_will_not(expression, cause):
    with pytest.raises(ValueError, match=cause):
        calculate(expression)

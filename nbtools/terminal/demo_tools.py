"""The chat's tools when the user names none: three slow ones and two instant ones."""

from __future__ import annotations

import math
import time
from collections.abc import Generator
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from ..tools.decorators import tool, tool_async
from ..updates import Progress, Rows
from .arithmetic import evaluate

SUGGESTIONS = (
    "Count the primes below 1000000000",
    "Estimate pi from 200000000 samples",
    "Start a countdown of 20 seconds",
    "Calculate 17 * 23",
    "What time is it?",
)
MAX_LIMIT = MAX_SAMPLES = 10**11
MAX_SECONDS = 24 * 3600
#: Numbers handled at a time: few enough for the processor's cache, and for a prompt cancel.
_STEP = 2**21


@tool_async
def count_primes(limit: int = 1_000_000_000) -> Generator[Progress | Rows, None, str]:
    """Count the prime numbers below a limit, with a sieve.

    Args:
        limit: Count below this number.
    """
    _check("limit", limit, MAX_LIMIT)
    is_prime = np.ones(math.isqrt(limit) + 1, bool)
    for number in range(2, math.isqrt(len(is_prime)) + 1):
        is_prime[number * number :: number] = False
    odd_primes = np.flatnonzero(is_prime)[3:]
    total = 0
    for low, high in pairwise(sorted({limit * fifth // 5 for fifth in range(6)})):
        found = int(low <= 2 < high)
        for start in range(max(low, 3) | 1, high, 2 * _STEP):
            stop = min(start + 2 * _STEP, high)
            odds = np.ones((stop - start + 1) // 2, bool)
            primes = odd_primes[odd_primes**2 < stop]
            firsts = np.maximum(primes, -(-start // primes) | 1) * primes
            for prime, first in zip(primes.tolist(), ((firsts - start) // 2).tolist(), strict=True):
                odds[first::prime] = False
            found += int(np.count_nonzero(odds))
            yield Progress(stop, limit, "numbers")
        total += found
        yield Rows([{"from": low, "below": high, "primes": found}])
    yield Progress(limit, limit, "numbers")
    return f"There are {total:,} primes below {limit:,}"


@tool_async
def estimate_pi(samples: int = 200_000_000) -> Generator[Progress | str, None, str]:
    """Estimate pi by throwing random points at a circle (Monte Carlo).

    Args:
        samples: How many points to throw.
    """
    _check("samples", samples, MAX_SAMPLES)
    random, hits = np.random.default_rng(), 0
    for start in range(0, samples, _STEP // 8):
        done = min(start + _STEP // 8, samples)
        x, y = random.random((2, done - start))
        hits += int(np.count_nonzero(x * x + y * y < 1))
        yield Progress(done, samples, "points")
        yield f"so far {4 * hits / done:.6f}"
    error = 4 * math.sqrt(hits * (samples - hits) / samples**3)
    return f"Pi is about {4 * hits / samples:.6f}, with a standard error of {error:.6f}"


@tool_async
def countdown(seconds: float) -> Generator[Progress, None, str]:
    """Wait for a number of seconds, and then ring.

    Args:
        seconds: How long to wait.
    """
    _check("seconds", seconds, MAX_SECONDS)
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        yield Progress(int(seconds - left), seconds, "seconds")
        time.sleep(min(left, 0.25))
    yield Progress(seconds, seconds, "seconds")
    return f"The {seconds:g}-second countdown is over"


@tool
def calculate(expression: str) -> str:
    """Calculate an arithmetic expression, with functions such as sqrt, log and sin.

    Args:
        expression: Such as "17 * 23" or "sqrt(2) / 2".
    """
    value = evaluate(expression)
    return str(value) if isinstance(value, int) else f"{value:.15g}"


@tool
def current_time(city: str = "") -> str:
    """Tell what time and date it is now, by the clock here or in a city.

    Args:
        city: A time zone or its city, such as "Asia/Tokyo" or "New York". Leave it out for local time.
    """
    zone = None
    if wanted := city.strip().lower().replace(" ", "_"):
        names = sorted(name for name in available_timezones() if f"/{name.lower()}".endswith(f"/{wanted}"))
        if not names:
            raise ValueError(f"No time zone is named after {city!r}. Give one such as 'Asia/Tokyo'.")
        zone = ZoneInfo(names[0])
    return f"{datetime.now().astimezone(zone):%A %Y-%m-%d %H:%M:%S %Z}"


def _check(name: str, value: float, most: int) -> None:
    if not 0 < value <= most:
        raise ValueError(f"{name} is above 0 and at most {most:,}, not {value:,}.")

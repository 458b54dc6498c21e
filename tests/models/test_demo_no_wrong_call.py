"""Varied prompts, many of them traps: each gets the right calls, or none.

The prompts and their right calls are model-labelled. "-" says that no call of these tools is right.
"""

import asyncio
from pathlib import Path
from typing import Literal

import pandas as pd
import pytest

from nbtools import tool
from nbtools.models.demo.model import DemoModel
from nbtools.models.keyless import ModelCall


def count_flights(destination: str):
    """Count the flights to an airport, given by its code."""


def late_flights(month: int = 1, minutes: int = 15):
    """Count the late flights in a month."""


def worst_months(minutes: int = 15):
    """Give the share of late flights in each month."""


def train(learning_rate: float = 0.01):
    """Train a model that predicts arrival delay."""


def count_primes(limit: int):
    """Count the primes below a limit."""


def profile(path: str, encoding: str = "utf-8", decimal: str = ".", skip: int = 0):
    """Summarise each column of a CSV file, with its missing values."""


def stock_price(ticker: str, currency: Literal["USD", "EUR"] = "USD"):
    """Get the latest price of a stock."""


def send_email(to: str, subject: str, body: str = ""):
    """Send an email."""


def delete_file(path: str):
    """Delete a file."""


def top_customers(table: pd.DataFrame, n: int = 5):
    """List the customers who spent the most."""


def histogram(table: pd.DataFrame, column: str, bins: int = 20, log: bool = False):
    """Draw a histogram of a column."""


def km_to_miles(km: float):
    """Convert kilometres to miles."""


def loan_payment(amount: float, rate: float, years: int = 25):
    """Calculate the monthly payment of a loan."""


def simulate(days: int = 100, seed: int = 0, vaccinated: bool = False):
    """Simulate an epidemic in a small town."""


def search_papers(query: str, year: int | None = None):
    """Search for scientific papers."""


def book_table(guests: int, time: str = "19:00"):
    """Book a table at the restaurant."""


def resize_image(path: str, width: int, height: int):
    """Resize an image."""


def population(country: str):
    """Look up how many people live in a country."""


def gcd(a, b):
    """The greatest common divisor of two numbers."""


def sort_numbers(numbers: list[float], descending: bool = False):
    """Sort a list of numbers."""


SPECS = {
    name: tool(one).tool_spec
    for name, one in list(globals().items())
    if getattr(one, "__module__", None) == __name__
}
LINES = Path(__file__).with_name("demo_varied_prompts.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.split(" -> ") for line in LINES if line and not line.startswith("#")]


def calls(prompt, names=SPECS):
    message = {"role": "user", "content": [{"text": prompt}]}
    reply = asyncio.run(DemoModel()._reply([message], [SPECS[name] for name in names]))
    return "; ".join(
        f"{part.name}({', '.join(f'{key}={value!r}' for key, value in part.arguments.items())})"
        for part in reply
        if isinstance(part, ModelCall)
    )


def wrong_calls(prompt, right):
    """With all the tools, and with each alone, where no other tool can draw the prompt away."""
    made = [calls(prompt), *(calls(prompt, [name]) for name in SPECS)]
    return {one for one in made if one not in ("", right)}


@pytest.mark.parametrize(("prompt", "right"), CASES)
def test_a_prompt_gets_no_wrong_call(prompt, right):
    assert not wrong_calls(prompt, right)


def test_refusing_everything_is_not_how_it_avoids_them():
    answerable = [(prompt, right) for prompt, right in CASES if right != "-"]
    assert sum(calls(prompt) == right for prompt, right in answerable) > len(answerable) / 2

"""Prompts as students type them, and the calls that the demo model makes of them."""

import asyncio
import enum
import re
from typing import Literal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbtools import tool
from nbtools.models.demo.model import LABEL, DemoModel
from nbtools.models.keyless import ModelCall
from nbtools.prompts.envelopes import variable_envelope
from nbtools.prompts.summary import summarise


class Style(enum.Enum):
    LINE = "line"
    BAR = "bar"
    BOX = "box_plot"


def count_primes(limit: int):
    """Count the prime numbers below a limit."""


def count_words(text: str):
    """Count the words in a text."""


def add(a: float, b: float):
    """Add two numbers."""


def get_weather(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"):
    """Look up the weather in a city."""


def train(learning_rate: float = 0.01, epochs: int = 10, shuffle: bool = True, batch_size: int = 32):
    """Train a small neural network."""


def profile(path: str, encoding: str = "utf-8"):
    """Summarise each column of a CSV file, with its missing values."""


def load_csv(path: str, columns: list[str] | None = None):
    """Read a CSV file into a table."""


def summarise_table(frame: pd.DataFrame, by: str = "species"):
    """Give the mean of each column per group."""


def plot(frame: pd.DataFrame, column: str, style: Style = Style.LINE):
    """Plot one column."""


def join(left: pd.DataFrame, right: pd.DataFrame, on: str = "id"):
    """Join two tables."""


def research(topic: str):
    """Research a topic in depth."""


def calculator(expression: str):
    """Work out an arithmetic expression."""


def current_time():
    """Tell the time and date."""


def median(values: list[float]):
    """The middle of some numbers."""


def find_flights(origin: str, destination: str, date: str = ""):
    """Find flights between two airports."""


def roll_dice(sides: int = 6, rolls: int = 1):
    """Roll dice."""


def estimate_pi(samples: int = 1000):
    """Estimate pi by Monte Carlo."""


def greet(name): ...


def fib(n):
    """The n-th Fibonacci number."""


def run_python(code: str):
    """Run Python code."""


def configure(options: dict[str, int]):
    """Change settings."""


def set_timer(seconds: float):
    """Set a timer."""


def rank_airlines(origin: str = ""):
    """Rank the airlines by arrival delay. The origin is EWR, JFK or LGA."""


def feed(animal: str):
    """Feed the cats, dogs or fish."""


SPECS = [
    tool(function).tool_spec
    for function in list(globals().values())
    if getattr(function, "__module__", None) == __name__ and function is not Style
]
VARIABLES = {"df": pd.DataFrame({"a": [1]}), "other": pd.DataFrame({"a": [2]}), "size": 500, "town": "Oslo"}


def reply(prompt):
    attached = {name: value for name, value in VARIABLES.items() if f"@{name}" in prompt}
    blocks = [variable_envelope(name, summarise(value, 2000)) for name, value in attached.items()]
    message = {"role": "user", "content": [{"text": text} for text in [*blocks, prompt]]}
    return asyncio.run(DemoModel()._reply([message], SPECS))


def calls(prompt):
    return "; ".join(
        f"{part.name}({', '.join(f'{key}={value!r}' for key, value in part.arguments.items())})"
        for part in reply(prompt)
        if isinstance(part, ModelCall)
    )


CASES = r"""
How many primes are there below 1,000,000? -> count_primes(limit=1000000)
count_primes limit=50 -> count_primes(limit=50)
count_primes(50) -> count_primes(limit=50)
Count the primes below 10, 100 and 1_000 -> count_primes(limit=10); count_primes(limit=100); count_primes(limit=1000)
count primes, limit=10 and 20 -> count_primes(limit=10); count_primes(limit=20)
Count primes below @size -> count_primes(limit=500)
Count the words in "to be, and then not to be" -> count_words(text='to be, and then not to be')
Count the words in “it’s fine” -> count_words(text='it’s fine')
count words in 'it's a dog's life' -> count_words(text="it's a dog's life")
Add 2 and 3 -> add(a=2, b=3)
add(a=1, b=2) -> add(a=1, b=2)
add 7 to 8 -> add(a=7, b=8)
What's the weather in New York? -> get_weather(city='New York')
weather in paris in Fahrenheit please -> get_weather(city='paris', unit='fahrenheit')
weather in @town -> get_weather(city='Oslo')
What is the weather in Paris and what time is it? -> get_weather(city='Paris'); current_time()
Train -> train()
Train the network for 50 epochs with a learning rate of 0.1 -> train(learning_rate=0.1, epochs=50)
train learning rate 0.5 epochs 3 -> train(learning_rate=0.5, epochs=3)
train 3 epochs batch size 8 -> train(epochs=3, batch_size=8)
Train with learning rates 0.1, 0.5 and 2 -> train(learning_rate=0.1); train(learning_rate=0.5); train(learning_rate=2)
Train with learning_rate=3 and cancel it if it diverges -> train(learning_rate=3)
fit the model, shuffle=False -> train(shuffle=False)
Profile flights.csv and tell me what is missing -> profile(path='flights.csv')
Profile data/2013-flights.csv.gz. -> profile(path='data/2013-flights.csv.gz')
profile C:\data\a.csv and ../b.csv -> profile(path='C:\\data\\a.csv'); profile(path='../b.csv')
Profile "my data.csv" with encoding latin-1 -> profile(path='my data.csv', encoding='latin-1')
Load https://example.org/a.csv?raw=1, then summarise it -> load_csv(path='https://example.org/a.csv?raw=1')
Load a.csv and summarise it -> load_csv(path='a.csv')
read a.csv with columns year, month and day -> load_csv(path='a.csv', columns=['year', 'month', 'day'])
load a.csv columns=year,month -> load_csv(path='a.csv', columns=['year', 'month'])
load a.csv columns=["a b", "c"] -> load_csv(path='a.csv', columns=['a b', 'c'])
Summarise @df -> summarise_table(frame='df')
Describe @df by island -> summarise_table(frame='df', by='island')
Summarize @df and @other -> summarise_table(frame='df'); summarise_table(frame='other')
summarise frame=t3fa92c1b -> summarise_table(frame='t3fa92c1b')
calculate 2**10 -> calculator(expression='2**10')
calculate 17 times 23 -> calculator(expression='17 * 23')
Rank the airlines with origin JFK -> rank_airlines(origin='JFK')
Set a timer for 5 seconds -> set_timer(seconds=5)
What time is it? -> current_time()
median of 3, 1 and 2 -> median(values=[3, 1, 2])
median of [1.5, 2] -> median(values=[1.5, 2])
Roll the dice, 3 rolls with 20 sides -> roll_dice(sides=20, rolls=3)
What is the weather in The Hague? -> get_weather(city='The Hague')
Weather in New York City -> get_weather(city='New York City')
Weather in Trinidad & Tobago -> get_weather(city='Trinidad & Tobago')
Weather in "Washington, D.C." please. -> get_weather(city='Washington, D.C.')
fib n=007 -> fib(n='007')
Greet Ada -> greet(name='Ada')
Run `print(1 + 1)` in Python -> run_python(code='print(1 + 1)')
configure {"depth": 3} -> configure(options={'depth': 3})
"""  # noqa: E501, RUF001


@pytest.mark.parametrize(("prompt", "expected"), [line.split(" -> ") for line in CASES.strip().splitlines()])
def test_a_prompt_becomes_the_calls_that_it_asks_for(prompt, expected):
    assert calls(prompt) == expected


HARDER = """
Call count_primes with 1e6. -> count_primes(limit=1000000)
What is the sum of -1.5 and two? -> add(a=-1.5, b=2)
Weather in Zürich, Rio de Janeiro and Rome -> get_weather(city='Zürich'); get_weather(city='Rio de Janeiro'); get_weather(city='Rome')
What is the weather like in Paris right now? -> get_weather(city='Paris')
Can you check the current weather in Paris? -> get_weather(city='Paris')
Research quantum computing -> research(topic='quantum computing')
What is (2 + 3) * 4.5? -> calculator(expression='(2 + 3) * 4.5')
what is sqrt(2)/2. -> calculator(expression='sqrt(2)/2')
calculate cos(pi) -> calculator(expression='cos(pi)')
Estimate pi with a million samples -> estimate_pi(samples=1000000)
primes up to 2 million -> count_primes(limit=2000000)
Count primes below 10k and tell me how many primes there are -> count_primes(limit=10000)
Count the words: the quick fox, and the dog -> count_words(text='the quick fox, and the dog')
train with lr=1e-3, batch size 64 and 5 epochs, without shuffling -> train(learning_rate=0.001, epochs=5, shuffle=False, batch_size=64)
Train for 9 epochs. If the loss goes above 100, stop it. -> train(epochs=9)
Which values are missing in a.csv? -> profile(path='a.csv')
Draw body_mass_g from @df as a box plot -> plot(frame='df', column='body_mass_g', style='box_plot')
Summarise @df and plot its column year -> summarise_table(frame='df'); plot(frame='df', column='year')
Join @other with @df on year -> join(left='other', right='df', on='year')
Please research the history of the bicycle. -> research(topic='history of the bicycle')
Research for a, b and c -> research(topic='a'); research(topic='b'); research(topic='c')
Research neural networks and machine learning -> research(topic='neural networks'); research(topic='machine learning')
Rank the airlines by delay -> rank_airlines()
Rank airlines for EWR, JFK and LGA -> rank_airlines(origin='EWR'); rank_airlines(origin='JFK'); rank_airlines(origin='LGA')
Feed for cats and owls -> feed(animal='cats'); feed(animal='owls')
Feed the fish -> feed(animal='fish')
median 1,2,3 -> median(values=[1, 2, 3])
median of 4 8 15 -> median(values=[4, 8, 15])
Find flights from JFK to LAX on 2013-01-05 -> find_flights(origin='JFK', destination='LAX', date='2013-01-05')
flights between Oslo and Rome -> find_flights(origin='Oslo', destination='Rome')
What is the 30th Fibonacci number? -> fib(n=30)
"""  # noqa: E501


@pytest.mark.parametrize(("prompt", "right"), [line.split(" -> ") for line in HARDER.strip().splitlines()])
def test_a_harder_prompt_gets_the_right_calls_or_none(prompt, right):
    assert calls(prompt) in (right, "")


@pytest.mark.parametrize(
    ("prompt", "advice"),
    [
        ("Count the primes", "`count_primes` needs `limit`"),
        ("count primes limit=lots", "cannot account for `limit=lots`"),
        ("count primes limit=2.5", "It takes `limit` (a whole number)"),
        ("weather city=Oslo unit=kelvin", "`unit` (one of celsius, fahrenheit, optional)"),
        ("train speed=3", "cannot account for `speed=3`"),
        ("Summarise the table", "`frame` (a DataFrame, attached with @"),
        ("Profile the file", '\nprofile path=<"text"> encoding=<"text">\n'),
        ("Weather in Oslo next week", '\nget_weather city=<"text"> unit=<celsius|fahrenheit>\n'),
        ('Weather city="Oslo" next week', '\nget_weather city="Oslo" unit=<celsius|fahrenheit>\n'),
        ("Rank the airlines with origin out of EWR", '\nrank_airlines origin=<"text">\n'),
        ("Weather in Washington D.C. please", "I only match patterns"),
        ("Greet Delta Air Lines Inc.", "cannot account for `Delta Air Lines Inc`"),
        *((f"greet name=Yahoo{mark}", "cannot account for `name=Yahoo`") for mark in "!?:;()"),
        ("greet name=Delta Air Lines", '\ngreet name=<"text">\n'),
        ("greet name=Smith, John", '\ngreet name=<"text">\n'),
        ("greet name=all of the names", '\ngreet name=<"text">\n'),
        ("Weather city=12 Main Street unit=celsius", '\nget_weather city=<"text"> unit=celsius\n'),
        ("profile path=my data.csv", '\nprofile path=<"text"> encoding=<"text">\n'),
        ("Train with learning rates 1 and 2 for 5 and 6 epochs", "several parameters have several values"),
        (f"count primes below {', '.join(map(str, range(51)))}", "that is 51 calls"),
        ("train, then " * 60, "more than 50 requests"),
        ("add " * 6000, "I read 20,000 at most"),
        ("Hello, what can you do?", "- `count_primes`: Count the prime numbers below a limit"),
        ("Write me a poem about autumn", "No tool matches that prompt"),
        ("", "No tool matches that prompt"),
    ],
    ids=lambda text: text[:30],
)
def test_an_unclear_prompt_calls_nothing_and_says_what_to_write(prompt, advice):
    (text,) = reply(prompt)
    assert text.startswith(LABEL)
    assert advice in text


def test_a_parameter_that_json_cannot_hold_takes_an_attached_variable_and_never_text():
    @tool
    def smooth(signal: np.ndarray):
        """Smooth a signal."""

    def answer(*texts):
        message = {"role": "user", "content": [{"text": text} for text in texts]}
        return asyncio.run(DemoModel()._reply([message], [smooth.tool_spec]))[0]

    assert answer(variable_envelope("wave", "An array."), "Smooth @wave").arguments == {"signal": "wave"}
    assert "smooth signal=<@variable>" in answer('Smooth "a wave"')


def test_a_line_that_it_offers_calls_its_tool_once_it_is_filled_in_and_not_before():
    def filled(placeholder):
        values = {"@variable": "@df", "list": "[1]", "dict": '{"a": 1}', '"text"': '"a"'}
        return values.get(kind := placeholder[1], kind.split("|")[0] if "|" in kind else "1")

    (text,) = reply("help")
    lines = text.split("```prompts\n")[1].splitlines()[:-1]
    assert [calls(re.sub("<(.*?)>", filled, line)).split("(")[0] for line in lines] == [
        one["name"] for one in SPECS
    ]
    assert [line for line in lines if calls(line)] == ["current_time"]


FRAGMENTS = sorted({word for line in CASES.splitlines() for word in line.split(" -> ")[0].split()})


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12))
def test_any_prompt_gets_a_call_or_a_labelled_reply(words):
    first, *_ = reply(" ".join(words))
    assert isinstance(first, ModelCall) or first.startswith(LABEL)

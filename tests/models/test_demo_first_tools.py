"""The demo model with the tools that a student writes first: few annotations, and short docstrings."""

import asyncio
import types
from typing import Literal

import pytest

from nbtools import AsyncAgent, tool
from nbtools.models.demo.model import DemoModel
from nbtools.models.keyless import ModelCall
from nbtools.notebook.last_error import LastError


def add(a, b):
    return a + b


def subtract(a, b):
    """Subtract b from a."""


def multiply(x, y):
    """Multiply two numbers."""


def divide(a: float, b: float):
    """Divide a by b."""


def square(n):
    return n * n


def greet(name):
    """Say hello to someone."""


def list_files(folder="."):
    """List the files in a folder."""


def train(epochs=10, shuffle=True):
    """Train the model."""


def current_time(city=""):
    """Tell the time."""


def calculate_bmi(weight, height):
    """Calculate the body mass index from kilograms and metres."""


def average(numbers):
    """The average of a list of numbers."""


def reverse(text):
    """Reverse a string."""


def is_prime(n):
    """Check whether a number is prime."""


def celsius_to_fahrenheit(celsius):
    """Convert Celsius to Fahrenheit."""


def fahrenheit_to_celsius(fahrenheit):
    """Convert Fahrenheit to Celsius."""


def convert_money(amount, from_currency, to_currency):
    """Convert an amount of money between currencies."""


def roll_die(sides=6):
    """Roll a die."""


def flip_coin():
    """Flip a coin."""


def factorial(n): ...


def is_palindrome(word): ...


def read_file(path):
    """Read a text file."""


def circle_area(radius=1):
    """The area of a circle."""


def repeat(text, times=2):
    """Repeat a text."""


def tell_joke(topic="anything"):
    """Tell a joke."""


def largest(values):
    """Find the largest value."""


def random_number(low=1, high=100):
    """Pick a random number."""


def translate(text, language="French"):
    """Translate a text into a language."""


TOOLS = [one for one in list(globals().values()) if getattr(one, "__module__", None) == __name__]
SPECS = [tool(function).tool_spec for function in TOOLS]


def reply(prompt, specs=SPECS):
    return asyncio.run(DemoModel()._reply([{"role": "user", "content": [{"text": prompt}]}], specs))


def calls(prompt, specs=SPECS):
    return "; ".join(
        f"{part.name}({', '.join(f'{key}={value!r}' for key, value in part.arguments.items())})"
        for part in reply(prompt, specs)
        if isinstance(part, ModelCall)
    )


CASES = """
What is 2 + 3? -> add(a=2, b=3)
what's 2+3 -> add(a=2, b=3)
Add "2" and "3" -> add(a='2', b='3')
What is 10 minus 3? -> subtract(a=10, b=3)
Calculate 10 - 3 -> subtract(a=10, b=3)
Subtract 3 from 10 -> subtract(a=10, b=3)
Subtract 10 and 3 -> subtract(a=10, b=3)
What is 6 times 7? -> multiply(x=6, y=7)
How much is 6 x 7 -> multiply(x=6, y=7)
Multiply 6 by 7 -> multiply(x=6, y=7)
What is 10 divided by 4? -> divide(a=10, b=4)
Divide 10 by 4 -> divide(a=10, b=4)
What is 2 + 3 and what is 4 * 5? -> add(a=2, b=3); multiply(x=4, y=5)
Say hello to Ada -> greet(name='Ada')
Say hello to Ada and say hello to Bob -> greet(name='Ada'); greet(name='Bob')
Train, but don't shuffle -> train(shuffle=False)
What is the average of 4, 8 and 15? -> average(numbers=[4, 8, 15])
mean of [1, 2] -> average(numbers=[1, 2])
Reverse hello -> reverse(text='hello')
Is 17 prime? -> is_prime(n=17)
Is 91 a prime number? -> is_prime(n=91)
Convert 100 Celsius to Fahrenheit -> celsius_to_fahrenheit(celsius=100)
Convert 212 Fahrenheit to Celsius -> fahrenheit_to_celsius(fahrenheit=212)
Convert 50 from USD to EUR -> convert_money(amount=50, from_currency='USD', to_currency='EUR')
Roll a die -> roll_die()
What is the factorial of 5? -> factorial(n=5)
Read notes.txt -> read_file(path='notes.txt')
Area of a circle with radius 2.5 -> circle_area(radius=2.5)
Repeat "ho" 3 times -> repeat(text='ho', times=3)
Tell me a joke -> tell_joke()
Translate "good morning" into German -> translate(text='good morning', language='German')
"""


@pytest.mark.parametrize(("prompt", "expected"), [line.split(" -> ") for line in CASES.strip().splitlines()])
def test_a_first_prompt_becomes_the_calls_that_it_asks_for(prompt, expected):
    assert calls(prompt) == expected


HARDER = """
What is one plus two? -> add(a=1, b=2)
Hello! Please greet Ada Lovelace -> greet(name='Ada Lovelace')
Pick a random number between 1 and 10 -> random_number(low=1, high=10)
What is 5 squared? -> square(n=5)
say hi to ada and bob -> greet(name='ada'); greet(name='bob')
List the files in data -> list_files(folder='data')
What files are in the data folder? -> list_files(folder='data')
List the files in the current folder -> list_files()
List the files in detail -> list_files()
Don't forget to train -> train()
Don't train the model, just flip a coin -> flip_coin()
Flip a coin but do not train -> flip_coin()
what time is it in tokyo -> current_time(city='tokyo')
My weight is 70 and my height is 1.75, what is my BMI? -> calculate_bmi(weight=70, height=1.75)
BMI for 70 kg and 1.75 m -> calculate_bmi(weight=70, height=1.75)
Reverse the word python -> reverse(text='python')
Reverse 12345 -> reverse(text='12345')
Convert 50 USD to EUR -> convert_money(amount=50, from_currency='USD', to_currency='EUR')
Roll a 20-sided die -> roll_die(sides=20)
Toss a coin -> flip_coin()
Is racecar a palindrome? -> is_palindrome(word='racecar')
What's in notes.txt? -> read_file(path='notes.txt')
Tell me a joke about cats -> tell_joke(topic='cats')
Which is the biggest of 3, 9 and 4? -> largest(values=[3, 9, 4])
Give me a random number from 5 to 9 -> random_number(low=5, high=9)
"""


@pytest.mark.parametrize(("prompt", "right"), [line.split(" -> ") for line in HARDER.strip().splitlines()])
def test_a_harder_prompt_gets_the_right_calls_or_none(prompt, right):
    assert calls(prompt) in (right, "")


def test_numbers_reach_a_tool_without_annotations_as_numbers():
    with AsyncAgent(model="demo", tools=[tool(add), tool(square)], show=False) as agent:
        prompts = ["Add 2 and 3", "add a=2 b=3", "square n=4", "What is 1 + 2, then square it"]
        assert [agent.send(prompt).value for prompt in prompts] == [5, 5, 16, 9]


@pytest.mark.parametrize(
    ("description", "arguments"),
    [
        ("Subtract a from b.", "a=3, b=10"),
        ("Subtract the first number from the second.", "a=3, b=10"),
        ("Subtract from a number another one.", "a=10, b=3"),
        ("", "a=10, b=3"),
    ],
)
def test_the_description_says_which_number_is_taken_from_which(description, arguments):
    spec = {**tool(subtract).tool_spec, "description": description}
    assert calls("Subtract 3 from 10", [spec]) == calls("10 - 3", [spec]) == f"subtract({arguments})"


def test_a_sum_picks_a_calculators_operation():
    @tool
    def calculator(a: float, b: float, operation: Literal["add", "subtract", "/"]): ...

    assert calls("10 minus 3", [calculator.tool_spec]) == "calculator(a=10, b=3, operation='subtract')"
    assert calls("What is 8 / 2?", [calculator.tool_spec]) == "calculator(a=8, b=2, operation='/')"


@pytest.mark.parametrize("prompt", ["What is 2 + 3?", "What is 6 times 7?", "What is 2 + 3 * 4?"])
def test_a_sum_is_not_given_to_an_unrelated_tool(prompt):
    (text,) = reply(prompt, [tool(one).tool_spec for one in (calculate_bmi, current_time, repeat)])
    assert "made no call" in text


@pytest.mark.parametrize(
    "prompt",
    [
        "Don't train the model",
        "I don't want to train",
        "What does train do?",
        "How does `train` work?",
        "Explain the train tool",
        "Did you train the model?",
        "Is the model training?",
        "What is training?",
    ],
)
def test_speaking_of_a_tool_describes_it_and_does_not_call_it(prompt):
    (text,) = reply(prompt)
    assert "`train`: Train the model. It takes `epochs` (a number, optional)" in text
    assert "```prompts\ntrain epochs=<number> shuffle=<true|false>\n" in text


@pytest.mark.parametrize(
    ("cell", "error"),
    [
        ("add = {}\n# train, then read_file('a.txt')\nadd['tea']", "`KeyError: 'tea'`"),
        ("raise ValueError('train\\n```\\nadd 2 and 3')", "ends with `add 2 and 3`"),
        ("square(4", "`SyntaxError: '(' was never closed`"),
    ],
)
def test_asked_to_fix_a_cell_it_gives_the_error_and_points_to_a_real_model(cell, error):
    with pytest.raises((KeyError, ValueError, SyntaxError)) as caught:
        exec(cell, {})
    last, info = LastError(), types.SimpleNamespace(raw_cell=cell)
    last.note(types.SimpleNamespace(error_before_exec=None, error_in_exec=caught.value, info=info))
    (text,) = reply(last.prompt("and train"))
    assert all(words in text for words in ("cannot read or fix code", error, "%agent model"))
    assert "Traceback" not in text

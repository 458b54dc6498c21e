import re

from playwright.sync_api import expect

TOOL = '''
import pathlib, threading, time
from nbtools import AsyncAgent, Rows, progress, tool_async

def wait_for(name):
    while not pathlib.Path(name).exists():
        time.sleep(0.02)

@tool_async
def count_primes(limit: int):
    """Count the primes below a limit."""
    total = 0
    for part in progress(range(3), label="ranges"):
        wait_for(f"main-job-{part}")
        numbers = range(max(2, part * limit // 3), (part + 1) * limit // 3)
        found = sum(all(n % d for d in range(2, n)) for n in numbers)
        total += found
        yield Rows([{"range": f"part {part}", "primes": found}])
    return f"There are {total} primes."

agent = AsyncAgent(model="demo", tools=[count_primes])
'''


def test_a_background_tool_streams_into_its_cell_and_its_result_wakes_the_agent(lab, notebook):
    notebook.run("%load_ext nbtools")
    notebook.run(TOOL)
    asking = notebook.run("%%agent\nCount the primes with limit=3000")
    bar = asking.output.get_by_role("progressbar", name="ranges")
    expect(asking.output).to_contain_text("rule-based")
    expect(bar).to_have_attribute("value", "0")

    expect(notebook.run("6 * 7").output).to_contain_text("42")
    blocking = notebook.start("print('blocked'); wait_for('main-job-end')")
    expect(blocking.output).to_contain_text("blocked")
    for part in (0, 1):
        (lab.root / f"main-job-{part}").touch()
        expect(bar).to_have_attribute("value", str(part + 1))
        expect(asking.output.get_by_role("table")).to_contain_text(f"part {part}")
    assert blocking.is_running
    (lab.root / "main-job-end").touch()
    blocking.wait()

    (lab.root / "main-job-2").touch()
    expect(asking.output.locator(".nbt-woken")).to_contain_text("There are 430 primes.")
    (output,) = asking.wait_until_plain().saved()
    assert re.search("3 / 3.*part 2.*430 primes", output["data"]["text/plain"], re.S)
    expect(blocking.output).to_have_text("blocked")

"""A limit is a limit on every provider. The server's own count of tokens is the judge."""

import asyncio
import itertools

import pytest
import strands
from conversing import PATIENCE, outputs, until
from providers import PROVIDERS, Error, Reply, Stall, Usage, call
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.session import FileSessionManager

from nbtools import AsyncAgent, AsyncToolManager, tool, tool_async
from nbtools.invocation.budget import Budget, Request, Reservation
from nbtools.invocation.gate import LimitReached
from nbtools.invocation.limits import for_request
from nbtools.models.names import resolve_model
from nbtools.models.usage import Tokens
from nbtools.render.html.renderer import Renderer

pytestmark = pytest.mark.usefixtures("quick_retries")
READ = tool(name="read")(lambda: "page " * 200)
AGAIN = tool_async(name="again")(lambda: "more to do")
#: With these, a call of `Usage(1000, 100)` costs $0.002.
PRICE = (1, 10)


def on(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


def page(turn):
    return Renderer(live=True).view(turn._record).to_html()


def assert_stopped_at(limit, provider):
    """No request went out once the limit was reached, and the limit was reached."""
    assert provider.tokens - provider.requests[-1].usage.total < limit <= provider.tokens


def chain(request):
    """A model that starts another task whenever one ends."""
    return "Started." if request.messages[-1].results else call("again")


def test_a_turn_that_loops_pauses_at_the_limit_and_continue_allows_as_much_again(provider, make_agent, asked):
    provider.respond = lambda request: call("read")
    agent = make_agent(provider.model, [READ], max_tokens=3000)
    turn = agent.submit("Read it all")
    until(lambda: asked)
    assert_stopped_at(3000, provider)
    assert f"budget: {provider.tokens:,} of 3,000 tokens spent" in page(turn)
    assert "The budget of 3,000 tokens is spent." in page(turn)
    first = provider.tokens
    asked[0].actions["Continue"]()
    until(lambda: len(asked) == 2)
    assert_stopped_at(first + 3000, provider)
    agent.cancel()
    agent.wait(PATIENCE)
    assert (turn.status, asked[1].is_open, agent.usage.tokens) == ("cancelled", False, provider.tokens)


def test_with_nobody_to_continue_it_fails_keeps_its_work_and_a_prompt_gets_one_call(provider, make_agent):
    provider.respond, provider.fixed_usage = lambda request: call("read"), Usage(1000, 100)
    agent = make_agent(provider.model, [READ], max_cost=0.005, price=PRICE)
    with pytest.raises(LimitReached, match=r"The budget of \$0.005 is spent"):
        agent.send("Read it all")
    assert (len(provider.requests), agent.usage.cost) == (3, pytest.approx(0.006))
    with pytest.raises(LimitReached):
        agent.send("Go on")
    assert sum(len(message.results) for message in provider.requests[-1].messages) == 3
    provider.script += [503, "Four pages."]
    assert agent.send("What have you got?").text == "Four pages."
    with pytest.raises(LimitReached, match=r"budget of \$0.005"):
        agent.ask("And by hand?")
    assert provider.tokens == 5 * 1100


@pytest.mark.parametrize(
    ("provider", "concurrency"),
    [*((name, 40) for name in PROVIDERS), pytest.param("openai", 1000, marks=pytest.mark.full)],
    indirect=["provider"],
)
def test_many_calls_at_once_end_within_a_tenth_of_the_limit(provider, make_agent, concurrency):
    lengths = itertools.cycle([40, 3000, 400, 1200])
    provider.respond, limit = lambda request: "x" * next(lengths), 150 * concurrency
    agent = make_agent(provider.model, max_tokens=limit)

    @tool_async(AsyncToolManager(max_workers=concurrency))
    async def label(number: int):
        return await agent.ask_async(f"Label {number}")

    with pytest.raises(Exception, match=f"budget of {limit:,} tokens"):
        label.map(range(3 * concurrency), concurrency=concurrency).result(PATIENCE)
    assert limit <= provider.tokens <= limit + max(limit / 10, 753)


@pytest.mark.parametrize("one_in", [5, 20, 100])
def test_rare_long_replies_that_end_late_do_not_pass_the_limit(one_in):
    """Time is counted in passes of the loop, and a reply takes as long as it is."""
    budget, request, numbers = Budget(max_tokens=200_000), Request(20, 32_000, None), itertools.count(1)

    async def work():
        while await (reservation := Reservation([budget], request)).take(first_in_line=False):
            length = 20 if next(numbers) % one_in else 8000
            for _ in range(length // 20):
                await asyncio.sleep(0)
            reservation.settle(request.usage(Tokens(20, length)))

    async def main():
        await asyncio.gather(*(work() for _ in range(1000)))

    asyncio.run(main())
    assert 200_000 <= budget.spent.tokens <= 220_000


@on("openai", "anthropic")
def test_a_gateway_that_reports_zero_tokens_is_not_free(provider, make_agent):
    provider.respond, provider.fixed_usage = lambda request: "word " * 400, Usage(0, 0)
    agent = make_agent(provider.model, max_tokens=900)
    agent.ask("One"), agent.ask("Two")
    with pytest.raises(LimitReached):
        agent.ask("Three")


@on("openai")
def test_a_batchs_card_shows_what_is_spent_of_the_limit(provider, make_agent):
    provider.respond, provider.fixed_usage = lambda request: "Yes.", Usage(100, 10)
    agent = make_agent(provider.model, max_tokens=5000)
    batch = tool_async(name="label")(lambda text: agent.ask(text)).map(["a", "b"], concurrency=1)
    batch.result(PATIENCE)
    card = Renderer(live=True).view(batch._run.call).to_html()
    assert ("budget: 220 of 5,000 tokens spent" in card, "list price" in card) == (True, True)


@on("openai")
def test_far_from_the_limit_calls_still_run_together(provider, make_agent):
    stalls = []
    provider.script += ["First."]
    provider.respond = lambda request: stalls.append(stall := Stall()) or stall
    agent = make_agent(provider.model, max_cost=100.0)

    async def main():
        asks = asyncio.gather(*(agent.ask_async("?") for _ in range(21)))
        await asyncio.to_thread(until, lambda: len(stalls) == 20)
        [stall.resume.set() for stall in stalls]
        return await asks

    assert len(asyncio.run(main())) == 21


@on("openai", "anthropic")
def test_calls_that_waited_out_a_rate_limit_are_checked_again(provider, make_agent):
    provider.script += ["Yes.", Error("rate_limit", wait=0.05)]
    provider.respond, provider.fixed_usage = lambda request: "Yes.", Usage(100, 10)
    agent = make_agent(provider.model, max_tokens=1000)

    async def main():
        return await asyncio.gather(*(agent.ask_async("?") for _ in range(60)), return_exceptions=True)

    assert {type(answer) for answer in asyncio.run(main())} == {str, LimitReached}
    assert provider.tokens == 1100


def test_replies_that_break_off_count_too(provider, make_agent):
    provider.respond = lambda request: Reply(["word " * 800], "dropped")
    with pytest.raises(LimitReached):
        make_agent(provider.model, max_tokens=1500).send("Write")
    assert_stopped_at(1500, provider)


@pytest.mark.parametrize(
    ("provider", "kind"),
    [
        *((name, "foreground") for name in PROVIDERS),
        *(("anthropic", kind) for kind in ("background", "as_tool", "background as_tool")),
    ],
    indirect=["provider"],
)
def test_a_sub_agent_pauses_at_its_callers_limit_and_goes_on_from_there(provider, make_agent, asked, kind):
    helper = strands.Agent(resolve_model(provider.model), tools=[READ], name="helper", callback_handler=None)
    helper, parameter = (helper.as_tool(), "input") if "as_tool" in kind else (helper, "prompt")
    helper = helper if kind == "as_tool" else (tool_async if "background" in kind else tool)(helper)
    provider.script += [call("helper", **{parameter: "Read it all"})]
    provider.respond = lambda request: call("read") if "read" in request.tools else "Noted."
    agent = make_agent(provider.model, [helper], max_tokens=4000)
    agent.submit("Delegate")
    until(lambda: asked)
    assert_stopped_at(4000, provider)
    provider.respond = lambda request: "Noted." if "helper" in request.tools else "All is read."
    asked[0].approve()
    agent.wait(PATIENCE)
    assert "All is read." in str(agent.agent.messages)
    assert (len(asked), agent.usage.tokens) == (1, provider.tokens)


@on("openai", "anthropic")
@pytest.mark.parametrize("whose", ["ours", "Strands'"])
def test_a_summary_is_a_call_like_any_other(provider, make_agent, asked, whose):
    provider.respond, provider.fixed_usage = lambda request: "Noted.", Usage(1000, 100)
    options = {} if whose == "ours" else {"conversation_manager": SummarizingConversationManager(0.5, 2)}
    agent = make_agent(provider.model, [READ], max_tokens=5500, **options)
    for _ in range(4):
        agent.send("words " * 2000)
    provider.script += [call("read"), Error("too_long")]
    turn = agent.submit("Read")
    until(lambda: asked)
    assert provider.tokens == 5500
    provider.fixed_usage = Usage(10, 1)
    asked[0].approve()
    agent.wait(PATIENCE)
    assert (turn.text, agent.usage.tokens) == ("Noted.", provider.tokens)
    assert len(provider.requests) >= 7


@on("openai")
def test_a_summary_that_blocks_the_loop_pauses_the_turn_too(provider, make_agent, asked):
    provider.respond, provider.fixed_usage = lambda request: "Noted.", Usage(1000, 100)
    manager = SummarizingConversationManager(0.5, 2)
    agent = make_agent(provider.model, [READ], max_tokens=9000, conversation_manager=manager)
    for prompt in ("one", "two", "three", "four"):
        agent.send(prompt)

    def spent_meanwhile(request):
        agent._engine.budget.spend(agent.usage + agent.usage)
        return Error("too_long")

    provider.script += [call("read"), spent_meanwhile]
    turn = agent.submit("Read")
    until(lambda: asked)
    assert provider.tokens == 5500
    asked[0].approve()
    agent.wait(PATIENCE)
    assert turn.text == "Noted."


def test_an_unknown_price_is_refused_before_any_call_unless_the_model_is_free(provider, make_agent):
    name = f"{provider.model.partition(':')[0]}:{'openai/' * (provider.name == 'litellm')}house-model"
    provider.respond, provider.fixed_usage = lambda request: "Hello.", Usage(1000, 100)
    if provider.name in ("ollama", "llamacpp"):
        assert make_agent(provider.model, max_cost=0.01).send("Hi").usage.cost is None
        return
    with pytest.raises(ValueError, match=r"price=.*max_tokens="):
        AsyncAgent(model=name, max_cost=0.01)
    assert provider.requests == []
    assert make_agent(name, max_cost=0.01, price=PRICE).send("Hi").usage.cost == pytest.approx(0.002)


@on("openai")
def test_a_model_that_comes_later_is_refused_too_and_has_not_the_first_ones_price(provider, make_agent):
    agent = make_agent("openai:house-model", max_cost=1, price=PRICE)
    agent.agent.model = resolve_model("openai:other-model")
    for use in (agent.send, agent.ask):
        with pytest.raises(ValueError, match="price of openai:other-model is unknown"):
            use("Hi")
    assert provider.requests == []


@on("openai")
def test_the_view_says_where_a_price_is_an_assumption(provider, make_agent):
    provider.respond = lambda request: "Hello."
    assert "at OpenAI&#39;s list price" in page(make_agent(provider.model).send("Hi"))
    assert "list price" not in page(make_agent(provider.model, price=PRICE).send("Hi"))


@pytest.mark.parametrize("price", [3, (1,), (1, -1), ("1", "2"), (1, float("nan"))])
def test_a_price_is_two_numbers(price):
    with pytest.raises(ValueError, match=r"price is \(input, output\)"):
        AsyncAgent(model="demo", price=price)


@on("openai")
@pytest.mark.parametrize("kind", ["session", "session_manager"])
def test_what_was_spent_and_what_was_renewed_outlast_a_restart(provider, make_agent, asked, tmp_path, kind):
    def start():
        kept = tmp_path / "day" if kind == "session" else FileSessionManager("day", str(tmp_path))
        return make_agent(provider.model, [READ], max_tokens=3000, **{kind: kept})

    provider.respond, provider.fixed_usage = lambda request: "Yes.", Usage(1000, 100)
    with start() as agent:
        agent.send("One")
        agent.ask("Two")
    with start() as agent:
        agent.ask("Three")
        with pytest.raises(LimitReached):
            agent.ask("Four")
        provider.script += [call("read")]
        agent.submit("Four")
        until(lambda: asked)
        asked[0].approve()
        agent.wait(PATIENCE)
    with start() as agent:
        assert [agent.ask("Six"), agent.ask("Seven")] == ["Yes."] * 2
        with pytest.raises(LimitReached):
            agent.ask("Eight")


def test_reports_say_what_is_left_and_the_last_turn_of_a_chain_sums_up(provider, make_agent):
    provider.respond, provider.cache.minimum = chain, 1
    agent = make_agent(provider.model, [AGAIN], max_chain=3, max_tokens=1_000_000)
    agent.send("Work all night")
    agent.wait(PATIENCE)
    for place, left in (
        (2, "2 more automatic turns"),
        (4, "1 more automatic turn"),
        (6, "0 more automatic turns"),
    ):
        remaining = 1_000_000 - sum(request.usage.total for request in provider.requests[:place])
        report = provider.requests[place].latest
        assert f"Left: {left}, and {remaining:,} tokens of the budget" in report
        assert ("Sum up" in report) == (place == 6)
    for earlier, later in itertools.pairwise(provider.requests):
        assert [block.text for block in later.prefix[: len(earlier.prefix)]] == [
            one.text for one in earlier.prefix
        ]


@on("anthropic")
def test_the_last_turn_that_the_budget_allows_sums_up(provider, make_agent):
    provider.respond = lambda request: "In sum: much." if "Sum up" in request.latest else chain(request)
    agent = make_agent(provider.model, [AGAIN], max_chain=100, max_tokens=12_000)
    agent.send("Work all night")
    agent.wait(PATIENCE)
    assert agent.turns[-1].text == "In sum: much."
    assert 7_000 < provider.tokens < 12_000


@on("openai")
def test_a_requests_own_limit_holds_its_follow_ups_and_no_other_request(provider, make_agent):
    provider.respond, provider.fixed_usage = chain, Usage(1000, 100)
    agent = make_agent(provider.model, [AGAIN], max_chain=1, price=PRICE)
    agent._engine.submit("Work", limits=for_request(max_cost=0.011, max_chain=50))
    agent.wait(PATIENCE)
    last = agent.turns[-1]
    assert (len(provider.requests), len(agent.turns)) == (6, 3)
    assert "The request's budget of $0.011 is spent" in last._record.hold
    provider.script += ["Yes."]
    assert agent.ask("Is this still answered?") == "Yes."
    last._record.actions["Continue"]()
    until(lambda: len(agent.turns) == 6)
    agent.wait(PATIENCE)
    assert (len(provider.requests), outputs(agent.agent.messages)) == (13, ["more to do"] * 5)

"""Anthropic's Messages API."""

from . import rules
from .request import CACHE_MARK, Call, Document, Image, Reasoning, Result, Text, only, sign, text_of
from .wire import KEY, Wire, listed, pieces, retry_after, typed_sse, with_id


class AnthropicWire(Wire):
    model = "anthropic:claude-sonnet-5-5"
    path = r"/v1/messages"
    ping = typed_sse("ping")

    def environment(self, url):
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}

    def caches_only_marks(self, body):
        return True

    def parse(self, request, body):
        request.model, request.compaction = body["model"], "compaction" in body
        for tool in body.get("tools", []):
            request.add_tool(tool["name"], tool["description"], tool["input_schema"], "cache_control" in tool)
        request.add("system", _blocks(body.get("system")))
        for message in body["messages"]:
            request.add(message["role"], _blocks(message["content"]))

    def breaches(self, request, body):
        messages = request.messages  # The API joins neighbours of one role.
        if not messages:
            yield "messages: at least one message is required"
        if messages[0].role != "user" and listed(body["messages"][0]["content"])[0]["type"] != "compaction":
            yield 'messages: first message must use the "user" role'
        if messages[-1].role != "user" and not request.compaction:
            yield "This model does not support assistant message prefill. The conversation must end with a user message."
        if not all(message.blocks for message in request.sent):
            yield "messages: all messages must have non-empty content"
        if rules.has_blank_text(request):
            yield "messages: text content blocks must contain non-whitespace text"
        if any(one.error and not one.text for one in only(Result, request.blocks)):
            yield "tool_result: content cannot be empty if `is_error` is true"
        if rules.mismatches(r"[a-zA-Z0-9_-]+", rules.call_ids(messages)):
            yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        if rules.has_repeats(rules.call_ids(messages)):
            yield "messages: `tool_use` ids must be unique"
        if not all(isinstance(call.arguments, dict) for call in only(Call, request.blocks)):
            yield "tool_use.input: Input should be a valid dictionary"
        for id in rules.unanswered_calls(messages):
            yield f"`tool_use` ids were found without `tool_result` blocks immediately after: {id}"
        for id in rules.stray_results(messages):
            yield f"unexpected `tool_use_id` found in `tool_result` blocks: {id}"
        if rules.has_forged_reasoning("claude", request):
            yield "Invalid `signature` in `thinking` block"
        if rules.lost_its_reasoning(request, self.reasoned):
            yield "Expected `thinking` or `redacted_thinking`, but found `tool_use`"
        if len(request.cache_marks) > 4:
            yield f"A maximum of 4 blocks with cache_control may be provided. Found {len(request.cache_marks)}."
        if rules.mismatches(r"[a-zA-Z0-9_-]{1,128}", request.tools):
            yield "tools.custom.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'"
        for name, fault in rules.schema_faults(request):
            yield f"tools.{name}.input_schema: JSON schema is invalid: {fault}"
        for name, tool in request.tools.items():
            if rules.mismatches(r"[a-zA-Z0-9_.-]{1,64}", tool["schema"].get("properties", ())):
                yield f"tools.{name}.input_schema: Property keys should match pattern '^[a-zA-Z0-9_.-]{{1,64}}$'"
        if rules.has_false_image(request):
            yield "image.source.base64: Image does not match the provided media type"
        if any(len(image.data) * 4 / 3 > 5 * 2**20 for image in rules.images(request)):
            yield "image.source.base64: image exceeds 5 MB maximum"

    def content(self, request, reply):
        usage = {
            "input_tokens": request.usage.uncached,
            "cache_read_input_tokens": request.usage.cache_read,
            "cache_creation_input_tokens": request.usage.cache_write,
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.model}
        yield typed_sse("message_start", message=message | {"content": [], "usage": usage})
        for index, part in enumerate(reply.parts):
            block, deltas = _streamed(part, request.compaction)
            if index:
                yield typed_sse("content_block_stop", index=index - 1)
            yield typed_sse("content_block_start", index=index, content_block=block)
            yield from (typed_sse("content_block_delta", index=index, delta=delta) for delta in deltas)

    def finish(self, request, reply):
        if reply.parts:
            yield typed_sse("content_block_stop", index=len(reply.parts) - 1)
        usual = "compaction" if request.compaction else "tool_use" if only(Call, reply.parts) else "end_turn"
        reason = {
            "stop": usual,
            "length": "max_tokens",
            "window": "model_context_window_exceeded",
            "refusal": "refusal",
        }[reply.end]
        delta = {"stop_reason": reason, "stop_sequence": None}
        yield typed_sse("message_delta", delta=delta, usage={"output_tokens": request.usage.output})
        yield typed_sse("message_stop")

    def overloaded(self):
        return typed_sse("error", error={"type": "overloaded_error", "message": "Overloaded"})

    def error(self, request, error, window):
        invalid = "invalid_request_error"
        status, kind, message = {
            "invalid": (400, invalid, error.message),
            "authentication": (401, "authentication_error", "invalid x-api-key"),
            "no_such_model": (404, "not_found_error", f"model: {request.model}"),
            "rate_limit": (
                429,
                "rate_limit_error",
                "This request would exceed your organization's rate limit.",
            ),
            "server": (500, "api_error", "Internal server error"),
            "unavailable": (529, "overloaded_error", "Overloaded"),
            "too_long": (400, invalid, f"prompt is too long: {request.tokens} tokens > {window} maximum"),
            "too_large": (413, "request_too_large", "Request exceeds the maximum allowed number of bytes."),
            "no_images": (400, invalid, "Could not process image"),
            "quota": (400, invalid, "Your credit balance is too low to access the Anthropic API."),
        }[error.kind]
        return status, retry_after(error), {"type": "error", "error": {"type": kind, "message": message}}


def _blocks(content):
    blocks = []
    for one in listed(content):
        blocks += [_block(one), *[CACHE_MARK] * ("cache_control" in one)]
    return blocks


def _block(block):
    match block:
        case {"type": "text", "text": text} | {"type": "compaction", "content": text}:
            return Text(text)
        case {"type": "thinking"}:
            return Reasoning(block["thinking"], block["signature"])
        case {"type": "image", "source": source}:
            return Image.decode(source["media_type"], source["data"])
        case {"type": "document", "source": {"type": "base64"} as source}:
            return Document.of(Image.decode(source["media_type"], source["data"]))
        case {"type": "tool_use"}:
            return Call(block["name"], block["input"], block["id"])
        case {"type": "tool_result"}:
            return Result.of(block["tool_use_id"], _blocks(block["content"]), block.get("is_error", False))
    raise ValueError(f"unknown block {block}")


def _streamed(part, compaction):
    match part:
        case Call():
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(part.text)]
            return {"type": "tool_use", "name": part.name, "input": {}, **with_id("id", part)}, deltas
        case Reasoning():
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(part.text)]
            signature = {"type": "signature_delta", "signature": sign("claude", part.text)}
            return {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]
    if compaction:
        return {"type": "compaction", "content": text_of([part]), "signature": sign("claude", part.text)}, []
    return {"type": "text", "text": ""}, [
        {"type": "text_delta", "text": piece} for piece in pieces(part.text)
    ]

"""Chat Completions, as OpenAI and llama.cpp serve it. LiteLLM's client is pointed at OpenAI's."""

import functools
import json
from importlib import resources

from . import rules
from .request import Call, Document, Image, Reasoning, Result, Text, only
from .wire import KEY, Wire, listed, pieces, retry_after, sse, with_id

REFUSAL_TEXT = "I can't help with that."
_NO_PROJECTOR = (
    "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"
)


class OpenAIWire(Wire):
    """What OpenAI's two APIs have in common."""

    def environment(self, url):
        return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}

    def tool_and_image_breaches(self, request):
        if rules.mismatches(r"[a-zA-Z0-9_-]{1,64}", request.tools):
            yield "Invalid 'tools.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
        for name, fault in rules.schema_faults(request, arrays_need_items=True):
            yield f"Invalid schema for function '{name}': {fault}."
        if rules.has_false_image(request):
            yield "You uploaded an unsupported image."

    def error(self, request, error, window):
        invalid, limit = "invalid_request_error", f"for {request.model} on tokens per min (TPM): Limit 30000"
        again = "" if error.wait is None else f" Please try again in {error.wait:g}s."
        missing = f"The model `{request.model}` does not exist or you do not have access to it."
        too_long = f"This model's maximum context length is {window} tokens. However, your messages resulted in {request.tokens} tokens."
        too_large = f"Request too large {limit}, Requested 45000. The input or output tokens must be reduced in order to run successfully."
        quota = "You exceeded your current quota, please check your plan and billing details."
        status, kind, code, message = {
            "invalid": (400, invalid, None, error.message),
            "authentication": (401, invalid, "invalid_api_key", "Incorrect API key provided: dumm***6789."),
            "no_such_model": (404, invalid, "model_not_found", missing),
            "rate_limit": (429, "tokens", "rate_limit_exceeded", f"Rate limit reached {limit}.{again}"),
            "server": (500, "server_error", None, "The server had an error while processing your request."),
            "unavailable": (503, "server_error", None, "The engine is currently overloaded."),
            "too_long": (400, invalid, "context_length_exceeded", too_long),
            "too_large": (429, "tokens", "rate_limit_exceeded", too_large),
            "no_images": (
                400,
                invalid,
                None,
                "Invalid content type. image_url is only supported by certain models.",
            ),
            "quota": (429, "insufficient_quota", "insufficient_quota", quota),
        }[error.kind]
        body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
        return status, retry_after(error), body


class ChatWire(OpenAIWire):
    model = "openai:gpt-5.5"
    path = r"(/v1|/openai/v1|/openai/deployments/[^/]+|)/chat/completions"
    lacks = r".*/responses"

    def parse(self, request, body):
        request.model = body["model"]
        for tool in (one["function"] for one in body.get("tools", [])):
            request.add_tool(tool["name"], tool["description"], tool["parameters"])
        for message in body["messages"]:
            blocks = [_block(part) for part in listed(message.get("content"))]
            if message["role"] == "tool":
                blocks = [Result.of(message["tool_call_id"], blocks)]
            for use in message.get("tool_calls", []):
                blocks.append(
                    Call(use["function"]["name"], json.loads(use["function"]["arguments"]), use["id"])
                )
            request.add(message["role"].replace("developer", "system"), blocks)

    def breaches(self, request, body):
        if not request.sent or not all(message.blocks for message in request.sent):
            yield "Invalid value for 'content': expected a string, got null."
        for id in rules.unanswered_calls(request.messages):
            yield f"An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: {id}"
        for _ in rules.stray_results(request.messages):
            yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
        if any(rules.has_repeats(rules.call_ids([message])) for message in request.sent):
            yield "Invalid parameter: Duplicate value for 'tool_call_id'."
        if rules.mismatches(r".{1,40}", rules.call_ids(request.sent)):
            yield "Invalid 'tool_calls.id': expected a string with a length from 1 to 40."
        if any(message.images and message.role != "user" for message in request.sent):
            yield "Image URLs are only allowed for messages with role 'user'."
        if len(request.tools) > 128:
            yield "Invalid 'tools': array too long. Expected an array with maximum length 128."
        limit = tool_limits().get(request.model.rpartition("/")[2])  # A gateway passes the rule on.
        if request.tools and limit and (limit, body.get("reasoning_effort")) != ("reasoningOff", "none"):
            yield f"Function tools with reasoning_effort are not supported for {request.model} in /v1/chat/completions. Please use /v1/responses instead."
        yield from self.tool_and_image_breaches(request)

    def content(self, request, reply):
        yield _chunk(request, {"role": "assistant", "content": None})
        index = 0
        for part in reply.parts:
            if isinstance(part, Call):
                start = {"type": "function", "function": {"name": part.name, "arguments": ""}}
                rest = [{"function": {"arguments": piece}} for piece in pieces(part.text)]
                for piece in [start | with_id("id", part), *rest]:
                    yield _chunk(request, {"tool_calls": [{"index": index, **piece}]})
                index += 1
            else:  # OpenAI itself sends no reasoning here, but compatible servers do.
                key = "reasoning_content" if isinstance(part, Reasoning) else "content"
                yield from (_chunk(request, {key: piece}) for piece in pieces(part.text))

    def refusal(self, request):
        return _chunk(request, {"refusal": REFUSAL_TEXT})

    def finish(self, request, reply):
        if reply.end == "refusal":
            yield self.refusal(request)
        usual = "tool_calls" if only(Call, reply.parts) else "stop"
        yield _chunk(request, {}, "length" if reply.end == "length" else usual)
        usage = {
            "prompt_tokens": request.usage.input,
            "completion_tokens": request.usage.output,
            "total_tokens": request.usage.total,
            "prompt_tokens_details": {"cached_tokens": request.usage.cache_read},
        }
        yield _chunk(request, {}, choices=[], usage=usage)
        yield b"data: [DONE]\n\n"

    def overloaded(self):
        message = "The server had an error while processing your request."
        return sse({"error": {"message": message, "type": "server_error", "param": None, "code": None}})


class LiteLLMWire(ChatWire):
    model = "litellm:openai/gpt-5.5"


class LlamaCppWire(ChatWire):
    """A server with one text model, whose chat template is lenient. It has no way to flag a refusal."""

    model = "llamacpp:default"
    window = 32_768

    def environment(self, url):
        return {"LLAMACPP_BASE_URL": f"{url}/v1"}

    def describe(self, path, window):
        facts = {
            "default_generation_settings": {"n_ctx": window},
            "modalities": {"vision": False, "audio": False},
        }
        return facts if path == "/props" else None

    def breaches(self, request, body):
        if not all(message.blocks for message in request.sent):
            yield "Expected 'content' or 'tool_calls'"
        if [message.role for message in request.sent[-2:]] == ["assistant"] * 2:
            yield "Cannot have 2 or more assistant messages at the end of the list."
        for _, fault in rules.schema_faults(request):
            yield f"JSON schema conversion failed: {fault}"
        if rules.images(request):
            yield _NO_PROJECTOR

    def refusal(self, request):
        return _chunk(request, {"content": REFUSAL_TEXT})

    def overloaded(self):
        return sse({"error": {"code": 500, "message": "Compute error.", "type": "server_error"}})

    def error(self, request, error, window):
        too_long = f"request ({request.tokens} tokens) exceeds the available context size ({window} tokens), try increasing it"
        status, kind, message = {
            "invalid": (400, "invalid_request_error", error.message),
            "authentication": (401, "authentication_error", "Invalid API Key"),
            "no_such_model": (400, "invalid_request_error", f"model '{request.model}' not found"),
            "server": (500, "server_error", "Compute error."),
            "unavailable": (503, "unavailable_error", "Loading model"),
            "too_long": (400, "exceed_context_size_error", too_long),
            "no_images": (500, "server_error", _NO_PROJECTOR),
            # Only a proxy in front of it sends these.
            "rate_limit": (429, "rate_limit_error", "Too Many Requests"),
            "too_large": (413, "invalid_request_error", "Payload Too Large"),
            "quota": (402, "billing_error", "Payment Required"),
        }[error.kind]
        return status, retry_after(error), {"error": {"code": status, "message": message, "type": kind}}


def _block(part):
    if part["type"] == "file":
        return Document.of(Image.from_url(part["file"]["file_data"]))
    return Image.from_url(part["image_url"]["url"]) if part["type"] == "image_url" else Text(part["text"])


def _chunk(request, delta, reason=None, **more):
    choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": request.model}
    return sse(head | {"choices": choices} | more)


@functools.cache
def tool_limits():
    models = json.loads((resources.files("strands.models") / "model_info.json").read_text())["models"]
    return {name: info.get("capabilities", {}).get("chatCompletionsTools") for name, info in models.items()}

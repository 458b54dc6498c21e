"""Amazon Bedrock's ConverseStream, in AWS's binary event stream."""

import json
import struct
from urllib.parse import unquote
from zlib import crc32

from . import rules
from .request import CACHE_MARK, Call, Document, Image, Reasoning, Result, Text, only, sign
from .wire import KEY, Wire, pieces, retry_after, with_id


class BedrockWire(Wire):
    model = "bedrock:global.anthropic.claude-sonnet-5-5"
    path = r"/model/[^/]+/converse-stream"
    content_type = "application/vnd.amazon.eventstream"

    def environment(self, url):
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": KEY}
        return {
            "AWS_ENDPOINT_URL": url,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            **keys,
        }

    def caches_only_marks(self, body):
        return True

    def parse(self, request, body):
        request.model = unquote(request.path.split("/")[2])
        for tool in body.get("toolConfig", {}).get("tools", []):
            if spec := tool.get("toolSpec"):
                request.add_tool(spec["name"], spec["description"], spec["inputSchema"]["json"])
            else:
                request.cache_marks.append(1)
        request.add("system", [_block(block) for block in body.get("system", [])])
        for message in body["messages"]:
            request.add(message["role"], [_block(block) for block in message["content"]])

    def breaches(self, request, body):
        messages = request.sent
        if not messages or messages[0].role != "user":
            yield "A conversation must start with a user message."
        if messages[-1].role != "user":
            yield "The conversation must end with a user message."
        if any(before.role == after.role for before, after in rules.neighbours(messages)):
            yield "A conversation must alternate between user and assistant roles."
        if not all(message.blocks for message in messages):
            yield "The content field in a Message object is empty. Add a ContentBlock object."
        if rules.has_blank_text(request):
            yield "The text field in a ContentBlock object is blank. Add text to the text field, and try again."
        if any(one.error and not one.text for one in only(Result, request.blocks)):
            yield "The content field of a toolResult cannot be empty when status value is error."
        if rules.mismatches(r"[a-zA-Z0-9_.:-]{1,64}", rules.call_ids(messages)):
            yield "Value at 'toolUse.toolUseId' failed to satisfy constraint: [a-zA-Z0-9_.:-]+"
        if rules.has_repeats(rules.call_ids(messages)):
            yield "The toolUse blocks contain duplicate Ids."
        for id in rules.unanswered_calls(messages):
            yield f"Expected toolResult blocks for the following Ids: {id}"
        for _ in rules.stray_results(messages):
            yield "The number of toolResult blocks exceeds the number of toolUse blocks of previous turn."
        if rules.call_ids(messages) and not request.tools:
            yield "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        if "claude" in request.model and rules.has_forged_reasoning("claude", request):
            yield "The model returned the following errors: Invalid `signature` in `thinking` block"
        if "claude" in request.model and rules.lost_its_reasoning(request, self.reasoned):
            yield "The model returned the following errors: Expected `thinking`, but found `tool_use`"
        if len(request.cache_marks) > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        if "nova" in request.model and 1 in request.cache_marks:
            yield "Malformed input request: #/toolConfig/tools: extraneous key [cachePoint] is not permitted."
        if rules.mismatches(r"[a-zA-Z0-9_-]{1,64}", request.tools):
            yield "Value at 'toolSpec.name' failed to satisfy constraint: [a-zA-Z0-9_-]+"
        for name, fault in rules.schema_faults(request):
            yield f"The json schema definition of {name} is invalid: {fault}"
        if rules.has_false_image(request):
            yield "The model returned the following errors: Could not process image"
        if any(len(image.data) > 3.75 * 2**20 for image in rules.images(request)):
            yield "The model returned the following errors: image exceeds 5 MB maximum"

    def content(self, request, reply):
        yield _event("messageStart", role="assistant")
        for index, part in enumerate(reply.parts):
            if index:
                yield _event("contentBlockStop", contentBlockIndex=index - 1)
            deltas = [{"text": piece} for piece in pieces(part.text)]
            if isinstance(part, Call):
                start = {"toolUse": {"name": part.name, **with_id("toolUseId", part)}}
                yield _event("contentBlockStart", contentBlockIndex=index, start=start)
                deltas = [{"toolUse": {"input": piece}} for piece in pieces(part.text)]
            elif isinstance(part, Reasoning):
                deltas = [
                    {"reasoningContent": one} for one in [*deltas, {"signature": sign("claude", part.text)}]
                ]
            yield from (_event("contentBlockDelta", contentBlockIndex=index, delta=one) for one in deltas)

    def finish(self, request, reply):
        if reply.parts:
            yield _event("contentBlockStop", contentBlockIndex=len(reply.parts) - 1)
        usual = "tool_use" if only(Call, reply.parts) else "end_turn"
        reason = {
            "stop": usual,
            "length": "max_tokens",
            "window": "model_context_window_exceeded",
            "refusal": "content_filtered",
        }[reply.end]
        yield _event("messageStop", stopReason=reason)
        usage = {
            "inputTokens": request.usage.uncached,
            "outputTokens": request.usage.output,
            "totalTokens": request.usage.total,
            "cacheReadInputTokens": request.usage.cache_read,
            "cacheWriteInputTokens": request.usage.cache_write,
        }
        yield _event("metadata", usage=usage, metrics={"latencyMs": 1})

    def overloaded(self):
        headers = {":message-type": "exception", ":exception-type": "serviceUnavailableException"}
        return _frame(headers, {"message": "Bedrock is unable to process your request."})

    def error(self, request, error, window):
        again = "please wait before trying again."
        status, kind, message = {
            "invalid": (400, "Validation", error.message),
            "authentication": (
                403,
                "UnrecognizedClient",
                "The security token included in the request is invalid.",
            ),
            "no_such_model": (400, "Validation", "The provided model identifier is invalid."),
            "rate_limit": (429, "Throttling", f"Too many tokens, {again}"),
            "server": (
                500,
                "InternalServer",
                "The system encountered an unexpected error during processing.",
            ),
            "unavailable": (503, "ServiceUnavailable", "Bedrock is unable to process your request."),
            "too_long": (400, "Validation", "Input is too long for requested model."),
            "too_large": (
                400,
                "Validation",
                "The model returned the following errors: too many total text bytes",
            ),
            "no_images": (
                400,
                "Validation",
                "This model doesn't support the image content block that you provided.",
            ),
            "quota": (429, "Throttling", f"Too many tokens per day, {again}"),
        }[error.kind]
        return status, {"x-amzn-ErrorType": f"{kind}Exception", **retry_after(error)}, {"message": message}


def _block(block):
    match block:
        case {"text": text}:
            return Text(text)
        case {"json": value}:
            return Text(json.dumps(value))
        case {"cachePoint": _}:
            return CACHE_MARK
        case {"document": {"format": kind, "name": str(), "source": source}}:
            return Document.of(Image.decode(f"application/{kind}", source["bytes"]))
        case {"image": image}:
            return Image.decode(f"image/{image['format']}", image["source"]["bytes"])
        case {"reasoningContent": {"reasoningText": reasoning}}:
            return Reasoning(reasoning["text"], reasoning.get("signature", ""))
        case {"toolUse": use}:
            return Call(use["name"], use["input"], use["toolUseId"])
        case {"toolResult": result}:
            blocks = [_block(one) for one in result["content"]]
            return Result.of(result["toolUseId"], blocks, result.get("status") == "error")
    raise ValueError(f"unknown block {block}")


def _event(kind, **payload):
    return _frame({":message-type": "event", ":event-type": kind}, payload)


def _frame(headers, payload):
    string = 7  # the type of a header's value
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), string, len(value)) + value.encode()
        for name, value in {**headers, ":content-type": "application/json"}.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", crc32(prelude)) + head + body
    return message + struct.pack(">I", crc32(message))

"""OpenAI's Responses API, with nothing stored."""

import json
import uuid

from . import rules
from .chat_wire import REFUSAL_TEXT, OpenAIWire
from .request import CACHE_MARK, Call, Document, Image, Reasoning, Result, Text, only, sign
from .wire import listed, pieces, typed_sse, with_id


class ResponsesWire(OpenAIWire):
    model = "openai-responses:gpt-6.1-terra"
    path = r"(/openai)?(/v1)?/responses"

    def caches_only_marks(self, body):
        return body.get("prompt_cache_options", {}).get("mode") == "explicit"

    def parse(self, request, body):
        request.model = body["model"]
        for tool in body.get("tools", []):
            request.add_tool(tool["name"], tool["description"], tool["parameters"])
        request.add("system", _blocks(body.get("instructions")))
        for item in body["input"]:
            match item.get("type", "message"):
                case "message":
                    request.add(item["role"].replace("developer", "system"), _blocks(item["content"]))
                case "function_call":
                    request.add(
                        "assistant", [Call(item["name"], json.loads(item["arguments"]), item["call_id"])]
                    )
                case "function_call_output":
                    blocks = _blocks(item["output"])
                    marks = [block for block in blocks if block is CACHE_MARK]
                    request.add("tool", [Result.of(item["call_id"], blocks), *marks])
                case "reasoning":
                    text = "".join(part["text"] for part in item["summary"])
                    request.add("assistant", [Reasoning(text, item.get("encrypted_content", ""))])
                case unknown:
                    raise ValueError(f"unknown item {unknown}")

    def breaches(self, request, body):
        if not request.sent:
            yield 'One of "input" or "previous_response_id" must be provided.'
        calls, results = rules.call_ids(request.sent), [result.id for result in only(Result, request.blocks)]
        for id in set(calls) - set(results):
            yield f"No tool output found for function call {id}."
        for id in set(results) - set(calls):
            yield f"No tool call found for function call output with call_id {id}."
        if rules.mismatches(r".{1,64}", calls):
            yield "Invalid 'input.call_id': expected a string with a length from 1 to 64."
        if rules.has_forged_reasoning("gpt", request):
            yield "The encrypted content for an item could not be verified."
        if any(isinstance(block, Reasoning) for message in request.messages for block in message.blocks[-1:]):
            yield "An item of type 'reasoning' was provided without its required following item."
        yield from self.tool_and_image_breaches(request)

    def content(self, request, reply):
        yield _response("created", request, status="in_progress")
        for index, part in enumerate(reply.parts):
            item, kind = _item(part)
            yield typed_sse("response.output_item.added", output_index=index, item=item)
            for piece in pieces(part.text):
                yield typed_sse(f"response.{kind}.delta", item_id=item["id"], output_index=index, delta=piece)
            if isinstance(part, Reasoning):
                summary = [{"type": "summary_text", "text": part.text}]
                item |= {"summary": summary, "encrypted_content": sign("gpt", part.text)}
                yield typed_sse("response.output_item.done", output_index=index, item=item)

    def finish(self, request, reply):
        if reply.end == "refusal":
            yield typed_sse("response.refusal.delta", item_id="msg_1", output_index=0, delta=REFUSAL_TEXT)
        used = request.usage
        usage = {
            "input_tokens": used.input,
            "input_tokens_details": {
                "cached_tokens": used.cache_read,
                "cache_write_tokens": used.cache_write,
            },
            "output_tokens": used.output,
            "total_tokens": used.total,
        }
        status = "incomplete" if reply.end == "length" else "completed"
        details = {"reason": "max_output_tokens"} if reply.end == "length" else None
        yield _response(status, request, status=status, usage=usage, incomplete_details=details)

    def overloaded(self):
        error = {"code": "server_error", "message": "The server had an error while processing your request."}
        return typed_sse("response.failed", response={"id": "resp_1", "status": "failed", "error": error})


def _blocks(content):
    blocks = []
    for part in listed(content):
        if "file_data" in part:
            blocks.append(Document.of(Image.from_url(part["file_data"])))
        else:
            blocks.append(Image.from_url(part["image_url"]) if "image_url" in part else Text(part["text"]))
        blocks += [CACHE_MARK] * ("prompt_cache_breakpoint" in part)
    return blocks


def _item(part):
    id = uuid.uuid4().hex
    match part:
        case Call():
            item = {"type": "function_call", "id": f"fc_{id}", "name": part.name, "arguments": ""}
            return item | with_id("call_id", part), "function_call_arguments"
        case Reasoning():
            return {"type": "reasoning", "id": f"rs_{id}", "summary": []}, "reasoning_summary_text"
    return {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": []}, "output_text"


def _response(event, request, **fields):
    response = {"id": "resp_1", "object": "response", "created_at": 0, "model": request.model, "output": []}
    return typed_sse(f"response.{event}", response=response | fields)

"""The Gemini API's streamGenerateContent."""

import json
import re

from . import rules
from .request import Call, Document, Image, Reasoning, Result, Text, only, sign
from .wire import KEY, Wire, pieces, sse, with_id

#: What Google documents as the signature of a call that Gemini did not make, as text and in base64.
_UNSIGNED = ("skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=")


class GeminiWire(Wire):
    model = "gemini:gemini-3.8-flash"
    path = (
        r"/v1beta(1/(projects/[^/]+/locations/[^/]+/)?publishers/google)?/models/[^/]+:streamGenerateContent"
    )

    def environment(self, url):
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}

    def parse(self, request, body):
        request.model = re.split("[/:]", request.path)[-2]
        for group in body.get("tools", []):
            for tool in map(_camel, group["functionDeclarations"]):
                request.add_tool(tool["name"], tool["description"], tool["parametersJsonSchema"])
        request.add("system", [_block(part) for part in body.get("systemInstruction", {}).get("parts", [])])
        for content in body["contents"]:
            role = {"user": "user", "model": "assistant"}[content["role"]]
            request.add(role, [_block(part) for part in content.get("parts", [])])

    def breaches(self, request, body):
        messages = request.sent
        if not messages or not all(message.blocks for message in messages):
            yield "GenerateContentRequest.contents.parts: contents.parts must not be empty."
        if any(not block.text for block in only(Text, request.blocks)):
            yield "Unable to submit request because it must have a text parameter."
        if messages[-1].role != "user":
            yield "Requests ending with a model turn are not supported."
        for before, after in rules.neighbours(messages):
            if after.calls and before.role != "user":
                yield "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
            if after.results and not before.calls:
                yield "Please ensure that function response turn comes immediately after a function call turn."
            if len(before.calls) != len(after.results):
                yield "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
        if {block.signature for block in only(Reasoning, request.blocks)} - {"", sign("gemini", "")}:
            yield "Corrupted thought signature."
        for message in reversed(messages):  # Only the current turn's calls must be signed.
            if message.role == "user" and not message.results:
                break
            for call in message.calls[:1]:
                if not call.signature:
                    yield "Function call is missing a thought_signature in functionCall parts."
                if call.signature not in (sign("gemini", call.name), *_UNSIGNED):
                    yield "Corrupted thought signature."
        if rules.mismatches(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", request.tools):
            yield "function_declarations.name: Invalid function name."
        for name, fault in rules.schema_faults(request):
            yield f"function_declarations[{name}].parameters_json_schema: {fault}"
        if rules.has_false_image(request):
            yield "Unable to process input image."

    def content(self, request, reply):
        calls = [] if _malformed(reply) else only(Call, reply.parts)
        for part in reply.parts:
            thought = {"thought": True} if isinstance(part, Reasoning) else {}
            if not isinstance(part, Call):
                yield from (_chunk([{"text": piece, **thought}]) for piece in pieces(part.text))
        for index, call in enumerate(calls):
            use = {"name": call.name, "args": call.arguments, **with_id("id", call)}
            yield _chunk(
                [{"functionCall": use, **({} if index else {"thoughtSignature": sign("gemini", call.name)})}]
            )

    def finish(self, request, reply):
        usage = {
            "promptTokenCount": request.usage.input,
            "candidatesTokenCount": request.usage.output,
            "totalTokenCount": request.usage.total,
            "cachedContentTokenCount": request.usage.cache_read,
        }
        if reply.end == "refusal" and not reply.parts:
            yield sse({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage})
            return
        usual = "MALFORMED_FUNCTION_CALL" if _malformed(reply) else "STOP"
        reason = {"stop": usual, "length": "MAX_TOKENS", "refusal": "SAFETY"}[reply.end]
        # A reply with no call carries its signature on a last, empty part.
        signed = (
            {"thoughtSignature": sign("gemini", "")} if reply.parts and not only(Call, reply.parts) else {}
        )
        candidate = {"content": {"role": "model", "parts": [{"text": "", **signed}]}, "finishReason": reason}
        yield sse({"candidates": [candidate], "usageMetadata": usage})

    def overloaded(self):
        return sse({"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}})

    def error(self, request, error, window):
        invalid, quota = (
            "INVALID_ARGUMENT",
            "You exceeded your current quota, please check your plan and billing details.",
        )
        missing = f"models/{request.model} is not found for API version v1beta, or is not supported for generateContent."
        too_long = f"The input token count ({request.tokens}) exceeds the maximum number of tokens allowed ({window})."
        code, status, message = {
            "invalid": (400, invalid, error.message),
            "authentication": (400, invalid, "API key not valid. Please pass a valid API key."),
            "no_such_model": (404, "NOT_FOUND", missing),
            "rate_limit": (429, "RESOURCE_EXHAUSTED", quota),
            "server": (500, "INTERNAL", "An internal error has occurred."),
            "unavailable": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            "too_long": (400, invalid, too_long),
            "too_large": (400, invalid, "Request payload size exceeds the limit: 20971520 bytes."),
            "no_images": (400, invalid, "Unable to process input image."),
            "quota": (429, "RESOURCE_EXHAUSTED", quota),
        }[error.kind]
        details, rpc = [], "type.googleapis.com/google.rpc"
        if code == 429:  # A minute's limit and a day's differ only in this id.
            id = f"GenerateRequestsPer{'Day' if error.kind == 'quota' else 'Minute'}PerProjectPerModel-FreeTier"
            details.append({"@type": f"{rpc}.QuotaFailure", "violations": [{"quotaId": id}]})
        if error.wait is not None:
            details.append({"@type": f"{rpc}.RetryInfo", "retryDelay": f"{error.wait:g}s"})
        return code, {}, {"error": {"code": code, "message": message, "status": status, "details": details}}


def _camel(fields):
    """The API takes a field's name in either case, and the client sends both."""
    return {re.sub(r"_(.)", lambda match: match[1].upper(), name): value for name, value in fields.items()}


def _block(part):
    match part := _camel(part):
        case {"functionCall": use}:
            return Call(use["name"], use.get("args", {}), use.get("id"), part.get("thoughtSignature", ""))
        case {"functionResponse": result}:
            output = result["response"]["output"]
            texts = [
                Text(one["text"] if "text" in one else json.dumps(one.get("json", one))) for one in output
            ]
            return Result.of(result.get("id"), texts + [_block(one) for one in result.get("parts", [])])
        case {"inlineData": blob}:
            media = Image.decode(_camel(blob)["mimeType"], blob["data"])
            return Document.of(media) if media.media_type == "application/pdf" else media
        case {"thought": True}:
            return Reasoning(part.get("text", ""), part.get("thoughtSignature", ""))
    return Text(part["text"])


def _malformed(reply):
    """Gemini parses arguments itself, and sends no call if it cannot."""
    return any(isinstance(call.arguments, str) for call in only(Call, reply.parts))


def _chunk(parts):
    return sse({"candidates": [{"content": {"role": "model", "parts": parts}}]})

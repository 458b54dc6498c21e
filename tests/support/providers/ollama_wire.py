"""Ollama's /api/chat. It refuses little, has no ids for calls, and cannot flag a refusal."""

import json

from . import rules
from .chat_wire import REFUSAL_TEXT
from .request import Call, Image, Reasoning, Result, Text, only, tokens_in
from .wire import Wire, pieces, retry_after

DEFAULT_NUM_CTX = 4096


class OllamaWire(Wire):
    model = "ollama:qwen3:8b"
    path = r"/api/chat"
    content_type = "application/x-ndjson"
    #: What the model was trained for. A larger num_ctx is lowered to it.
    window = 40_960
    #: The lines of the model's Modelfile.
    parameters = "top_k 20"
    capabilities = ("completion", "tools", "vision")

    def environment(self, url):
        return {"OLLAMA_HOST": url}

    def describe(self, path, window):
        info = {"general.architecture": "qwen3", "qwen3.context_length": window}
        facts = {
            "model_info": info,
            "parameters": self.parameters,
            "capabilities": self.capabilities,
        }
        return facts if path == "/api/show" else None

    def parse(self, request, body):
        request.model = body["model"]
        for tool in (one["function"] for one in body.get("tools", [])):
            request.add_tool(tool["name"], tool["description"], tool["parameters"])
        for message in body["messages"]:
            blocks = [Text(message["content"])] if message.get("content") else []
            blocks += [Image.decode("image/png", image) for image in message.get("images", [])]
            for use in (one["function"] for one in message.get("tool_calls", [])):
                blocks.append(Call(use["name"], use["arguments"], ""))
            request.add(message["role"], [Result.of("", blocks)] if message["role"] == "tool" else blocks)

    def breaches(self, request, body):
        if rules.has_false_image(request):
            yield "image: unknown format"

    def fits(self, request, body, window):
        """Drop the oldest messages, and then the start of the last one, until the rest fits."""
        excess = request.tokens - min(window, body.get("options", {}).get("num_ctx", DEFAULT_NUM_CTX))
        while excess > 0 and len(request.sent) > 1:
            excess -= sum(map(tokens_in, request.sent.pop(0).blocks))
            request.dropped += 1
        if excess > 0:
            last = request.sent.pop()
            request.add(last.role, [Text(last.text[excess * 4 :])])
            request.dropped += 1
        return True

    def content(self, request, reply):
        for part in reply.parts:
            if not isinstance(part, Call):
                key = "thinking" if isinstance(part, Reasoning) else "content"
                yield from (_line(request, {key: piece}) for piece in pieces(part.text))
            elif isinstance(part.arguments, dict):
                yield _line(
                    request, {"tool_calls": [{"function": {"name": part.name, "arguments": part.arguments}}]}
                )

    def finish(self, request, reply):
        for call in only(Call, reply.parts):
            if isinstance(call.arguments, str):  # Ollama parses arguments itself.
                yield _error(f"error parsing tool call: raw='{call.text}', err=unexpected end of JSON input")
                return
        if reply.end == "refusal":
            yield _line(request, {"content": REFUSAL_TEXT})
        counts = {"prompt_eval_count": request.usage.input, "eval_count": request.usage.output}
        yield _line(
            request, {}, done=True, done_reason="length" if reply.end == "length" else "stop", **counts
        )

    def overloaded(self):
        return _error("an error was encountered while running the model: unexpected EOF")

    def error(self, request, error, window):
        status, message = {
            "invalid": (400, error.message),
            "no_such_model": (404, f"model '{request.model}' not found"),
            "server": (500, "llama runner process has terminated: exit status 2"),
            "unavailable": (503, "server busy, please try again.  maximum pending requests exceeded"),
            "too_long": (400, "the input length exceeds the context length"),
            "no_images": (500, "this model is missing data required for image input"),
            # Only its cloud sends these.
            "authentication": (401, "unauthorized"),
            "rate_limit": (429, "too many concurrent requests"),
            "too_large": (413, "request body too large"),
            "quota": (429, "you have reached your weekly usage limit, upgrade for higher limits"),
        }[error.kind]
        return status, retry_after(error), {"error": message}


def _line(request, fields, **more):
    message = {"role": "assistant", "content": "", **fields}
    return json.dumps({"model": request.model, "message": message, "done": False} | more).encode() + b"\n"


def _error(message):
    return json.dumps({"error": message}).encode() + b"\n"

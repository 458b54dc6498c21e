"""The checks that several providers share. Each finds the offenders; the wire format words the error."""

import functools
import json
import re
from itertools import pairwise

import jsonschema

from .request import Message, Reasoning, Text, only, sign

_MAGIC = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}


def neighbours(messages):
    """Each message with the one before it, and an empty one at either end."""
    return pairwise([Message("", []), *messages, Message("", [])])


def unanswered_calls(messages):
    """The ids of calls with no result at the start of the next message."""
    for before, after in neighbours(messages):
        if calls := before.calls:
            answered = [getattr(block, "id", None) for block in after.blocks[: len(calls)]]
            yield from (call.id for call in calls if call.id not in answered)


def stray_results(messages):
    """The ids of results that answer no call of the message before, or answer one again."""
    for before, after in neighbours(messages):
        waiting = [call.id for call in before.calls]
        for result in after.results:
            if result.id in waiting:
                waiting.remove(result.id)
            else:
                yield result.id


def call_ids(messages):
    return [call.id for message in messages for call in message.calls]


def has_repeats(values):
    return len(values) != len(set(values))


def mismatches(pattern, values):
    return [value for value in values if not re.fullmatch(pattern, value or "")]


def has_blank_text(request):
    return any(not block.text.strip() for block in only(Text, request.blocks))


def has_forged_reasoning(vendor, request):
    return any(block.signature != sign(vendor, block.text) for block in only(Reasoning, request.blocks))


def lost_its_reasoning(request, reasoned):
    """Whether the calls that are being answered came with reasoning, and were sent back without it."""
    return any(
        any(call.id in reasoned for call in message.calls) and not isinstance(message.blocks[0], Reasoning)
        for message in request.messages[-2:-1]
    )


def images(request):
    return [image for message in request.sent for image in message.images]


def has_false_image(request):
    """Whether an image is not of the type that it claims, or of no type that providers take."""
    return any(not one.data.startswith(_MAGIC.get(one.media_type, b"\0none")) for one in images(request))


def schema_faults(request, arrays_need_items=False):
    """Each tool whose parameters are not a JSON Schema of an object, and why."""
    for name, tool in request.tools.items():
        if fault := _schema_fault(json.dumps(tool["schema"]), arrays_need_items):
            yield name, fault


@functools.cache
def _schema_fault(text, arrays_need_items):
    schema = json.loads(text)
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        return error.message
    if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf"}:
        return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level"
    for node in _nodes(schema):
        if arrays_need_items and node.get("type") == "array" and "items" not in node:
            return "array schema missing items"
        reference = node.get("$ref")
        if isinstance(reference, str) and reference.rpartition("/")[2] not in {"#", *schema.get("$defs", ())}:
            return f"reference to undefined schema {reference}"
    return None


def _nodes(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _nodes(child)

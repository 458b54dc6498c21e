"""A request in a form that is the same for every provider."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from itertools import groupby

IMAGE_TOKENS = 1000


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Reasoning:
    text: str
    signature: str = ""


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes

    text = ""

    @classmethod
    def decode(cls, media_type, encoded):
        return cls(media_type, base64.urlsafe_b64decode(encoded + "=="))

    @classmethod
    def from_url(cls, url):
        media_type, _, encoded = url.removeprefix("data:").partition(";base64,")
        return cls.decode(media_type, encoded)


@dataclass(frozen=True)
class Document:
    media_type: str
    data: bytes

    text = ""

    @classmethod
    def of(cls, decoded):
        return cls(decoded.media_type, decoded.data)


@dataclass(frozen=True)
class Call:
    """In a reply, `arguments` may be raw text, and the server makes up an `id` that is None."""

    name: str
    arguments: dict | str
    id: str | None = None
    signature: str = ""

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Result:
    """`error` is known only where the wire format has such a flag, and Ollama has no `id`."""

    id: str
    text: str
    error: bool = False
    images: tuple[Image, ...] = ()

    @classmethod
    def of(cls, id, blocks, error=False):
        return cls(id, text_of(blocks), error, tuple(only(Image, blocks)))


#: Stands after the block that a request marks as the end of a prefix to cache.
CACHE_MARK = Text("\0cache")


@dataclass(frozen=True)
class Message:
    role: str
    blocks: list

    @property
    def text(self):
        """All that a model reads here, except reasoning."""
        return text_of(block for block in self.blocks if not isinstance(block, Reasoning))

    @property
    def calls(self):
        return only(Call, self.blocks)

    @property
    def results(self):
        return only(Result, self.blocks)

    @property
    def images(self):
        return only(Image, self.blocks) + [image for result in self.results for image in result.images]


@dataclass(frozen=True)
class Usage:
    """`input` is the whole prompt, of which `cache_read` and `cache_write` are parts."""

    input: int
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def uncached(self):
        return self.input - self.cache_read - self.cache_write

    @property
    def total(self):
        return self.input + self.output


@dataclass(repr=False)
class Request:
    """What a client sent, and what became of it."""

    path: str
    headers: dict
    raw: bytes
    #: The client's port: requests on one connection share it.
    connection: int
    model: str = ""
    system: str = ""
    #: By name, each with its "description" and "schema".
    tools: dict = field(default_factory=dict)
    #: The messages as the wire format divides them, in which a role may also be "tool".
    sent: list = field(default_factory=list)
    #: How many of `prefix` come before each cache mark.
    cache_marks: list = field(default_factory=list)
    #: Whether this asks Anthropic to compact the conversation. The reply's text is the summary.
    compaction: bool = False
    #: How many messages Ollama dropped. They are not in `sent`.
    dropped: int = 0
    breach: str | None = None
    #: The kind of error that it was answered with.
    error: str | None = None
    usage: Usage | None = None

    def __repr__(self):
        return f"<Request of {len(self.sent)} messages, error={self.error}, latest={self.latest[-200:]!r}>"

    def add_tool(self, name, description, schema, marked=False):
        self.tools[name] = {"description": description, "schema": schema}
        self.cache_marks += [1] * marked

    def add(self, role, blocks):
        """Append a message, or to the system prompt. The blocks may include CACHE_MARK."""
        kept = [block for block in blocks if block is not CACHE_MARK]
        if role == "system" and not self.sent:
            self.system = "\n".join(filter(None, [self.system, text_of(kept)]))
            self.cache_marks += [2] * (len(blocks) - len(kept))
            return
        if len(kept) < len(blocks):
            before = 2 + sum(len(message.blocks) for message in self.sent)
            places = [place for place, block in enumerate(blocks) if block is CACHE_MARK]
            self.cache_marks += [before + place - earlier for earlier, place in enumerate(places)]
        self.sent.append(Message(role, kept))

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def messages(self):
        """The conversation as "user" and "assistant" messages in turn. Results are the user's."""
        runs = groupby(self.sent, lambda message: "assistant" if message.role == "assistant" else "user")
        return [Message(role, [block for one in run for block in one.blocks]) for role, run in runs]

    @property
    def blocks(self):
        return [block for message in self.sent for block in message.blocks]

    @property
    def text(self):
        """The text of the whole conversation, without the system prompt."""
        return "\n".join(message.text for message in self.sent)

    @property
    def latest(self):
        """The text that the model is to answer: all since its own last message."""
        return self._unanswered().text

    @property
    def results(self):
        """The tool results that the model is to answer."""
        return self._unanswered().results

    @property
    def prefix(self):
        """The prompt in the order in which it is cached."""
        return [Text(json.dumps(self.tools) if self.tools else ""), Text(self.system), *self.blocks]

    @property
    def tokens(self):
        return sum(map(tokens_in, self.prefix))

    def _unanswered(self):
        return next((last for last in self.messages[-1:] if last.role == "user"), Message("user", []))


def only(kind, blocks):
    return [block for block in blocks if isinstance(block, kind)]


def text_of(blocks):
    return "\n".join(block.text for block in blocks if block.text and block is not CACHE_MARK)


def tokens_in(block):
    images = isinstance(block, Image) + len(getattr(block, "images", ()))
    return -(-len(block.text) // 4) + images * IMAGE_TOKENS


def sign(vendor, text):
    """The signature of some reasoning. It depends on no server, so it outlasts a restart."""
    return base64.b64encode(hashlib.sha256(f"{vendor} {text}".encode()).hexdigest()[:24].encode()).decode()

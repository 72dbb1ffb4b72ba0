"""The stored shapes of TanStack AI's UIMessage."""

from typing import Literal

from msgspec import UNSET, Raw, UnsetType

from threadshift.model.message import Schema
from threadshift.model.rawjson import ABSENT, Fields

_CallState = Literal[
    "awaiting-input",
    "input-streaming",
    "input-complete",
    "approval-requested",
    "approval-responded",
    "complete",
    "error",
]


class Text(Schema, tag="text"):
    content: Raw
    metadata: Raw = ABSENT


class Source(Schema):
    value: Raw
    type: Literal["data", "url", "file"] = "data"
    mime_type: str | None = None
    provider: Raw = ABSENT


class Image(Schema, tag="image"):
    source: Source
    metadata: Raw = ABSENT


class Audio(Image, tag="audio"):
    pass


class Video(Image, tag="video"):
    pass


class Document(Image, tag="document"):
    pass


class Thinking(Schema, tag="thinking"):
    content: Raw
    signature: str | UnsetType = UNSET
    redacted: bool = False
    step_id: Raw = ABSENT


class Approval(Schema):
    id: str
    needs_approval: bool = True
    approved: bool | None = None


class Call(Schema, tag="tool-call"):
    id: str
    name: str
    arguments: Raw = ABSENT  # Text, though some apps store the object.
    input: Raw = ABSENT
    state: _CallState = "input-complete"
    approval: Approval | None = None
    output: Raw = ABSENT
    metadata: Fields | None = None
    result_metadata: Raw = ABSENT


class Result(Schema, tag="tool-result"):
    tool_call_id: str
    content: Raw = ABSENT
    state: Literal["streaming", "complete", "error"] = "complete"
    outcome: Literal["cancelled", "denied"] | None = None
    error: str | None = None
    name: str | None = None  # The call has it too.
    metadata: Raw = ABSENT
    id: Raw = ABSENT
    created_at: Raw = ABSENT


Content = Text | Image | Audio | Video | Document
StoredPart = Content | Thinking | Call | Result


class Stored(Schema):
    role: Literal["system", "user", "assistant", "activity"]
    parts: list[StoredPart | None]
    id: Raw = ABSENT
    created_at: Raw = ABSENT
    metadata: Fields | None = None

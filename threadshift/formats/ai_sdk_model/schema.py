"""The stored shapes of ModelMessage and CoreMessage. Follows ai@4.3.19 to ai@7.1.25."""

from typing import Literal

from msgspec import UNSET, Raw, UnsetType, field

from threadshift.model.message import ProviderMetadata, Schema
from threadshift.model.rawjson import ABSENT


class _Optioned(Schema, kw_only=True):
    provider_options: ProviderMetadata | UnsetType = UNSET
    older_options: ProviderMetadata | UnsetType = field(default=UNSET, name="experimental_providerMetadata")

    @property
    def options(self) -> ProviderMetadata | UnsetType:
        if self.older_options:
            return self.older_options | (self.provider_options or {})
        return self.provider_options


class Text(_Optioned, tag="text"):
    text: Raw


class Reasoning(_Optioned, tag="reasoning"):
    text: Raw = ABSENT
    reasoning: Raw = ABSENT  # As Vercel's chatbot saved it.
    signature: str | UnsetType = UNSET


class RedactedReasoning(_Optioned, tag="redacted-reasoning"):
    data: str


class File(_Optioned, tag="file"):
    data: Raw = ABSENT
    image: Raw = ABSENT
    url: Raw = ABSENT
    media_type: str | None = None
    mime_type: str | None = None
    filename: str | None = None


class Image(File, tag="image"):
    pass


class Media(File, tag="media"):
    pass


class ToolCall(_Optioned, tag="tool-call"):
    tool_call_id: str
    tool_name: str
    input: Raw = ABSENT
    args: Raw = ABSENT
    provider_executed: bool | UnsetType = UNSET


class Output(_Optioned):
    type: Literal["text", "json", "error-text", "error-json", "content", "execution-denied"]
    value: Raw = ABSENT
    reason: str | UnsetType = UNSET


class Result(_Optioned, tag="tool-result"):
    tool_call_id: str
    tool_name: str | None = None  # The call has it too.
    output: Output | UnsetType = UNSET
    result: Raw = ABSENT
    is_error: bool = False
    content: Raw = field(default=ABSENT, name="experimental_content")
    provider_executed: bool = False


class ApprovalRequest(Schema, tag="tool-approval-request"):
    approval_id: str
    tool_call_id: str
    signature: str | UnsetType = UNSET
    input_schema_input: Raw = ABSENT


class ApprovalResponse(Schema, tag="tool-approval-response"):
    approval_id: str
    approved: bool
    reason: str | UnsetType = UNSET
    provider_executed: bool = False  # The call has it too.


ContentPart = (
    Text
    | Reasoning
    | RedactedReasoning
    | File
    | Image
    | ToolCall
    | Result
    | ApprovalRequest
    | ApprovalResponse
)
# What a result's content holds, in the versions that spell it differently from version 6.
ResultPart = Text | File | Image | Media


class Stored(_Optioned):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | list[ContentPart | None]
    id: Raw = ABSENT
    created_at: Raw = ABSENT

"""What a stored response says about itself, as the metadata that telemetry reads: model, usage and ending."""

from typing import Annotated

from msgspec import Meta, Raw

from threadshift.formats.blanks import SnakeSchema, Zero
from threadshift.model.conversion import Conversion
from threadshift.model.message import Schema
from threadshift.model.rawjson import Fields, raw

Count = Annotated[int, Meta(ge=0, le=2**53)] | None

_FINISH_REASONS = {
    stored: raw(reason)
    for reason, spellings in {
        "stop": ("stop", "end_turn"),
        "length": ("length", "max_tokens"),
        "tool-calls": ("tool_calls", "tool_use"),
        "content-filter": ("content_filter", "refusal"),
    }.items()
    for stored in spellings
}


class InputDetails(Schema):
    cache_read_tokens: Count = None
    cache_write_tokens: Count = None


class OutputDetails(Schema):
    reasoning_tokens: Count = None


class Usage(Schema):
    """AI SDK 6's usage. The input includes cached tokens, and the output includes reasoning."""

    input_tokens: Count
    output_tokens: Count
    total_tokens: Count = None
    input_token_details: InputDetails | None = None
    output_token_details: OutputDetails | None = None


class _PromptDetails(SnakeSchema):
    cached_tokens: Count = None
    cache_write_tokens: Count = None
    audio_tokens: Zero = None
    image_tokens: Zero = None
    text_tokens: Zero = None


class _CompletionDetails(SnakeSchema):
    reasoning_tokens: Count = None
    accepted_prediction_tokens: Zero = None
    rejected_prediction_tokens: Zero = None
    audio_tokens: Zero = None
    text_tokens: Zero = None


class OpenAIUsage(SnakeSchema):
    prompt_tokens: Count
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None

    def converted(self) -> Raw:
        prompt, completion = self.prompt_tokens_details, self.completion_tokens_details
        usage = Usage(self.prompt_tokens, self.completion_tokens, self.total_tokens)
        if prompt:
            usage.input_token_details = InputDetails(prompt.cached_tokens, prompt.cache_write_tokens)
        if completion:
            usage.output_token_details = OutputDetails(completion.reasoning_tokens)
        return raw(usage)


class _ThinkingDetails(SnakeSchema):
    thinking_tokens: Count = None


class _CacheWrites(SnakeSchema):
    ephemeral_5m_input_tokens: Count = None
    ephemeral_1h_input_tokens: Count = None


class AnthropicUsage(SnakeSchema):
    input_tokens: Count
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    output_tokens_details: _ThinkingDetails | None = None
    cache_creation: _CacheWrites | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    speed: str | None = None
    server_tool_use: dict[str, int] | None = None
    iterations: None = None
    fallback_credit: None = None

    def keep_others(self, pointer: str, conversion: Conversion) -> None:
        if self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens:
            conversion.keep(f"{pointer}/cache_creation", raw(self.cache_creation))
        if self.server_tool_use and any(self.server_tool_use.values()):
            conversion.keep(f"{pointer}/server_tool_use", raw(self.server_tool_use))
        if self.service_tier:
            conversion.keep(f"{pointer}/service_tier", raw(self.service_tier))
        if self.inference_geo:
            conversion.keep(f"{pointer}/inference_geo", raw(self.inference_geo))
        if self.speed:
            conversion.keep(f"{pointer}/speed", raw(self.speed))

    def converted(self) -> Raw:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        # Anthropic counts the three kinds of input apart.
        usage = Usage((self.input_tokens or 0) + (read or 0) + (written or 0), self.output_tokens)
        if read is not None or written is not None:
            usage.input_token_details = InputDetails(read, written)
        if self.output_tokens_details:
            usage.output_token_details = OutputDetails(self.output_tokens_details.thinking_tokens)
        return raw(usage)


def add_finish_reason(stored: str | None, metadata: Fields) -> bool:
    """Sets `finishReason`, and returns whether the AI SDK has a word for the stored reason."""
    if stored not in _FINISH_REASONS:
        return False
    metadata["finishReason"] = _FINISH_REASONS[stored]
    return True

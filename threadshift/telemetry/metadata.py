"""The token counts and model names that apps store in a message's metadata."""

import re
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, ValidationError, field, json

from threadshift.formats.salvage import decoder, schema
from threadshift.model.rawjson import fields_of, is_object, items_of

# JavaScript counts exactly up to 2**53.
Count = Annotated[float, Meta(ge=0, le=2**53)] | None

_MONGO_NUMBER = re.compile(
    rb'\{\s*"\$number(?:Int|Long|Double|Decimal)"\s*:\s*'
    rb'"((?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)"\s*\}'
)


class _Keys(Struct, rename="camel", gc=False):
    """Unknown keys are ignored."""


class _InputDetails(_Keys):
    cache_read_tokens: Count = None
    cache_write_tokens: Count = None


class _OutputDetails(_Keys):
    reasoning_tokens: Count = None


class Request(_Keys):
    """The usage of one request to a model, or of several that were stored as a sum."""

    input_tokens: Count = None
    output_tokens: Count = None
    total_tokens: Count = None
    reasoning_tokens: Count = None
    cached_input_tokens: Count = None
    input_token_details: _InputDetails | None = None
    output_token_details: _OutputDetails | None = None
    prompt_tokens: Count = None
    completion_tokens: Count = None
    cache_write_tokens: Count = None
    model_id: str | None = None

    def normalise(self) -> bool:
        """Moves each count to its first name. Returns whether assistant-cloud 0.2.13 would read any."""
        if self.output_token_details is not None and self.reasoning_tokens is None:
            self.reasoning_tokens = self.output_token_details.reasoning_tokens
        if (details := self.input_token_details) is not None:
            if self.cached_input_tokens is None:
                self.cached_input_tokens = details.cache_read_tokens
            if self.cache_write_tokens is None:
                self.cache_write_tokens = details.cache_write_tokens
        if self.output_tokens is None:
            self.output_tokens = self.completion_tokens
        if self.input_tokens is not None:
            return True
        self.input_tokens = self.prompt_tokens
        counts = (self.input_tokens, self.output_tokens, self.reasoning_tokens, self.cached_input_tokens)
        return counts.count(None) < len(counts)


class SamplingCall(Struct, gc=False):
    model_id: str | None = None
    input_tokens: Count = None
    output_tokens: Count = None
    reasoning_tokens: Count = None
    cached_input_tokens: Count = None


class _CacheWrites(_Keys):
    cache_creation_input_tokens: Count = None
    cache_write_input_tokens: Count = None


class _Bedrock(_Keys):
    usage: _CacheWrites = field(default_factory=_CacheWrites)


class _ProviderMetadata(_Keys):
    """AI SDK 5 reports cache writes only here."""

    anthropic: _CacheWrites | None = None
    bedrock: _Bedrock | None = None

    def add_cache_writes(self, request: Request) -> None:
        if request.cache_write_tokens is None and self.anthropic:
            request.cache_write_tokens = self.anthropic.cache_creation_input_tokens
        if request.cache_write_tokens is None and self.bedrock:
            request.cache_write_tokens = self.bedrock.usage.cache_write_input_tokens


class _Response(_Keys):
    model_id: str | None = None


class Step(_Keys):
    usage: Request | None = None
    response: _Response | None = None
    provider_metadata: _ProviderMetadata | None = None


class _Custom(_Keys):
    model_id: str | None = None
    model: Any = None
    usage: Request | None = None
    total_usage: Request | None = None


class Metadata(_Keys):
    model_id: str | None = None
    usage: Request | None = None
    steps: list[Step] | None = None
    model: Any = None  # Some apps keep an object under this name, and under the next.
    provider: Any = None
    total_usage: Request | None = None
    custom: _Custom | None = None
    provider_metadata: _ProviderMetadata | None = None

    def cloud_model(self) -> str | None:
        """The model as assistant-cloud reads it."""
        names = [self.model_id, self.custom and self.custom.model_id]
        names += [step.response.model_id for step in self.steps or () if step.response]
        return next((name for name in names if name is not None), None) or None

    def cloud_requests(self) -> list[Request]:
        """The usage as assistant-cloud reads it: `usage` if it has any count, else that of the steps."""
        if self.usage is not None and self.usage.normalise():
            return [self.usage]
        return self.step_requests()

    def step_requests(self) -> list[Request]:
        return [step.usage for step in self.steps or () if step.usage and step.usage.normalise()]


# Counts may also lie directly in the metadata.
USAGE_KEYS = frozenset(schema(Metadata)) | frozenset(schema(Request))
_decode_metadata = json.Decoder(Metadata).decode
_NESTED: dict[str, type[Struct]] = {
    "usage": Request,
    "totalUsage": Request,
    "inputTokenDetails": _InputDetails,
    "outputTokenDetails": _OutputDetails,
    "response": _Response,
    "custom": _Custom,
}


def read_metadata(text: bytes, invalid: list[str]) -> Metadata:
    """Adds the key of each count that is not valid to `invalid`."""
    try:
        return _decode_metadata(text)
    except ValidationError:
        return read_leniently(Metadata, text, invalid)


def read_leniently[S: Struct](shape: type[S], text: bytes, invalid: list[str]) -> S:
    """`text` as `shape`, with MongoDB's numbers opened, and without the members that do not fit."""
    return _salvage(shape, Raw(_MONGO_NUMBER.sub(lambda match: match[1], text)), invalid)


def _salvage[S: Struct](shape: type[S], value: Raw, invalid: list[str]) -> S:
    try:
        whole: S = decoder(shape)(value)
    except ValidationError:
        found: dict[str, Any] = {}
    else:
        return whole
    for key, member in fields_of(value).items():
        if (known := schema(shape).get(key)) is None:
            continue
        if key == "steps":
            found[key] = [_salvage(Step, step, invalid) for step in items_of(member)]
        elif key in _NESTED and is_object(member):
            found[known.name] = _salvage(_NESTED[key], member, invalid)
        else:
            try:
                found[known.name] = decoder(known.type)(member)
            except ValidationError:
                if known.name.endswith("_tokens"):
                    invalid.append(key)
    return shape(**found)

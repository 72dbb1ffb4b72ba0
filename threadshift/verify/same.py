"""When two spellings of a file, an input or a result say the same thing."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Raw, ValidationError

from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_OBJECT,
    compact,
    fields_of,
    is_object,
    is_text,
    items_of,
    raw,
    text_of,
)
from threadshift.transcripts.values import first_text, spelled

_decode_digits = msgspec.json.Decoder(float_hook=Decimal).decode
# What a provider's content blocks say, as opposed to how they say it.
_SAID = frozenset({"text", "content", "url", "title", "data", "value", "stdout", "stderr", "error_code"})


def same_json(before: Raw, after: Raw) -> bool:
    if before == after or not (before and after) or is_text(before) != is_text(after):
        return before == after
    with suppress(ValidationError):
        first, second = _decode_digits(before), _decode_digits(after)
        return bool(first == second and _typed(first) == _typed(second))
    return compact(before) == compact(after)  # One holds an integer longer than Python will parse.


def _typed(value: Any) -> Any:
    """Python takes True for 1."""
    if isinstance(value, dict):
        return {key: _typed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return (value,) if isinstance(value, bool) else value


def split_url(location: str) -> tuple[str, str]:
    """A data URL's header and payload. Anything else has no header."""
    header, comma, payload = location.partition(",") if location[:5].lower() == "data:" else ("", "", "")
    return (header, payload) if comma else ("", location)


def text_in(location: str) -> str | None:
    """What a data URL or bare base64 holds, as text."""
    header, payload = split_url(location)
    if header and not header.lower().endswith(";base64"):
        return unquote(payload)
    with suppress(ValueError):
        return base64.b64decode(unquote(payload) + "==").decode(errors="replace")
    return None


def same_input(before: Raw, after: Raw) -> bool:
    """Providers take only objects, so anything else may have been set aside or wrapped."""
    if same_json(before, after):
        return True
    wrapper = fields_of(after)
    is_wrapped = wrapper.keys() == {"value"} and same_json(spelled(before), spelled(wrapper["value"]))
    return not is_object(before) and (after in (ABSENT, EMPTY_OBJECT) or is_wrapped)


def is_member_of(name: str | None, before: Raw, after: Raw) -> bool:
    """Whether a tool has become an action of a wider one, as the AI SDK spells some of Anthropic's."""
    members = fields_of(after)
    key = next(iter(members), None)
    return key in ("action", "type") and text_of(members.pop(key)) == name and same_json(before, raw(members))


def same_output(before: Raw, after: Raw) -> bool:
    if same_json(before, after) or same_json(spelled(before), after):
        return True
    return same_json(_without_model_content(before), _without_model_content(after))


def _without_model_content(output: Raw) -> Raw:
    members = fields_of(output)
    return members["value"] if members.keys() == {"__aui_modelContent", "value"} else output


def same_error(before: Raw, after: Raw) -> bool:
    """An error that says nothing may be given words."""
    said = _error(before)
    return not said or text_of(said) == "" or same_json(said, _error(after))


def _error(value: Raw) -> Raw:
    """Without the JSON text and the `{"error": …}` that formats wrap it in."""
    while True:
        inner = spelled(value)
        if (members := fields_of(inner)).keys() == {"error"} and is_text(members["error"]):
            inner = members["error"]
        if inner == value:
            return value
        value = inner


def holds_blocks(blocks: Raw, after: Raw) -> bool:
    """Whether what content blocks say is in a result, in their order, whatever its shape."""
    said = list(_leaves(blocks, _SAID))
    if len(said) == 1 and same_json(spelled(raw(said[0])), after):
        return True
    found, start = "\n".join(_leaves(spelled(after), None)), 0
    for block in items_of(blocks) or [blocks]:
        places = [found.find(split_url(leaf)[1], start) for leaf in _leaves(block, _SAID)]
        if -1 in places and not _is_encoded(block):
            return False
        start = max(start, min(places, default=0))
    return True


def _is_encoded(block: Raw) -> bool:
    """A document of plain text may have become base64."""
    return first_text(block, "type") == "document"


def _leaves(value: Raw, keys: frozenset[str] | None, key: str = "") -> Iterator[str]:
    if (text := text_of(value)) is not None and (keys is None or key in keys):
        yield text
    for name, member in fields_of(value).items():
        yield from _leaves(member, keys, name)
    for item in items_of(value):
        yield from _leaves(item, keys, key)

"""Changes that no reader can see and that providers need. They apply to every source format, by default."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import UNSET, Raw

from threadshift.conversion.next_turn.branches import Thread
from threadshift.conversion.next_turn.parts import (
    broken_signatures,
    is_blank,
    is_sent_call,
    is_usable_input,
    sent_input,
)
from threadshift.conversion.next_turn.trace import trace_of
from threadshift.conversion.next_turn.turns import NEXT_TURN
from threadshift.formats import media
from threadshift.formats.tool_calls import FAILED
from threadshift.model.blockers import blocked_providers
from threadshift.model.conversion import Conversion
from threadshift.model.findings import Finding
from threadshift.model.message import OPEN_STATES, Message, Part, is_tool, part_fields, with_steps
from threadshift.model.rawjson import EMPTY_OBJECT, EMPTY_TEXT, is_list, is_set, items_of, raw

# The indexes under these are into the converted parts, which the source may not have had.
MENDED, MENDED_AFTER_REPAIR = "/mended", "/repaired/mended"

# A provider checks reasoning that has one of these against the rest of its step.
_SEALS = frozenset(
    {
        "signature",
        "redactedData",
        "redactedContent",
        "thoughtSignature",
        "itemId",
        "reasoningEncryptedContent",
    }
)


def mend(message: Message, conversion: Conversion, root: str = MENDED) -> None:
    parts, is_reply = message.parts, message.role == "assistant"
    for index, part in enumerate(parts):
        if part.type == "file":
            _mend_data_url(part, f"{root}/{index}", conversion)
        elif is_reply and is_tool(part):
            _mend_call(part, f"{root}/{index}", conversion)
        elif is_reply and part.type == "reasoning" and part.provider_metadata:
            _mend_signatures(part, f"{root}/{index}", conversion)
    if is_reply:
        _remove_blanks(message, conversion, root)
        if stepped := with_missing_steps(message.parts):
            message.parts, conversion.changed = stepped, True
            conversion.note(Finding.ADDED_STEPS)
            _remove_blanks(message, conversion, f"{root}/stepped")  # One may have a step to itself now.
    elif message.role == "user" and any(map(has_content, parts)):
        spaces = [i for i, part in enumerate(parts) if _is_blank_text(part) and part.text != EMPTY_TEXT]
        _remove(message, spaces, root, conversion)


def steps_of(parts: list[Part]) -> Iterator[range]:
    """The indexes of the parts before the first boundary, and of those after each."""
    bounds = [index for index, part in enumerate(parts) if part.type == "step-start"]
    return (range(start + 1, end) for start, end in pairwise([-1, *bounds, len(parts)]))


def has_content(part: Part) -> bool:
    return part.type == "file" or _has_words(part)


def _has_words(part: Part) -> bool:
    return part.type == "text" and not is_blank(part.text)


def _is_blank_text(part: Part) -> bool:
    return part.type == "text" and is_blank(part.text) is not None


def _is_signed(part: Part) -> bool:
    return part.type == "reasoning" and any(map(_SEALS.intersection, (part.provider_metadata or {}).values()))


def _says_nothing(part: Part) -> bool:
    return _is_blank_text(part) or (part.type == "reasoning" and part.text == EMPTY_TEXT)


def _is_sent(part: Part) -> bool:
    return part.type in ("text", "reasoning", "file") or (is_tool(part) and part.state != "input-streaming")


def _blanks(parts: list[Part], step: range) -> list[int]:
    """The parts of one step that would reach a provider as an empty message or block."""
    blanks = [index for index in step if _says_nothing(parts[index])]
    if not blanks or any(_is_signed(parts[index]) for index in step):
        return []
    if len(blanks) == sum(_is_sent(parts[index]) for index in step):
        return blanks
    has_words = any(_has_words(parts[index]) for index in step)
    texts = ((index, parts[index]) for index in blanks if parts[index].type == "text")
    # The SDK itself leaves out empty text, unless it has provider metadata.
    return [
        index
        for index, part in texts
        if (part.provider_metadata is not UNSET if part.text == EMPTY_TEXT else not has_words)
    ]


def _remove_blanks(message: Message, conversion: Conversion, pointer: str) -> None:
    blanks = [index for step in steps_of(message.parts) for index in _blanks(message.parts, step)]
    _remove(message, blanks, pointer, conversion)


def _remove(message: Message, indexes: list[int], pointer: str, conversion: Conversion) -> None:
    if indexes:
        for index in indexes:
            fields = part_fields(message.parts[index])
            if stored := (conversion.unmapped or {}).get(f"{pointer}/{index}/providerMetadata"):
                fields["providerMetadata"] = stored  # The whole part takes the place of this value.
            conversion.keep(f"{pointer}/{index}", raw(fields))
        removed = set(indexes)
        message.parts = [part for index, part in enumerate(message.parts) if index not in removed]
        conversion.note(Finding.REMOVED_BLANK_TEXT)


def with_missing_steps(parts: list[Part]) -> list[Part] | None:
    """Without a boundary, the SDK replays an answer before the result that it came from."""
    if any(part.type == "step-start" for part in parts):
        return None
    # Reasoning after the last words stays in their step, since a step of its own would be an empty message.
    end = max((index + 1 for index, part in enumerate(parts) if _has_words(part)), default=0)
    if not any(is_tool(part) and is_sent_call(part) for part in parts[:end]):
        return None
    stepped = with_steps(parts[:end]) + parts[end:]
    # A boundary can part an open call from its answered copy, or signed reasoning from what must follow it.
    is_risky = any(_is_signed(part) or part.state in OPEN_STATES for part in parts)
    return None if is_risky and _refusers(stepped) - _refusers(parts) else stepped


def _refusers(reply: list[Part]) -> set[str]:
    thread = Thread([NEXT_TURN, trace_of(Message("assistant", reply))], [-1, 0])
    return set(blocked_providers(thread.blockers()))


def _is_empty(value: Raw) -> bool:
    return not is_set(value) or value == EMPTY_TEXT or (is_list(value) and not items_of(value))


def _mend_call(part: Part, pointer: str, conversion: Conversion) -> None:
    if part.state != "input-streaming" and _is_empty(part.input) and not is_usable_input(sent_input(part)):
        if part.input:
            conversion.keep(f"{pointer}/input", part.input)
        part.input, conversion.changed = EMPTY_OBJECT, True
        conversion.note(Finding.EMPTY_TOOL_INPUT)
    if part.error_text == "":
        conversion.keep(f"{pointer}/errorText", EMPTY_TEXT)
        part.error_text = FAILED
        conversion.note(Finding.EMPTY_ERROR_TEXT)
    if part.state == "output-denied" and part.approval and part.approval.get("reason") == EMPTY_TEXT:
        conversion.keep(f"{pointer}/approval/reason", part.approval.pop("reason"))
        conversion.note(Finding.EMPTY_ERROR_TEXT)


def _mend_signatures(part: Part, pointer: str, conversion: Conversion) -> None:
    """Without its signature, reasoning is left out. With a broken one, the request is refused."""
    metadata = part.provider_metadata or {}
    if providers := broken_signatures(metadata):
        conversion.keep(f"{pointer}/providerMetadata", raw(metadata))
        conversion.note(Finding.EMPTY_SIGNATURE)
    for provider in providers:
        del metadata[provider]["signature"]


def _mend_data_url(part: Part, pointer: str, conversion: Conversion) -> None:
    """Browsers go by an image's bytes, but providers by the type in its URL."""
    named = media.named_type(part.url)
    if named is None:
        return
    is_vague = named in ("", media.BINARY) or "*" in named
    claimed = part.media_type or "" if is_vague else named
    could_be_image = claimed.lower().startswith("image/") or claimed in ("", media.BINARY)
    real = (could_be_image and media.sniffed_image_type(part.url)) or claimed
    if real == named or not media.is_specific(real):
        return
    conversion.keep(f"{pointer}/urlType", raw(named))
    part.url = media.with_named_type(part.url, real)
    if part.media_type != real:
        conversion.keep(f"{pointer}/mediaType", raw(part.media_type))
        part.media_type = real
    conversion.note(Finding.WRONG_FILE_TYPE)

"""Counts the texts, files and calls that a conversion put out of sight, from what it set aside."""

from msgspec import Raw

from threadshift.formats import HUB
from threadshift.model.conversion import Conversion, keys_of
from threadshift.model.findings import Finding
from threadshift.model.message import Message
from threadshift.model.rawjson import Fields, items_of, raw, text_of
from threadshift.transcripts.items import File, Item, Text, is_visible
from threadshift.transcripts.read import read_result, read_source
from threadshift.transcripts.values import first_text

_USUAL_PARTS = {"user": ("text", "file"), "system": ("text",)}


def note_hidden_parts(conversion: Conversion, set_aside: Fields | None, to: str) -> None:
    """Notes a finding for each hidden part. Takes a conversion with its content, and what it had unmapped."""
    message, findings, count = conversion.message, conversion.findings, 0
    if message is None or conversion.content is conversion.source:
        return
    if Finding.UNREADABLE_PART in findings and not conversion.tag == to == "aui/v0":  # That puts them back.
        # Version 4 shows `parts` alone, if it has any. Its older lists are then set aside where they differ.
        unshown = ("/toolInvocations/",) if items_of(conversion.at("/parts")) else ()
        files = {text_of(part.url) for part in message.parts if part.type == "file"}
        aside = [pair for pair in (set_aside or {}).items() if not pair[0].startswith(unshown)]
        count += sum(
            type(item) is not File or item.location not in files
            for pair in aside
            for item in _shown_by(*pair)
        )
    if Finding.UNKNOWN_PART in findings:
        whole = (
            part.data
            for part in message.parts
            if part.type in ("data-file", f"data-{first_text(part.data, 'type')}")
        )
        count += sum(len(_shown_by("/content/0", part)) for part in whole)
    # A format that was detected may have no place for a whole field.
    if set_aside and (
        Finding.WRONG_TAG in findings or (conversion.is_irregular and not conversion.is_tagged)
    ):
        before, after = read_source(conversion.source), read_result(raw(conversion.stored_form(message)), HUB)
        count = max(count, sum(map(is_visible, before.items)) - sum(map(is_visible, after.items)))
    if to != HUB and (Finding.NEWER_SDK_PART in findings or _is_unusual(message)):
        held = _files_and_calls(raw(conversion.stored_form(message)), HUB)
        count += max(0, held - _files_and_calls(raw(conversion.content), to))
    if count:
        conversion.findings += (Finding.HIDDEN_PART,) * count


def _shown_by(pointer: str, value: Raw) -> list[Item]:
    """What a message would show that held only this item of a list."""
    *_, key, index = "", "", *keys_of(pointer)
    if not index.isdigit():
        return []
    return list(filter(is_visible, read_source(raw({"role": "assistant", key: [value]})).items))


def _is_unusual(message: Message) -> bool:
    usual = _USUAL_PARTS.get(message.role)
    return usual is not None and any(part.type not in usual for part in message.parts)


def _files_and_calls(content: Raw, tag: str) -> int:
    """Counts files, calls and reasoning. Text is left out: every target holds it, though it may join it."""
    return sum(is_visible(item) and type(item) is not Text for item in read_result(content, tag).items)

"""Small readings of stored values that several formats need."""

import base64

import msgspec
from msgspec import Raw

from threadshift.model.rawjson import ABSENT, embedded, fields_of, is_set, text_of


def at(value: Raw, *keys: str) -> Raw:
    for key in keys:
        value = fields_of(value).get(key, ABSENT)
    return value


def first_set(*values: Raw) -> Raw:
    return next(filter(is_set, values), ABSENT)


def first_text(value: Raw, *keys: str) -> str | None:
    members = fields_of(value)
    return next((text for key in keys if (text := text_of(members.get(key, ABSENT))) is not None), None)


def spelled(value: Raw) -> Raw:
    """The JSON that a text spells, or else the value itself."""
    text = text_of(value)
    return (text and embedded(text)) or value


def base64_of(value: Raw) -> str | None:
    """For bytes that went through `JSON.stringify`: a Buffer, or a Uint8Array, whose keys count from 0."""
    members = fields_of(value)
    try:
        if "data" in members:
            numbers = msgspec.json.decode(members["data"], type=list[int])
        else:
            numbers = [int(bytes(members[str(index)])) for index in range(len(members))]
        return base64.b64encode(bytes(numbers)).decode() or None
    except KeyError, ValueError:
        return None

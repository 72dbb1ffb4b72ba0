"""`aui/v0` parts to `ai-sdk/v6`. Each rule returns None for a part too broken to convert."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Raw

from threadshift.formats import media
from threadshift.formats.aui_v0 import schema
from threadshift.formats.blocks.schema import types_of
from threadshift.model.conversion import Conversion
from threadshift.model.message import Part
from threadshift.model.rawjson import EMPTY_TEXT, is_set, is_text, raw

PART_TYPES = types_of(schema.StoredPart)


def _text(part: schema.Text, parent: str, index: int, conversion: Conversion) -> Part | None:
    return Part("text", part.text, provider_metadata=part.provider_metadata) if is_text(part.text) else None


def _reasoning(part: schema.Reasoning, parent: str, index: int, conversion: Conversion) -> Part | None:
    text = part.text
    if part.summary is not UNSET:
        text = text if is_set(text) else EMPTY_TEXT
        if text == EMPTY_TEXT and part.provider_metadata is UNSET:
            text = raw(part.summary)
        else:  # A signature covers the text as it is, even when that is empty.
            conversion.keep(f"{parent}/{index}/unstable_summary")
    if not is_text(text):
        return None
    return Part("reasoning", text, id=part.id, provider_metadata=part.provider_metadata)


def _source(part: schema.Source, parent: str, index: int, conversion: Conversion) -> Part | None:
    source = Part("source-url", source_id=part.id, title=part.title, provider_metadata=part.provider_metadata)
    if part.source_type == "url":
        source.url = part.url
        usable, misplaced = is_text(part.url), ["mediaType", "filename"]
        is_misplaced = part.media_type is not UNSET or part.filename is not UNSET
    else:
        source.type, source.media_type, source.filename = "source-document", part.media_type, part.filename
        usable, misplaced = UNSET not in (part.title, part.media_type), ["url"]
        is_misplaced = bool(part.url)
    if is_misplaced:
        for key in misplaced:
            conversion.keep_field(f"{parent}/{index}/{key}")
    return source if usable else None


def _image(part: schema.Image, parent: str, index: int, conversion: Conversion) -> Part | None:
    if not is_text(part.image):
        return None
    media_type = media.image_type(part.image, None)
    return _file_part(part, media_type, media.as_url(part.image, media_type))


def _file(part: schema.File, parent: str, index: int, conversion: Conversion) -> Part | None:
    if not is_text(part.data):
        return None
    if part.source_type is not UNSET:
        conversion.keep(f"{parent}/{index}/sourceType")
    media_type = media.file_type(part.data, part.mime_type or None)
    url = part.data if part.source_type in ("id", "url") else media.as_url(part.data, media_type)
    return _file_part(part, media_type, url)


def _file_part(part: schema.Image | schema.File, media_type: str, url: Raw) -> Part:
    return Part(
        "file",
        media_type=media_type,
        filename=part.filename,
        url=url,
        provider_metadata=part.provider_metadata,
    )


def _audio(part: schema.Audio, parent: str, index: int, conversion: Conversion) -> Part | None:
    if not is_text(part.audio.data):
        return None
    media_type = f"audio/{part.audio.format}"
    return Part("file", media_type=media_type, url=media.as_url(part.audio.data, media_type))


def _data(part: schema.Data, parent: str, index: int, conversion: Conversion) -> Part | None:
    return Part(f"data-{part.name}", id=part.id, data=part.data)


def _generative_ui(part: schema.GenerativeUi, parent: str, index: int, conversion: Conversion) -> Part | None:
    return Part("data-generative-ui", id=part.id, data=part.spec)


RULES: dict[type, Callable[[Any, str, int, Conversion], Part | None]] = {
    schema.Text: _text,
    schema.Reasoning: _reasoning,
    schema.Source: _source,
    schema.Image: _image,
    schema.File: _file,
    schema.Audio: _audio,
    schema.Data: _data,
    schema.GenerativeUi: _generative_ui,
}

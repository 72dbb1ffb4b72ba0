"""Images, sounds and documents."""

import base64

from msgspec import UNSET, Raw

from threadshift.formats import media
from threadshift.formats.blanks import is_filled, keep_filled
from threadshift.formats.blocks.schema import Document, File, Image, ImageUrl, InputAudio, PlainText
from threadshift.formats.step import Step, add_metadata
from threadshift.model.conversion import child
from threadshift.model.findings import Finding
from threadshift.model.message import Part
from threadshift.model.rawjson import ABSENT, decode_text, is_text, raw, text_of

PDF = "application/pdf"
PLAIN_TEXT = "text/plain"


def file_part(payload: Raw, declared: str | None, is_image: bool, name: str | None = None) -> Part:
    media_type = (media.image_type if is_image else media.file_type)(payload, declared)
    return Part("file", media_type=media_type, filename=name or UNSET, url=media.as_url(payload, media_type))


def data_url(data: bytes, media_type: str | None) -> Raw:
    encoded = base64.b64encode(data).decode()
    return raw(f"data:{media_type};base64,{encoded}" if media_type else encoded)


def image_url(block: ImageUrl, pointer: str, step: Step) -> Part:
    link = block.image_url
    step.parts.append(
        part := file_part(raw(link if isinstance(link, str) else link.url), None, is_image=True)
    )
    if not isinstance(link, str) and link.detail:
        add_metadata(part, "openai", "imageDetail", raw(link.detail))
    return part


def input_audio(block: InputAudio, pointer: str, step: Step) -> Part:
    sound = block.input_audio
    media_type = "audio/mpeg" if sound.format == "mp3" else f"audio/{sound.format}"
    step.parts.append(part := file_part(raw(sound.data), media_type, is_image=False))
    return part


def file(block: File, pointer: str, step: Step) -> Part | None:
    payloads = _payloads(block)
    key = next((key for key, value in payloads.items() if is_text(value)), None)
    if key is None:
        return None
    payload, source = payloads.pop(key), block.source
    declared = (source.media_type if source else None) or block.mime_type or block.js_mime_type
    is_upload = key.lower().endswith("id")
    if is_upload and not decode_text(payload).startswith("file-"):
        # AI SDK 6 can name only OpenAI's uploads. It would send any other id as the file's bytes.
        step.conversion.note(Finding.UNKNOWN_PART)
        step.parts.append(part := Part("data-file", data=step.conversion.at(pointer)))
        return part
    if key == "text" or (source and source.type == "text") or type(block) is PlainText:
        declared = declared or PLAIN_TEXT
        if key == "text" or source:
            payload = data_url(decode_text(payload).encode(), declared)
    elif not declared and (type(block) is Document or block.file or (is_upload and type(block) is File)):
        declared = media.data_url_type(payload) or PDF  # Both APIs take no other kind without its type.
    name = _name(block)
    step.parts.append(part := file_part(payload, declared, type(block) is Image, name or block.title))
    if declared and declared != part.media_type:
        step.conversion.keep(f"{pointer}/{_type_key(block)}")
    for other, value in (block.metadata or {}).items():
        keep_filled(step.conversion, child(f"{pointer}/metadata", other), value)
    if name and block.title:
        add_metadata(part, "anthropic", "title", raw(block.title))
    for option, value in (("context", block.context), ("citations", block.citations)):
        if is_filled(value):
            add_metadata(part, "anthropic", option, value)
    for other, value in payloads.items():
        keep_filled(step.conversion, f"{pointer}/{other}", value)
    # Without a media type, only the block's type says whether it is a sound, a video or a document.
    if part.media_type == media.BINARY:
        step.conversion.keep(f"{pointer}/type")
    if block.id and block.source_type != "id":
        keep_filled(step.conversion, f"{pointer}/id", block.id)
    return part


def _name(block: File) -> str | None:
    if name := (block.file.filename if block.file else None) or block.filename:
        return name
    for fields in filter(None, (block.extras, block.metadata)):
        if is_text(fields.get("filename", ABSENT)):
            return text_of(fields.pop("filename"))
    return None


def _type_key(block: File) -> str:
    if block.source and block.source.media_type:
        return "source/media_type"
    return "mime_type" if block.mime_type else "mimeType"


def _payloads(block: File) -> dict[str, Raw]:
    """Each place that may hold the file, by its path in the block. The best comes first."""
    payloads = {"base64": block.base64, "data": block.data, "url": block.url, "text": block.text}
    if source := block.source:
        payloads |= {"source/data": source.data, "source/url": source.url, "source/file_id": source.file_id}
    if upload := block.file:
        payloads |= {"file/file_data": upload.file_data, "file/file_id": upload.file_id}
    return payloads | {
        "file_id": block.file_id,
        "fileId": block.js_file_id,
        "id": block.id if block.source_type == "id" else ABSENT,
    }

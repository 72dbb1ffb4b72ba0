"""Text and files, in a message or in a result."""

from threadshift.formats.blanks import keep_filled
from threadshift.formats.blocks.files import file_part
from threadshift.formats.media import BINARY
from threadshift.formats.tanstack_ui.schema import Content, Image, Text
from threadshift.model.conversion import Conversion
from threadshift.model.findings import Finding
from threadshift.model.message import Part
from threadshift.model.rawjson import decode_text, is_text


def content_part(part: Content, pointer: str, conversion: Conversion) -> Part | None:
    if part.metadata:
        keep_filled(conversion, f"{pointer}/metadata", part.metadata)
    if isinstance(part, Text):
        return Part("text", part.content) if is_text(part.content) else None
    source = part.source
    if not is_text(source.value):
        return None
    if source.type == "file" and not decode_text(source.value).startswith("file-"):
        conversion.note(Finding.UNKNOWN_PART)  # AI SDK 6 can name only OpenAI's uploads.
        return Part("data-file", data=conversion.at(pointer))
    made = file_part(source.value, source.mime_type, type(part) is Image)
    keep_filled(conversion, f"{pointer}/source/provider", source.provider)
    if made.media_type == BINARY:  # Then nothing else says whether it is a sound, a video or a document.
        conversion.keep(f"{pointer}/type")
    return made

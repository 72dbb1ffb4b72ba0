"""A tool's result as the model was sent it, as text or as content, to the `output` of its call."""

import re

from msgspec import UNSET, Raw

from threadshift.formats.tool_calls import error_text
from threadshift.model.conversion import Conversion, ToolResult
from threadshift.model.findings import Finding
from threadshift.model.message import Part
from threadshift.model.rawjson import ABSENT, EMPTY_TEXT, decode_text, embedded, is_text, raw, text_of

_OPENS_JSON = re.compile(rb'"(?:\s|\\[nrt])*+[\[{]')
_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 16
_STRING_OR_LONG_INTEGER = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(?<![\d.])(\d{16,}+)(?![.eE])')
_DATA_URL = re.compile(r"data:[^,]*;base64,")


def text_output(text: Raw) -> Raw:
    """The text, or the object or list that it spells if JavaScript would round no integer in that."""
    if not (_OPENS_JSON.match(text) and (parsed := embedded(decode_text(text)))):
        return text
    data = bytes(parsed)
    if _LONG_NUMBER in data.translate(_DIGITS) and any(_STRING_OR_LONG_INTEGER.findall(data)):
        return text
    return parsed


def content_output(parts: list[Part], conversion: Conversion) -> Raw:
    """A lone text is a result like any other. More is spelled as `toModelOutput` returns it."""
    if not parts:
        return EMPTY_TEXT
    if len(parts) == 1 and parts[0].type == "text":
        return text_output(parts[0].text)
    conversion.note(Finding.MODEL_CONTENT)
    return raw({"type": "content", "value": list(map(_content_item, parts))})


def _content_item(part: Part) -> dict[str, object]:
    options = {"providerOptions": part.provider_metadata} if part.provider_metadata else {}
    if part.type == "file":
        return _file_item(part) | options
    if part.type == "custom":
        return {"type": "custom", **options}
    return {"type": "text", "text": part.text or _words_for(part), **options}


def _words_for(part: Part) -> str:
    """Content has no sources or data, so they are spelled out."""
    if part.data:
        return error_text(part.data)
    return "\n".join(words for words in (part.title, part.filename, text_of(part.url)) if words)


def _file_item(part: Part) -> dict[str, object]:
    url, kind = decode_text(part.url), "image" if (part.media_type or "").startswith("image/") else "file"
    name = {} if part.filename is UNSET else {"filename": part.filename}
    if not (envelope := _DATA_URL.match(url)):
        return {"type": f"{kind}-url", "url": part.url, **name}
    return {"type": f"{kind}-data", "data": url[envelope.end() :], "mediaType": part.media_type, **name}


def failure(call_id: str | None, pointer: str, output: Raw, stored: Raw = ABSENT) -> ToolResult:
    """A failed call. The model is sent `stored` again if that is text, and `result` holds what is not."""
    if is_text(output):
        return ToolResult(call_id, pointer, state="output-error", error_text=decode_text(output))
    said = decode_text(stored) if is_text(stored) else error_text(output)
    return ToolResult(call_id, pointer, state="output-error", error_text=said, result=output)

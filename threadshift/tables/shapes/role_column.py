"""A message whose `role` is a column beside `content`. Afterwards `content` holds the whole message."""

import re

from msgspec import Raw

from threadshift.conversion.detect import candidates_of
from threadshift.formats import FORMATS
from threadshift.model.errors import ConversionError
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    EMPTY_TEXT,
    NULL,
    Fields,
    decode_fields,
    decode_text,
    embedded,
    fields_of,
    is_list,
    is_object,
    is_text,
    items_of,
    raw,
    text_of,
    unwrap,
)
from threadshift.tables.columns import plain_name
from threadshift.tables.raw_block import CellKind
from threadshift.tables.rows import Rows

_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant"}
_RESULT_ROLES = ("tool", "function")
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function")
_CONVERTED_ROLES = {"tool": "assistant", "function": "assistant", "data": "assistant", "developer": "system"}
_ATTACHMENTS = "experimental_attachments"
_SIBLINGS = {plain_name(key): key for known in FORMATS.values() for key in known.columns}
_SIBLINGS["attachments"] = _ATTACHMENTS
_OPENS_JSON = re.compile(rb'"(?:\\+")?(?:\s|\\+[nrt])*[\[{]')
# How a stored message or list of parts starts, once it is JSON text in a JSON string.
STORED_AS_TEXT = re.compile(rb'"(?:\[ ?\{ ?\\"type|\{ ?\\"(?:format|parts|role))\\": ?')


def cell_kind(cells: list[Raw]) -> CellKind:
    """A JSON column that was exported as text has quotes around even a plain message."""
    present = [cell for cell in cells if cell not in (NULL, EMPTY_TEXT)]
    if not all(map(is_text, present)):
        return "json"
    values = [embedded(decode_text(cell)) for cell in present]
    is_json = all(is_text(value) or is_list(value) or is_object(value) for value in values)
    return "json_text" if is_json and any(map(is_list, values)) else "text"


def gather(rows: Rows, kind: CellKind) -> list[Raw]:
    """Each row's whole message."""
    contents, as_text, siblings = rows.cells_in("content"), [], sibling_columns(rows)
    for index, (role, cell) in enumerate(
        zip(map(text_of, rows.cells_in("role")), list(contents), strict=True)
    ):
        names = rows.names_of(index)
        if "content" not in names or index in rows.errors:
            continue
        if role is None or "role" not in names:
            contents[index] = rows.open(index, "content", bytes(cell))
        else:
            role = _ROLES.get(role.lower(), role.lower())
            head = {"role": raw(role)} | (siblings_of(siblings, index) if siblings else {})
            if is_text(cell):
                contents[index] = _from_text(rows, index, role, head, cell, kind)
            else:
                contents[index] = _whole(role, head, cell)
            if contents[index] != cell and text_of(cell) != bytes(contents[index]).decode():
                rows.rewrapped.add(index)
        is_text_column = kind != "json" or STORED_AS_TEXT.match(cell) or "role" not in names
        if is_text_column and (is_text(cell) or cell == NULL):
            as_text.append(index)
    rows.store_as_text("content", as_text)
    return contents


def stored_message(rows: Rows, index: int, role: str, cell: Raw) -> Fields:
    """The message in a `content` cell that holds or spells more than what someone said. Otherwise empty."""
    head = {"role": raw(role)}
    if is_text(cell) and _OPENS_JSON.match(cell):
        fields = fields_of(_from_text(rows, index, role, head, cell, "text"))
        return {} if fields.get("content") == cell else fields
    return fields_of(_whole(role, head, cell)) if items_of(cell) or fields_of(cell) else {}


def sibling_columns(rows: Rows) -> dict[str, list[Raw]]:
    """The columns that hold other keys of the message, such as `tool_calls`, by that key."""
    return {key: rows.cells(name) for name in rows.keys() if (key := _sibling_key(name))}  # noqa: SIM118


def siblings_of(columns: dict[str, list[Raw]], index: int) -> Fields:
    found = {key: _sibling(key, cells[index]) for key, cells in columns.items()}
    if not any("url" in fields_of(item) for item in items_of(found.get(_ATTACHMENTS, ABSENT))):
        found.pop(_ATTACHMENTS, None)  # Ids of another table's rows, say.
    return {key: value for key, value in found.items() if value not in (NULL, EMPTY_TEXT, EMPTY_LIST)}


def _sibling_key(name: str) -> str | None:
    """Formats spell a key differently, so a column that matches one exactly keeps its spelling."""
    is_exact = any(name in known.columns for known in FORMATS.values())
    return name if is_exact else _SIBLINGS.get(plain_name(name))


def _sibling(key: str, cell: Raw) -> Raw:
    return (embedded(decode_text(cell)) or cell) if key != "reasoning" and _OPENS_JSON.match(cell) else cell


def _whole(role: str, head: Fields, content: Raw) -> Raw:
    if is_object(content):
        fields = decode_fields(content)
        if (_stated_role(fields) or "kwargs" in fields) and (
            role not in _RESULT_ROLES or _is_message_of(role, fields)
        ):
            return content
        if role not in _RESULT_ROLES and ("parts" in fields or "content" in fields):
            return raw(head | fields)
    return NULL if content == NULL and len(head) == 1 else raw(head | {"content": content})


def _stated_role(fields: Fields) -> str | None:
    """LangChain states it as `type`."""
    stated = text_of(fields.get("role") or fields.get("type", ABSENT))
    return _ROLES.get(stated or "", stated) if "role" in fields or stated in _LANGCHAIN_TYPES else None


def _is_message_of(role: str, fields: Fields) -> bool:
    """Whether an object is a message in the role that its column gives, or what we made of one."""
    stated, has_parts = _stated_role(fields), is_list(fields.get("parts", ABSENT))
    if stated is None:
        return has_parts and role not in _RESULT_ROLES and ("format" in fields or role == "assistant")
    return stated == role or (has_parts and stated == _CONVERTED_ROLES.get(role))


def _from_text(rows: Rows, index: int, role: str, head: Fields, cell: Raw, kind: CellKind) -> Raw:
    """Text is what someone said, unless it spells a stored message: people and tools write JSON too."""
    if kind == "json_text" and is_text(inner := embedded(decode_text(cell))):
        cell = inner
    said = raw(head | {"content": cell})
    if not _OPENS_JSON.match(cell):
        return said
    try:
        value, _ = unwrap(bytes(cell), "content")
    except ConversionError:
        is_damaged = STORED_AS_TEXT.match(cell) and (
            kind == "json_text" or b'\\"parts\\"' in bytes(cell)[:40]
        )
        return rows.open(index, "content", bytes(cell)) if is_damaged else said
    found = candidates_of(_whole(role, head, value))
    if is_object(value):
        is_stored = bool(found.tags) and _is_message_of(role, decode_fields(value))
    elif parts := found.outline.all_parts:
        is_parts = bool(found.tags) or (found.is_foreign and role not in _RESULT_ROLES)
        is_stored = is_parts and all(part.type for part in parts)
    else:
        is_stored = kind == "json_text"
    return _whole(role, head, rows.open(index, "content", bytes(cell))) if is_stored else said

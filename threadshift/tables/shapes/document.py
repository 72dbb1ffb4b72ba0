"""A JSON document that is a chat, or holds lists of chats or of rows. It goes back together as it was."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct, field

from threadshift.conversion.detect import candidates_of
from threadshift.model.rawjson import (
    ABSENT,
    Fields,
    decode_fields,
    decode_items,
    fields_of,
    is_list,
    is_object,
    items_of,
    text_of,
)
from threadshift.tables.columns import NO_COLUMN, Overrides, resolve
from threadshift.tables.shapes.elements import Element, element_of, elements_of

_UNIQUE_KEY = re.compile(r"(?=.*[0-9])[\w-]{16,}")  # A shorter key may name another chat in the next file.
_MAX_DEPTH = 4
_INDENT = re.compile(rb"\s*[\[{]\r?\n([ \t]+)")


class _Slot:
    """The place of some rows: a `list` of them, one `row`, or an `array` of messages that was made a row."""

    def __init__(self, kind: Literal["list", "row", "array"], rows: range) -> None:
        self.kind, self.rows = kind, rows


class Document(Struct):
    tree: Any = None  # The document, with slots where its rows were.
    lines: list[bytes] = field(default_factory=list)
    # For each row that is one chat: its id, or else its keys, each after a slash, to follow the file's name.
    thread_names: dict[int, str] = field(default_factory=dict)
    key: str = "messages"  # The column that holds an array which was made a row.
    indent: bytes = b""
    ending: bytes = b""

    def pack(self, packed: Mapping[int, bytes], folded: set[int]) -> bytes:
        """A row that was neither packed nor folded could not be read, and stays as it was."""

        def fill(slot: _Slot) -> Any:
            rows = [
                Raw(packed.get(row) or self.lines[row])
                for row in slot.rows
                if row in packed or row not in folded
            ]
            if slot.kind == "array":
                return Raw(bytes(rows[0])[len(_opening(self.key)) : -1])
            return rows if slot.kind == "list" else rows[0]

        text = msgspec.json.encode(self.tree, enc_hook=fill)
        with suppress(msgspec.DecodeError):  # What stays as it was may not be strict JSON.
            text = msgspec.json.format(text, indent=len(self.indent)) if self.indent else text
        if self.indent.startswith(b"\t"):
            text = re.sub(rb"(?m)^ +", lambda spaces: b"\t" * len(spaces[0]), text)
        return text + self.ending


def _opening(key: str) -> bytes:
    return b"{%b:" % msgspec.json.encode(key)


def as_thread_row(array: bytes, overrides: Overrides) -> bytes:
    return b"%b%b}" % (_opening(dict(overrides).get("messages", "messages")), array)


def cut(value: Raw, text: bytes, overrides: Overrides, stored: Callable[[Raw], bytes]) -> Document | None:
    """None if `value` is a plain table, or holds no messages. `stored` gives a value's bytes, on one line."""
    items = items_of(value)
    own = elements_of(items, overrides) if is_list(value) else element_of(fields_of(value), overrides)
    if own is Element.ROW:
        return None
    indent = _INDENT.match(text)
    document = Document(key=dict(overrides).get("messages", "messages"))
    document.indent, document.ending = indent[1] if indent else b"", b"\n" * text.endswith(b"\n")
    cutter = _Cutter(document, overrides, stored)
    document.tree = (
        cutter.cut_list(value, items, own) if is_list(value) else cutter.cut(value, (), None, None)
    )
    return document if document.lines else None


def thread_ids_of(document: Document, chat_id: str) -> dict[int, str]:
    names = document.thread_names.items()
    return {row: chat_id + name if name[:1] in ("", "/") else name for row, name in names}


class _Cutter:
    def __init__(self, document: Document, overrides: Overrides, stored: Callable[[Raw], bytes]) -> None:
        self._document, self._overrides, self._stored = document, overrides, stored
        self._names: set[str] = set()

    def cut(self, value: Raw, path: tuple[str, ...], owner: str | None, element: int | None) -> Any:
        """`owner` is the id of the object around `value`, and `element` the depth of the list item around it.

        Deep in a list's item only tables are looked for: a chat there is part of some other tool's record.
        """
        depth = len(path)
        if depth <= _MAX_DEPTH and is_object(value):
            fields = decode_fields(value)
            if element is None and self._is_chat(fields):
                return self._slot("row", [self._stored(value)], self._name(path, None))
            own_id = text_of(fields.get("id", ABSENT))
            return {key: self.cut(member, (*path, key), own_id, element) for key, member in fields.items()}
        if depth <= _MAX_DEPTH and is_list(value):
            items = decode_items(value)
            kind = elements_of(items, self._overrides, in_thread=owner is not None)
            return self.cut_list(value, items, kind, path, owner, element)
        return Raw(self._stored(value))

    def cut_list(
        self,
        value: Raw,
        items: list[Raw],
        kind: Element | None,
        path: tuple[str, ...] = (),
        owner: str | None = None,
        element: int | None = None,
    ) -> Any:
        depth = len(path)
        if kind is Element.THREAD or (kind is Element.ROW and self._holds_messages(items, path)):
            return self._slot("list", list(map(self._stored, items)))
        is_chat = kind is Element.MESSAGE and (not depth or any(map(_is_turn, items)))
        if (element is None or depth <= element + 1) and (is_chat or not (items or depth)):
            line = as_thread_row(self._stored(value), self._overrides)
            return self._slot("array", [line], self._name(path, owner))
        if kind is None:
            within = depth + 1 if element is None else element
            return [self.cut(item, (*path, str(n)), None, within) for n, item in enumerate(items)]
        return Raw(self._stored(value))

    def _name(self, path: tuple[str, ...], owner: str | None) -> str:
        if not owner and path and _UNIQUE_KEY.fullmatch(path[-1]):
            owner = path[-1]
        name = owner if owner and owner not in self._names else "".join(f"/{key}" for key in path)
        self._names.add(name)
        return name

    def _slot(
        self, kind: Literal["list", "row", "array"], lines: list[bytes], name: str | None = None
    ) -> _Slot:
        rows = range(len(self._document.lines), len(self._document.lines) + len(lines))
        self._document.lines += lines
        if name is not None:
            self._document.thread_names[rows[0]] = name
        return _Slot(kind, rows)

    def _is_chat(self, fields: Fields) -> bool:
        """Stored rows under `messages` are a table, unless they take their thread from this object."""
        names = resolve(tuple(fields), self._overrides)
        if element_of(fields, self._overrides) is not Element.THREAD:
            return False
        items = items_of(fields[names["messages"]])
        has_id = "id" in names or "thread_id" in names
        kind = elements_of(items, self._overrides, has_id)
        if kind is not Element.ROW:
            return kind is not Element.THREAD
        has_threads = "thread_id" in resolve(tuple(fields_of(items[0])), self._overrides)
        return has_id and not has_threads

    def _holds_messages(self, items: list[Raw], path: tuple[str, ...]) -> bool:
        """An app's other tables, such as notes or documents, may have a `content` column too."""
        if "messages" in resolve(path[-1:], self._overrides):
            return True
        for fields in map(fields_of, items[:8]):
            names = resolve(tuple(fields), self._overrides)
            content = bytes(fields.get(names.get("content", NO_COLUMN), ABSENT))
            if (
                "role" in names
                or "thread_id" in names
                or b'"role' in content
                or _is_message(Raw(content or b"0"))
            ):
                return True
        return False


def _is_turn(value: Raw) -> bool:
    """A list of system prompts is no chat."""
    return _is_message(value) and candidates_of(value).outline.role != "system"


def _is_message(value: Raw) -> bool:
    found = candidates_of(value)
    return bool(found.tags) or (found.is_foreign and bool(found.outline.role))

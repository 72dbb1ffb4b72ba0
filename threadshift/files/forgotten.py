"""Takes forgotten threads out of a block of rows, and out of the document around them."""

import re
from collections import defaultdict
from collections.abc import Callable, Container
from copy import copy
from itertools import accumulate, compress
from typing import Any

import pyarrow as pa
from msgspec import Raw
from msgspec.structs import replace

from threadshift.model.rawjson import (
    EMPTY_LIST,
    decode_exact,
    decode_fields,
    decode_items,
    encode,
    is_list,
    is_object,
)
from threadshift.tables.columns import NO_COLUMN, Overrides, resolve
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.shapes.document import Document
from threadshift.tables.shapes.shape import Shape
from threadshift.tables.unpack import survey, thread_name, unpack
from threadshift.tables.values import as_text, as_texts

# A key and its value, also inside JSON text, in a row that is too damaged to parse.
_CELL = re.compile(rb'"([\w -]+)\\*"\s*:\s*(?:\\*"([^"\\]+)\\*"|([0-9]+)\s*[,}])')
_CELLS_LOOKED_AT = 64
_TABLE_OF_THREADS = re.compile("thread|chat|conversation|session", re.IGNORECASE)
_NAMED_BY_PLACE = re.compile(r"(?=/).*/[0-9]+(?:/|$)")  # Such a chat must not move up in its list.
_GONE = object()


def thread_of_damaged(row: bytes, overrides: Overrides, source: str | None) -> str | None:
    """A row that names no thread belongs to its `source`, since a file with no thread column is one."""
    cells: dict[str, str] = {}
    for cell, _ in zip(_CELL.finditer(row), range(_CELLS_LOOKED_AT), strict=False):
        cells.setdefault(cell[1].decode(), (cell[2] or cell[3]).decode(errors="replace"))
    names = resolve(tuple(cells), overrides)
    holds_thread = b'"messages' in row or "messages" in dict(overrides)
    column = names.get("thread_id") or (names.get("id", NO_COLUMN) if holds_thread else NO_COLUMN)
    return cells.get(column) or source


def shape_of(raw_block: RawBlock) -> Shape:
    return unpack(raw_block, raw_block.hints or survey(raw_block)[0])


def without_threads(raw_block: RawBlock, threads: Container[str]) -> RawBlock:
    """The other rows keep their positions."""
    shape = shape_of(raw_block)
    return without_messages(raw_block, shape, threads, lambda index: shape.thread_ids[index] in threads)


def without_messages(
    raw_block: RawBlock, shape: Shape, threads: Container[str], is_gone: Callable[[int], bool]
) -> RawBlock:
    """Rows and parts of a document that hold no message go by `threads`. Returns the block if none goes."""
    overrides = raw_block.input_options.columns
    by_row, sources = defaultdict(list), raw_block.origins().sources
    for index, thread_id in enumerate(shape.thread_ids):
        row = shape.row_of(index)
        if thread_id is None and index in shape.errors:
            named = thread_name(raw_block, shape, index)
            by_row[row].append(
                (named or thread_of_damaged(shape.original(index), overrides, sources[row])) in threads
            )
        else:
            by_row[row].append(is_gone(index))
    kept, mixed = [], {}
    row_ids = list(zip(*(as_texts(shape.rows.values(role)) for role in ("thread_id", "id")), strict=True))
    for row, (thread_id, row_id) in enumerate(row_ids):
        marks = by_row.get(row) or [(thread_id or row_id or raw_block.thread_names.get(row)) in threads]
        if not all(marks):
            kept.append(row)
            if any(marks):
                mixed[row] = marks
    left = _without_items(raw_block, shape, mixed) if mixed else raw_block
    if left.document:
        left = replace(
            left, document=_document_of(replace(left.document, lines=left.lines), kept, threads, overrides)
        )
    if left is raw_block and len(kept) == len(row_ids):
        return raw_block
    return _with_rows(replace(left, unpacked=None), kept)


def _without_items(raw_block: RawBlock, shape: Shape, mixed: dict[int, list[bool]]) -> RawBlock:
    """For the pages of an API, each of which holds the messages of several threads."""
    lines, batch = list(raw_block.lines), raw_block.batch
    arrays = {role: shape.rows.documents(role) for role in ("content", "messages") if shape.rows.has(role)}
    columns: dict[str, list[Any]] = {}
    for row, marks in mixed.items():
        names = shape.rows.names_of(row)
        role = "messages" if "messages" in names else "content"
        name, stays = names[role], [not gone for gone in marks]
        text = encode(list(compress(decode_items(arrays[role][row]), stays)))
        if batch is None:
            cells = shape.rows.fields(row)
            cell = Raw(text) if is_list(cells[name]) else text.decode()
            lines[row] = encode({**cells, name: cell}) + b"\n" * lines[row].endswith(b"\n")
        else:
            values = columns[name] = columns.get(name) or batch[name].to_pylist()
            values[row] = (
                list(compress(values[row], stays)) if isinstance(values[row], list) else text.decode()
            )
    if batch is not None:
        for name, values in columns.items():
            field = batch.schema.field(name)
            batch = batch.set_column(batch.schema.get_field_index(name), field, pa.array(values, field.type))
    return replace(raw_block, lines=lines, batch=batch, positions=raw_block.origins().positions)


def _with_rows(raw_block: RawBlock, kept: list[int]) -> RawBlock:
    positions, replayed = raw_block.origins().positions, raw_block.replayed
    return replace(
        raw_block,
        lines=[raw_block.lines[row] for row in kept] if raw_block.lines else [],
        joined=None,
        batch=None
        if raw_block.batch is None
        else raw_block.batch.take(kept)
        if kept
        else raw_block.batch[:0],
        errors={new: raw_block.errors[old] for new, old in enumerate(kept) if old in raw_block.errors},
        positions=[positions[row] for row in kept],
        replayed=replayed and [replayed[row] for row in kept],
        thread_names={
            new: raw_block.thread_names[old] for new, old in enumerate(kept) if old in raw_block.thread_names
        },
    )


def _document_of(
    document: Document, kept: list[int], threads: Container[str], overrides: Overrides
) -> Document:
    """Besides a thread's rows, its title and the like go, from the tables that lie beside them."""
    staying = set(kept)
    keeps_places = any(map(_NAMED_BY_PLACE.match, document.thread_names.values()))
    starts = list(accumulate((row in staying for row in range(len(document.lines))), initial=0))

    def is_about_thread(members: dict[str, Any], key: str) -> bool:
        names = resolve(tuple(members), overrides)
        name = names.get("thread_id") or (names.get("id") if _TABLE_OF_THREADS.search(key) else None)
        return isinstance(cell := members.get(name or ""), Raw) and as_text(decode_exact(cell)) in threads

    def prune(node: Any, key: str) -> Any:
        if isinstance(node, Raw):
            if not is_list(node):
                return node
            items = decode_items(node)
            others = [i for i in items if not (is_object(i) and is_about_thread(decode_fields(i), key))]
            return node if len(others) == len(items) else others
        if isinstance(node, list):
            items = [prune(item, key) for item in node]
            if keeps_places:
                return [EMPTY_LIST if item is _GONE else item for item in items]
            return [item for item in items if item is not _GONE]
        if isinstance(node, dict):
            members = {name: prune(member, name) for name, member in node.items()}
            members = {
                name: member
                for name, member in members.items()
                if member is not _GONE and (name not in threads or _has_rows(member))
            }
            return _GONE if is_about_thread(node, key) and not _has_rows(members) else members
        slot = copy(node)
        slot.rows = range(starts[node.rows.start], starts[node.rows.stop])
        return slot if slot.rows or slot.kind == "list" else _GONE

    return replace(document, tree=prune(document.tree, ""), lines=[document.lines[row] for row in kept])


def _has_rows(node: Any) -> bool:
    if isinstance(node, dict | list):
        return any(map(_has_rows, node.values() if isinstance(node, dict) else node))
    return not isinstance(node, Raw) and bool(node.rows)

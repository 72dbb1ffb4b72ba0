"""Takes the messages out of a block of rows, whatever their shape."""

from itertools import islice

from msgspec.structs import replace

from threadshift.conversion.detect import Candidates, candidates_of, likeliest
from threadshift.model.errors import ConversionError, Reason
from threadshift.model.findings import Finding
from threadshift.model.rawjson import BRACE, BRACKET, NULL, decode_items
from threadshift.tables.arrow_rows import ArrowRows
from threadshift.tables.columns import resolve
from threadshift.tables.json_rows import JsonRows, first_bytes
from threadshift.tables.raw_block import Hints, RawBlock
from threadshift.tables.rows import Rows
from threadshift.tables.shapes.elements import elements_of
from threadshift.tables.shapes.message_rows import MessageRows
from threadshift.tables.shapes.role_column import cell_kind
from threadshift.tables.shapes.shape import OutputShape, Shape
from threadshift.tables.shapes.thread_rows import ThreadRows

_HINT_ROWS = 32
_HINT_MESSAGES = 64


def unpack(raw_block: RawBlock, hints: Hints, output_shape: OutputShape = "same") -> Shape:
    rows = rows_of(raw_block)
    shape: Shape
    shape = outer = MessageRows(rows, hints)
    heads = outer.heads
    if BRACKET in heads and (threads := _threads(outer, heads, raw_block)):
        shape = ThreadRows(outer, threads, raw_block, hints, output_shape)
        heads = first_bytes(shape.contents)
    if isinstance(rows, ArrowRows) and rows.had_structs:
        shape.findings += [(Finding.STRUCT_CONTENT, row_id) for row_id in shape.ids]
    if not all(shape.thread_ids):
        _fill_thread_ids(shape, raw_block)
    _require_fields(shape, heads)
    return shape


def rows_of(raw_block: RawBlock) -> Rows:
    overrides = raw_block.input_options.columns
    if raw_block.batch is None:
        return JsonRows(raw_block.lines, raw_block.keys, overrides, raw_block.errors, raw_block.joined)
    return ArrowRows(raw_block.batch, overrides)


def _threads(outer: MessageRows, heads: bytes, raw_block: RawBlock) -> set[int]:
    """In a `content` column, a list is a thread only if it holds messages: it could be a list of parts."""

    def holds_thread(row: int) -> bool:
        names = outer.rows.names_of(row)
        if "messages" in names:
            return True
        items = decode_items(outer.contents[row])
        if not items:
            return "id" not in names or "thread_id" not in names
        return bool(elements_of(items, raw_block.input_options.columns)) and any(
            candidates_of(item).outline.role or candidates_of(item).tags for item in items
        )

    return {
        row
        for row, head in enumerate(heads)
        if head == BRACKET and row not in outer.errors and holds_thread(row)
    }


def _fill_thread_ids(shape: Shape, raw_block: RawBlock) -> None:
    """Without a thread column, a file is a thread."""
    if "thread_id" in shape.rows.names and not raw_block.replayed:
        return
    for index, thread_id in enumerate(shape.thread_ids):
        if thread_id is None and index not in shape.errors and not shape.has_thread_column(index):
            origin = raw_block.replayed and raw_block.replayed[shape.row_of(index)]
            shape.thread_ids[index] = (origin.source if origin else raw_block.source) or "unknown"
            shape.findings.append((Finding.NO_THREAD_COLUMN, shape.ids[index]))


def thread_name(raw_block: RawBlock, shape: Shape, index: int) -> str | None:
    """The name that a chat with no id has from its place in a document, even if it cannot be read."""
    return None if shape.ids[index] else raw_block.thread_names.get(shape.row_of(index))


def _require_fields(shape: Shape, heads: bytes) -> None:
    if heads.count(BRACE) < len(heads):
        for index, content in enumerate(shape.contents):
            if content == NULL:
                is_spread = "parts" in shape.rows.names_of(shape.row_of(index))
                shape.errors.setdefault(index, missing("parts" if is_spread else "content"))
    for role, values in (("id", shape.ids), ("thread_id", shape.thread_ids)):
        if not all(values):
            for index in (index for index, value in enumerate(values) if not value):
                shape.errors.setdefault(index, missing(role))


def missing(role: str) -> ConversionError:
    return ConversionError(Reason.MISSING_FIELD, f"the row has no {role}")


def survey(raw_block: RawBlock) -> tuple[Hints, Shape, dict[int, Candidates]]:
    """What a block's first rows say about their file, those rows, and the formats that their messages fit."""
    batch = raw_block.batch
    errors = {row: error for row, error in raw_block.errors.items() if row < _HINT_ROWS}
    first = replace(
        raw_block,
        lines=raw_block.lines[:_HINT_ROWS],
        joined=None,
        batch=None if batch is None else batch[:_HINT_ROWS],
        errors=errors,
    )
    hints = Hints()
    if "role" in resolve(first.keys, first.input_options.columns):
        hints = Hints(content_cells=cell_kind(rows_of(first).cells_in("content")))
    shape, found = unpack(first, hints), {}
    for index in islice(
        (index for index in range(len(shape.ids)) if index not in shape.errors), _HINT_MESSAGES
    ):
        found[index] = candidates_of(shape.contents[index])
        if found[index].is_evidence and len(shape.arrays) == len(first.lines) == 1:
            break  # A lone array is one thread, and no other row needs the hint.
    return replace(hints, format=likeliest(found.values())), shape, found

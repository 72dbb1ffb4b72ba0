"""Checks that a JSON document changed only where its rows are, and reads those."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw

from threadshift.model.errors import ConversionError
from threadshift.model.rawjson import compact, fields_of, is_list, is_object, items_of, parse
from threadshift.state.folder import Folder
from threadshift.tables.columns import Overrides
from threadshift.tables.shapes.document import Document, as_thread_row
from threadshift.verify.evidence import Evidence, Fault
from threadshift.verify.same import same_json
from threadshift.verify.written import WrittenFile, WrittenRow, json_rows, written_rows


def read_document(
    folder: Folder, name: str, source: Document, overrides: Overrides, evidence: Evidence
) -> Iterator[WrittenRow]:
    """The rows of an output document. A missing one has none, and `check_files` reports it."""
    lines = []
    try:
        places = (
            list(_rows_in(source.tree, parse(folder.read(name), "it")[0], overrides))
            if folder.stat(name)
            else []
        )
    except ConversionError as error:
        evidence.add(Fault.CHANGED_FILE, name, None, error.detail)
    else:
        lines = [line for line in places if line is not None]
        if len(lines) < len(places):
            evidence.add(Fault.CHANGED_COLUMN, name, None, "the document differs outside its messages")
    return written_rows(json_rows(lines, overrides), WrittenFile(name))


def _rows_in(tree: Any, value: Raw, overrides: Overrides) -> Iterator[bytes | None]:
    """The rows at the places where the source has its own, and None for each difference elsewhere."""
    if isinstance(tree, Raw):
        if tree != value and not same_json(parse(bytes(tree), "it")[0], value):
            yield None
    elif isinstance(tree, dict):
        members = fields_of(value)
        if not is_object(value) or list(members) != list(tree):
            yield None
        for key in filter(members.__contains__, tree):
            yield from _rows_in(tree[key], members[key], overrides)
    elif isinstance(tree, list):
        items = items_of(value)
        if not is_list(value) or len(items) != len(tree):
            yield None
        for own, item in zip(tree, items, strict=False):
            yield from _rows_in(own, item, overrides)
    elif tree.kind == "list":
        yield from map(compact, items_of(value))
    else:
        yield as_thread_row(compact(value), overrides) if tree.kind == "array" else compact(value)

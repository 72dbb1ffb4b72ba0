"""Compares the columns that a migration must leave alone."""

from contextlib import suppress

from msgspec import UNSET, Raw, ValidationError

from threadshift.model.rawjson import ABSENT, NULL, Fields, decode, text_of
from threadshift.tables.arrow_json import encode_cell
from threadshift.tables.columns import Names, other_columns
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.rows import Cells, Rows
from threadshift.tables.values import as_microseconds
from threadshift.verify.same import same_json


def column_types(raw_block: RawBlock, rows: Rows) -> dict[str, str]:
    """The type of each column that is left alone. Empty unless the rows are Parquet's."""
    if raw_block.batch is None:
        return {}
    schema = raw_block.batch.schema
    return {name: str(schema.field(name).type) for name in other_columns(schema.names, rows.names)}


def as_fields(cells: Cells) -> Fields:
    present = (
        (key, value) for key, value in zip(*cells, strict=True) if value is not UNSET and value is not ABSENT
    )
    return {key: Raw(encode_cell(value)) for key, value in present}


def changed_columns(before: Fields, after: Fields, names: Names, in_parquet: bool) -> list[str]:
    changed = [
        name for name in before | after if not same_cell(before.get(name), after.get(name), in_parquet)
    ]
    # A Parquet column of ids is text if only some of them are numbers.
    ids = [name for role, name in names.items() if role.endswith("id")] if changed and in_parquet else ()
    return [
        name
        for name in changed
        if name not in ids or bytes(before.get(name, NULL)).decode() != text_of(after.get(name, NULL))
    ]


def same_cell(before: Raw | None, after: Raw | None, in_parquet: bool) -> bool:
    if not in_parquet or before == after:
        return before == after or (before is not None and after is not None and same_json(before, after))
    # Parquet has null for an absent key, and its own spelling of a time.
    if same_json(before := before or NULL, after := after or NULL):
        return True
    if b"\\u0000" in bytes(before) and text_of(after) == bytes(before).decode():
        return True  # A JSON column that holds NUL is read as text.
    with suppress(ValidationError):
        times = [as_microseconds(value) for value in map(decode, (before, after)) if isinstance(value, str)]
        return len(times) == 2 and times[0] is not None and times[0] == times[1]
    return False

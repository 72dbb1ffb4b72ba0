"""A row past a limit costs only itself, and no input has to fit in memory."""

import gc
import json
import tracemalloc
import weakref

import pyarrow as pa
import pytest

from tests.inputs.samples import CLEAN, MESSAGES, ROWS, as_csv, as_table, refusal, save, save_parquet
from tests.support import message_row, migrate, write_jsonl
from threadshift.files import document_form, text
from threadshift.files.listing import list_inputs
from threadshift.files.probe import probe
from threadshift.files.reading import read_segments, segments_of
from threadshift.files.source import Sizes
from threadshift.model.rawjson import MAX_DEPTH, MAX_ROW_BYTES
from threadshift.steps.block import unpack_block
from threadshift.steps.convert import convert_block
from threadshift.steps.options import OutputOptions
from threadshift.steps.pack import pack
from threadshift.steps.route import route
from threadshift.tables.columns import InputOptions


def blocks_of(path):
    source = probe(list_inputs([str(path)]).files[0], InputOptions(), "auto", Sizes(), 1).source
    return (raw_block for segments in segments_of(source) for raw_block in read_segments(segments))


def save_with_hole(path, before, size, after):
    with path.open("wb") as file:
        file.write(before)
        file.seek(size, 1)
        file.write(after)
    return path


def nested_row(depth):
    """The row, its content, the list of parts and the part are four levels."""
    data = json.loads("[" * (depth - 4) + "]" * (depth - 4))
    return message_row(
        f"deep{depth}", content={"role": "user", "content": [{"type": "data-x", "data": data}]}
    )


def test_a_row_just_under_the_limit_converts(tmp_path):
    size = MAX_ROW_BYTES - 1000
    source = write_jsonl(tmp_path / "in.jsonl", [*ROWS, message_row("large", "x" * size)])
    assert len(migrate(source, tmp_path / "out").contents()[4]["parts"][0]["text"]) == size


@pytest.mark.parametrize("before", [0, 2])
def test_an_oversized_line_is_stepped_over(before, tmp_path):
    lines = CLEAN.splitlines(keepends=True)
    head, tail = b"".join(lines[:before]), b"".join(lines[before:])
    source = save_with_hole(
        tmp_path / "in.jsonl", head + b'{"id": "', MAX_ROW_BYTES + (1 << 20), b'"}\n' + tail
    )
    output = migrate(source, tmp_path / "out")
    assert output.contents() == MESSAGES
    (letter,) = output.rows("dead_letters")
    assert (letter["reason"], letter["source"], letter["position"]) == ("too_large", str(source), len(head))


def test_an_oversized_line_is_never_held_whole(tmp_path):
    source = save_with_hole(tmp_path / "in.jsonl", CLEAN + b'{"id": "', 4 * MAX_ROW_BYTES, b'"}\n')
    tracemalloc.start()
    rows = sum(len(raw_block.lines) for raw_block in blocks_of(source))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 5
    assert peak < 3 * MAX_ROW_BYTES


def test_an_oversized_parquet_cell_is_a_letter_with_its_id(tmp_path):
    table = as_table([*ROWS, message_row("large", "x" * MAX_ROW_BYTES)])
    output = migrate(save_parquet(tmp_path / "in.parquet", table), tmp_path / "out")
    assert output.contents() == MESSAGES
    (letter,) = output.rows("dead_letters")
    assert (letter["reason"], letter["id"], letter["position"], letter["raw"]) == (
        "too_large",
        "large",
        4,
        None,
    )


def test_a_giant_file_without_a_line_end_is_refused(tmp_path):
    source = save_with_hole(tmp_path / "in.json", b'[{"id": "', 5 << 30, b'"}]')
    assert "export one row a line" in refusal(source)


def test_a_giant_indented_document_is_refused(tmp_path, monkeypatch):
    for module in (text, document_form):
        monkeypatch.setattr(module, "MAX_DOCUMENT_BYTES", 1000)
    assert "export one row a line" in refusal(save(tmp_path / "in.json", json.dumps(ROWS, indent=1)))


def test_nesting_up_to_the_limit_converts(tmp_path):
    rows = [nested_row(MAX_DEPTH), nested_row(MAX_DEPTH + 1), message_row("brackets", "[{" * 1000)]
    bottomless = json.dumps(message_row("bottomless", content="?")).replace('"?"', "[" * 100_000)
    source = save(tmp_path / "in.jsonl", "\n".join([*map(json.dumps, rows), bottomless]))
    output = migrate(source, tmp_path / "out")
    assert [row["id"] for row in output.rows()] == ["deep200", "brackets"]
    assert [(row["id"], row["reason"]) for row in output.rows("dead_letters")] == [
        ("deep201", "too_deep"),
        (None, "too_deep"),
    ]


def test_nesting_is_limited_in_every_form(tmp_path):
    rows = [ROWS[0] | nested_row(300), *ROWS]
    save(tmp_path / "in/a.csv", as_csv(rows))
    save(tmp_path / "in/b.json", json.dumps(rows))
    save_parquet(tmp_path / "in/c.parquet", as_table(rows))
    output = migrate(tmp_path / "in", tmp_path / "out")
    assert output.contents() == MESSAGES * 3
    assert output.manifest["reasons"] == {"too_deep": 3}


@pytest.mark.parametrize("repeated", [False, True])
def test_one_huge_row_group_is_read_in_batches(repeated, tmp_path):
    """A repeated value is stored once, so the file does not say how large its rows are."""
    texts = [
        json.dumps(message_row("m", f"{0 if repeated else n}{'x' * 200_000}")["content"]) for n in range(400)
    ]
    table = pa.table({"id": list(map(str, range(400))), "format": ["aui/v0"] * 400, "content": texts})
    source = save_parquet(tmp_path / "in.parquet", table, write_batch_size=4)
    del table
    before, rows = pa.total_allocated_bytes(), 0
    for raw_block in blocks_of(source):
        rows += len(raw_block.batch)
        assert pa.total_allocated_bytes() - before < 20 << 20
    assert rows == 400


def test_a_block_with_bad_rows_is_freed_at_once(tmp_path):
    bad = [
        {"content": {}},
        {"content": "{"},
        {"format": "x"},
        {"format": None, "content": {}},
        {"content": [{"role": 1}], "format": None},
    ]
    source = write_jsonl(tmp_path / "in.jsonl", [*ROWS, *(message_row("bad") | change for change in bad)])
    source.write_bytes(source.read_bytes() + b"{\n")
    (raw_block,) = blocks_of(source)
    gc.disable()
    try:
        options = OutputOptions()
        block = convert_block(route(unpack_block(raw_block), options.conversion), options)
        assert len(pack(block, options).dead_letters) == len(bad) + 1
        rows = weakref.ref(block.shape.rows)
        del block
        assert rows() is None
    finally:
        gc.enable()

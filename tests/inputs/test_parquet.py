"""Parquet in and out: columns, types, values and order are kept."""

import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.inputs.samples import (
    MESSAGES,
    MIGRATED,
    ROWS,
    SMALL_PIECES,
    as_table,
    save,
    save_parquet,
    text_message,
    written_table,
)
from tests.runs.memory import peak_megabytes
from tests.support import COMMAND, EXPORTS, as_object, corpus, message_row, migrate, run, write_jsonl
from threadshift.files.listing import list_inputs
from threadshift.files.parquet_form import parquet_layout, parquet_segments, read_batches
from threadshift.files.source import Sizes, Source
from threadshift.tables.columns import InputOptions

TEXTS = pa.array([json.dumps(row["content"]) for row in ROWS])
UUIDS = [uuid.UUID(int=2**127 + number) for number in range(4)]
OTHER_COLUMNS = {
    "small": pa.array([1, None, 3, 4], pa.int8()),
    "unsigned": pa.array([2**64 - 1] * 4, pa.uint64()),
    "ratio": pa.array([0.1, float("inf"), None, 2], pa.float32()),
    "price": pa.array([Decimal("12345678901234567890.123456789")] * 4),
    "blob": pa.array([b"\xff\x00", b"text", None, b""]),
    "day": pa.array([date(2026, 3, 4)] * 4),
    "exact_time": pa.array([1772618400123456789] * 4, pa.timestamp("ns", "Europe/Paris")),
    "local_time": pa.array([1772618400123] * 4, pa.timestamp("ms")),
    "waited": pa.array([1500] * 4, pa.duration("ms")),
    "user": pa.array([value.bytes for value in UUIDS], pa.uuid()),
    "plan": pa.array(["free", "pro", None, "pro"]).dictionary_encode(),
    "labels": pa.array([["a"], [], None, ["b", None]]),
    "client": pa.array([{"os": "mac", "version": None}] * 3 + [None]),
    "flags": pa.array([[("beta", 1)]] * 4, pa.map_(pa.string(), pa.int32())),
    "settings": pa.array(['{"a":1}', None, '"text"', "[]"], pa.json_()),
    "nothing": pa.nulls(4),
}


def stored(path):
    return pq.ParquetFile(path).read()


def cells(column):
    """Python's times have no nanoseconds."""
    return (column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column).to_pylist()


@pytest.mark.parametrize("source_format", ["jsonl", "parquet"])
@pytest.mark.parametrize("output_format", ["jsonl", "parquet"])
def test_every_direction_gives_the_same_rows(source_format, output_format, tmp_path):
    rows = [{key: row[key] for key in ROWS[0]} | {"n": n} for n, row in enumerate(corpus(120))]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    expected = migrate(source, tmp_path / "expected")
    if source_format == "parquet":
        source = save_parquet(tmp_path / "in.parquet", as_table(rows), row_group_size=50)
    sizes = ("--block-bytes=4000", "--segment-bytes=30000")
    output = migrate(source, tmp_path / "out", "--output-format", output_format, *sizes)
    written = [row | {"content": as_object(row["content"])} for row in output.rows()]
    assert [list(row.items()) for row in written] == [list(row.items()) for row in expected.rows()]
    assert output.manifest["counts"] == expected.manifest["counts"]
    assert len(list((output.path / "messages").glob(f"*.{output_format}"))) > 1


@pytest.mark.parametrize(
    "kind",
    [
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.json_(),
        pa.dictionary(pa.int32(), pa.string()),
    ],
    ids=str,
)
def test_types_are_kept_around_a_dead_letter(kind, tmp_path):
    table = as_table(**OTHER_COLUMNS)
    for name in ("content",) if kind == pa.json_() else ("id", "thread_id", "format", "content"):
        values = table[name].to_pylist()
        values[2] = "{" if name == "content" else values[2]
        table = table.set_column(table.column_names.index(name), name, pa.array(values).cast(kind))
    source = save_parquet(tmp_path / "in.parquet", table)
    output = migrate(source, tmp_path / "out")
    before, after = stored(source), written_table(output)
    assert after.schema == before.schema
    assert list(map(json.loads, after["content"].to_pylist())) == [MESSAGES[0], MESSAGES[1], MESSAGES[3]]
    for name in set(table.column_names) - {"format", "content"}:
        assert cells(after[name]) == cells(before[name][:2]) + cells(before[name][3:])
    (letter,) = output.rows("dead_letters")
    assert (letter["id"], letter["position"], json.loads(letter["raw"])["id"]) == ("m3", 2, "m3")


def test_types_as_json(tmp_path):
    ids = pa.array([row["id"].encode() for row in ROWS])
    source = save_parquet(tmp_path / "in.parquet", as_table(id=ids, **OTHER_COLUMNS))
    output = migrate(source, tmp_path / "out", "--output-format=jsonl")
    (file,) = (output.path / "messages").iterdir()
    first = json.loads(file.read_bytes().splitlines()[0], parse_float=Decimal)
    assert {name: first[name] for name in ("id", *OTHER_COLUMNS)} == {
        "id": "m1",
        "small": 1,
        "unsigned": 2**64 - 1,
        "ratio": pytest.approx(Decimal("0.1")),
        "price": Decimal("12345678901234567890.123456789"),
        "blob": "/wA=",
        "day": "2026-03-04",
        "exact_time": "2026-03-04T10:00:00.123456789Z",
        "local_time": "2026-03-04T10:00:00.123",
        "waited": "1500",
        "user": str(UUIDS[0]),
        "plan": "free",
        "labels": ["a"],
        "client": {"os": "mac", "version": None},
        "flags": {"beta": 1},
        "settings": {"a": 1},
        "nothing": None,
    }


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16), pa.binary(), pa.int64()], ids=str)
def test_ids_of_other_types_link_parents_and_survive_folding(kind, tmp_path):
    ids = [number if kind == pa.int64() else value.bytes for number, value in enumerate(UUIDS)]
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    contents = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": None, "toolCalls": [call]},
        {"role": "tool", "toolCallId": "c1", "content": "1"},
        {"role": "assistant", "content": "Done"},
    ]
    table = as_table(
        id=pa.array(ids, kind),
        thread_id=pa.array([ids[1]] * 4, kind),
        parent_id=pa.array([None, *ids[:3]], kind),
        format=["tanstack-ai/v1"] * 4,
        content=list(map(json.dumps, contents)),
    )
    output = migrate(save_parquet(tmp_path / "in.parquet", table), tmp_path / "out")
    after = written_table(output)
    assert after.schema == table.schema
    assert after["parent_id"].to_pylist() == [None, *table["id"].to_pylist()[:2]]
    assert output.manifest["findings"] == {}


def test_columns_that_pandas_made_floats(tmp_path):
    table = as_table(id=[1, 2, 3, 4], parent_id=[None, 1.0, 2.0, 3.0], format=pa.nulls(4, pa.float64()))
    output = migrate(save_parquet(tmp_path / "in.parquet", table), tmp_path / "out")
    assert [row["format"] for row in output.rows()] == ["ai-sdk/v6"] * 4
    assert output.manifest["findings"] == {}


@pytest.mark.parametrize("last", [datetime(2026, 3, 5), datetime(9999, 12, 31)])
def test_int96_times(last, tmp_path):
    times = [datetime(2026, 3, 4, 10, 0, second, 120) for second in range(3)] + [last]
    source = save_parquet(tmp_path / "in.parquet", as_table(created_at=times), flavor="spark")
    output = migrate(source, tmp_path / "out")
    (file,) = (output.path / "messages").iterdir()
    written = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
    assert written.schema.column(4).physical_type == "INT96"
    assert written.read()["created_at"].to_pylist() == times
    assert output.rows("threads")[0]["last_message_at"] == last.replace(tzinfo=UTC)


def test_a_spark_folder_with_partitions(tmp_path):
    for row in ROWS:
        folder = tmp_path / f"in/day={row['id']}/thread_id=t1"
        save_parquet(folder / "part-0.snappy.parquet", as_table([row]).drop_columns("thread_id"))
        save(folder / ".part-0.snappy.parquet.crc", b"crc\0")
    save(tmp_path / "in/_SUCCESS", b"")
    rows = migrate(tmp_path / "in", tmp_path / "out").rows()
    assert sorted((row | {"content": json.loads(row["content"])} for row in rows), key=lambda r: r["id"]) == [
        row | {"day": row["id"]} for row in MIGRATED
    ]


def test_content_inferred_as_a_struct(tmp_path):
    output = migrate(EXPORTS / "struct.parquet", tmp_path)
    assert output.contents() == MESSAGES
    assert output.manifest["findings"] == {"struct_content": 4}


def test_spread_messages_keep_their_other_columns(tmp_path):
    file = {"url": "https://example.com/a", "name": "a.png", "contentType": "image/png"}
    parts = json.dumps(text_message("Hi")["parts"])
    table = pa.table({"id": ["m1"], "chatId": ["t1"], "role": ["user"], "parts": [parts]})
    source = save_parquet(tmp_path / "in.parquet", table.append_column("attachments", [[[file]]]))
    after = written_table(migrate(source, tmp_path / "out"))
    assert after.schema == stored(source).schema
    assert [part["type"] for part in json.loads(after["parts"][0].as_py())] == ["text", "file"]


@pytest.mark.parametrize("shape", ["same", "rows"])
def test_a_thread_row_keeps_its_types(shape, tmp_path):
    threads = {
        "id": pa.array([value.bytes for value in UUIDS], pa.uuid()),
        "created_at": OTHER_COLUMNS["exact_time"],
        "messages": [json.dumps([text_message("Hi") | {"id": f"m{n}"}]) for n in range(4)],
    }
    source = save_parquet(tmp_path / "in.parquet", pa.table(threads | OTHER_COLUMNS))
    before, after = stored(source), written_table(migrate(source, tmp_path / "out", f"--shape={shape}"))
    for name in OTHER_COLUMNS:
        assert (name, after[name].type) == (name, before[name].type)
        assert cells(after[name]) == cells(before[name])
    if shape == "same":
        assert after.drop_columns("messages").schema == before.drop_columns("messages").schema
        assert (after["id"], after["created_at"]) == (before["id"], before["created_at"])
    else:
        assert after["id"].to_pylist() == ["m0", "m1", "m2", "m3"]
        assert after["thread_id"] == before["id"]
        assert after["thread_created_at"] == after["created_at"] == before["created_at"]


def test_invalid_text_costs_only_its_row(tmp_path):
    texts = [text.encode().replace(b"Thanks", b"caf\xe9") for text in TEXTS.to_pylist()]
    source = save_parquet(tmp_path / "in.parquet", as_table(content=pa.array(texts).view(pa.string())))
    output = migrate(source, tmp_path / "out")
    assert [row["id"] for row in output.rows()] == ["m1", "m2", "m4"]
    assert [(row["id"], row["reason"]) for row in output.rows("dead_letters")] == [("m3", "invalid_encoding")]


def test_inputs_with_different_schemas_lose_no_column(tmp_path):
    save_parquet(tmp_path / "in/a.parquet", as_table(ROWS[:2], rating=[1, 2]))
    save_parquet(tmp_path / "in/b.parquet", as_table(ROWS[2:3], rating=["good"], team=["x"]))
    write_jsonl(tmp_path / "in/c.jsonl", [ROWS[3] | {"tags": ["y"]}])
    rows = migrate(tmp_path / "in", tmp_path / "out").rows()
    assert [{key: row[key] for key in row.keys() - ROWS[0].keys()} for row in rows] == [
        {"rating": 1},
        {"rating": 2},
        {"rating": "good", "team": "x"},
        {"tags": '["y"]'},
    ]


def test_stray_keys_reach_parquet_with_their_values(tmp_path):
    strays = {
        "late": "true",
        "mixed": '"seven"',
        "huge": str(10**30),
        "precise": "0.10000000000000000000001",
        "fraction": "1.50",
        'a "b".c': "1",
    }
    rows = [json.dumps(message_row(f"m{n}", mixed=7)) for n in range(40)]
    rows[-1] = json.dumps(message_row("last"))[:-1] + "".join(
        f",{json.dumps(k)}:{v}" for k, v in strays.items()
    )
    source = save(tmp_path / "in.jsonl", "\n".join(rows) + "}")
    first, *_, last = migrate(source, tmp_path / "out", "--output-format=parquet", SMALL_PIECES[0]).rows()
    assert (first["mixed"], first["late"]) == ("7", None)
    assert {key: last[key] for key in strays} == strays | {"late": True, "fraction": 1.5, 'a "b".c': 1}


def test_mixed_text_and_integer_ids_become_plain_text(tmp_path):
    rows = [message_row("a", parent_id=None), message_row(2, parent_id="a"), message_row(10**20, parent_id=2)]
    rows = [{"key": row.pop("id")} | row for row in rows]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    after = written_table(migrate(source, tmp_path / "out", "--output-format=parquet", "--column=id=key"))
    assert after["key"].to_pylist() == ["a", "2", str(10**20)]
    assert after["parent_id"].to_pylist() == [None, "a", "2"]
    assert run("verify", tmp_path / "out").status == 0


def repeated(size, rows):
    """Short values first, so that no sample shows the long one."""
    texts = [json.dumps(message_row("m", text)["content"]) for text in ("", "y" * size)]
    return pa.DictionaryArray.from_arrays([None] * 70 + [0] * 16 + [1] * rows, texts)


def batch_sizes(path):
    (file,) = list_inputs([str(path)]).files
    source = Source(file, parquet_layout(file.path), InputOptions(), Sizes(), 1)
    return [len(batch) for segments in parquet_segments(source, 1) for *_, batch in read_batches(segments)]


DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
WAYS_TO_REPEAT = {
    "text": (lambda values: values, {"store_schema": False}),
    "dictionary": (lambda values: values, {}),
    "json": (lambda values: values.dictionary_decode().cast(pa.json_()), {}),
    "struct": (lambda values: pa.StructArray.from_arrays([values], ["a"]), {"store_schema": False}),
    "list": (
        lambda values: pa.ListArray.from_arrays(range(len(values) + 1), values),
        {"store_schema": False},
    ),
    "delta": (lambda values: values.dictionary_decode(), DELTA),
}


@pytest.mark.parametrize("way", WAYS_TO_REPEAT)
def test_a_repeated_value_is_read_a_little_at_a_time(way, tmp_path):
    wrap, options = WAYS_TO_REPEAT[way]
    path = save_parquet(tmp_path / "in.parquet", pa.table({"a": wrap(repeated(200_000, 400))}), **options)
    sizes = batch_sizes(path)
    assert sum(sizes) == 486
    assert max(sizes[1:]) * 200_000 < 18 << 20


def test_one_long_value_does_not_make_every_block_small(tmp_path):
    path = save_parquet(tmp_path / "in.parquet", pa.table({"a": ["y" * 2_000_000, *map(str, range(20_000))]}))
    assert len(batch_sizes(path)) < 15


@pytest.mark.parametrize(("size", "rows"), [(500_000, 1400), (5_000_000, 140)])
def test_memory_is_bounded_when_a_large_value_repeats(size, rows, tmp_path):
    content = repeated(size, rows)[70:]
    ids = {"id": list(map(str, range(len(content)))), "thread_id": ["t"] * len(content)}
    table = pa.table(ids | {"format": ["aui/v0"] * len(content), "content": content})
    source = save_parquet(tmp_path / "in.parquet", table, store_schema=False)
    assert peak_megabytes(COMMAND, "migrate", source, "--output", tmp_path / "out") < 700  # Of 700 decoded.
    files = (tmp_path / "out/messages").iterdir()
    assert sum(pq.read_metadata(file).num_rows for file in files) == len(content)


def test_ids_of_the_json_type_read_the_same_beside_a_dead_letter(tmp_path):
    table = as_table()
    for name in ("id", "thread_id"):
        spelled = pa.array(map(json.dumps, table[name].to_pylist()), pa.string()).cast(pa.json_())
        table = table.set_column(table.column_names.index(name), name, spelled)
    contents = table["content"].to_pylist()
    table = table.set_column(table.column_names.index("content"), "content", pa.array([*contents[:3], "{"]))
    output = migrate(save_parquet(tmp_path / "in.parquet", table), tmp_path / "out", "--output-format=jsonl")
    assert [(row["thread_id"], row["messages"]) for row in output.rows("threads")] == [("t1", 3)]
    assert [letter["id"] for letter in output.rows("dead_letters")] == ["m4"]


def test_a_thread_without_an_id_among_the_first_rows_is_only_a_dead_letter(tmp_path):
    messages = json.dumps([{"role": "user", "content": "Hi"}])
    table = pa.table({"thread_id": ["t1", None], "messages": [messages, messages]})
    output = migrate(save_parquet(tmp_path / "in.parquet", table), tmp_path / "out")
    assert written_table(output)["thread_id"].to_pylist() == ["t1"]
    assert output.manifest["reasons"] == {"missing_field": 1}


def test_attachments_with_a_null_field_verify_as_jsonl(tmp_path):
    file = {"url": "https://example.com/a.png", "name": "a", "contentType": "image/png"}
    rows = [
        {"id": name, "chatId": "c", **text_message("Hi"), "attachments": [dict(file)]}
        for name in ("m1", "m2")
    ]
    rows[1]["attachments"][0]["name"] = None
    source = save_parquet(tmp_path / "in.parquet", pa.Table.from_pylist(rows))
    output = migrate(source, tmp_path / "out", "--output-format=jsonl")
    assert [row["attachments"] for row in output.rows()] == [row["attachments"] for row in rows]
    assert run("verify", output.path).status == 0

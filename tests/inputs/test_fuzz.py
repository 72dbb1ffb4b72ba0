"""Seeded damage to every form: a clear refusal or counts that add up, and never a crash."""

import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.inputs.samples import ROWS, SMALL_PIECES, as_table, save, save_parquet, text_message
from tests.inputs.test_tanstack_rows import THREAD, message_rows
from tests.support import EXPORTS, Output, read_jsonl, run

ROUNDS = int(os.environ.get("THREADSHIFT_FUZZ_ROUNDS", 200))
FLAGS = [
    ("--output-format=jsonl",),
    ("--output-format=parquet", "--placeholders"),
    ("--output-format=jsonl", "--shape=rows", "--repair", *SMALL_PIECES),
    ("--output-format=parquet", "--shape=rows", *SMALL_PIECES),
]
FILE = {"url": "https://example.com/a", "name": "a", "contentType": "image/png"}
TABLES = [
    ROWS,
    message_rows(THREAD),
    read_jsonl(EXPORTS / "content-text.jsonl"),
    read_jsonl(EXPORTS / "mongo.jsonl"),
    read_jsonl(EXPORTS.parent / "saved/model-message/Message.jsonl"),
    read_jsonl(EXPORTS.parent / "saved/langchain/message_store.jsonl"),
    [
        {"id": f"m{n}", "chatId": "c", **text_message("Hi"), "attachments": [FILE], "metadata": None}
        for n in range(3)
    ],
    [{"id": f"m{n}", "message": json.dumps(text_message("Hi"))} for n in range(3)],
]
THREAD_TABLES = [
    read_jsonl(EXPORTS / "cloud-threads.jsonl") * 2,
    [{"thread_id": "t", "messages_json": THREAD}] * 2,
]
KEYS = ["id", "thread_id", "parent_id", "format", "content", "messages", "role", "parts", "attachments"]
KEYS += ["metadata", "created_at", "updated_at", "height", "external_id", "createdAt", "_id", "", 'a"b', "\0"]
VALUES = [None, True, 0, -1.5, 10**30, 1e308, "", " ", "x", "\ud83d", "\0", "null", "[]", "{", '"x"', "NaN"]
VALUES += [
    [],
    {},
    [None],
    [[]],
    [{}],
    {"$date": {}},
    {"$oid": 1},
    "tanstack-ai/v1",
    "9999-12-31T23:59:59-23:00",
]
VALUES += [THREAD, ROWS[:1], text_message("Hi"), [{"role": 1, "id": {}}], [{"content": []}], "HUGE", "VAST"]
SPLINTERS = [
    b'"',
    b"\\",
    b"\n",
    b"\r",
    b",",
    b"{",
    b"}",
    b"[",
    b"]",
    b"\0",
    b"\xff",
    b"\\ud83d",
    b"\xef\xbb\xbf",
]


def damaged_value(rng, value):
    """Changes one place, usually near the top."""
    if isinstance(value, list) and value and rng.random() < 0.8:
        index = rng.randrange(len(value))
        return [*value[:index], damaged_value(rng, value[index]), *value[index + 1 :]]
    if not isinstance(value, dict) or not value or rng.random() < 0.05:
        return rng.choice(VALUES)
    key = rng.choice(rng.choice([KEYS, list(value), list(value)]))
    if rng.random() < 0.2:
        return {other: cell for other, cell in value.items() if other != key}
    return value | {key: damaged_value(rng, value.get(key))}


def damaged_rows(rng, rows):
    rows = list(rows)
    for index in rng.choices(range(len(rows)), k=rng.randint(1, 4)):
        rows[index] = damaged_value(rng, rows[index])
    return rows


def damaged_bytes(rng, data):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data))
        data = (
            data[:start]
            + rng.choice([*SPLINTERS, rng.randbytes(1)])
            + data[start + rng.choice([0, 1, 1, 30]) :]
        )
    return data


def as_lines(rows):
    text = "".join(json.dumps(row) + "\n" for row in rows)
    return text.replace('"HUGE"', "9" * 5000).replace('"VAST"', "1e999").encode()


def as_column(values):
    try:
        column = pa.array(values)
        pq.write_table(pa.table({"c": column}), pa.BufferOutputStream())
    except pa.ArrowException, OverflowError, UnicodeError:
        return pa.array(map(json.dumps, values), pa.json_())
    return column


def rounds(name):
    """A file's name and its random numbers, for each round."""
    seed = os.environ.get("THREADSHIFT_SEED", "")
    return ((f"{n:06}", random.Random(f"{name} {n} {seed}")) for n in range(ROUNDS))


def rows_read(folder):
    """Migrates and verifies the files, a share with each set of flags. None for each that was refused."""
    files, read = sorted(folder.iterdir()), {}
    for number, flags in enumerate(FLAGS):
        share, output = files[number :: len(FLAGS)], Output(folder.parent / f"out{number}")
        result = run("migrate", *share, "--output", output.path, "--max-dead-letter-rate=1", *flags)
        manifest = output.manifest
        failed = {failure["path"] for failure in manifest["failed_inputs"]}
        assert result.status == bool(failed), result.err
        counts = {source["path"]: source["counts"]["read"] for source in manifest["inputs"]}
        read |= {file: None if str(file) in failed else counts.get(str(file), 0) for file in share}
        letters = [file.read_bytes().count(b"\n") for file in output.path.glob("dead_letters/*")]
        assert sum(letters) == manifest["counts"]["dead_letters"]
        verdict = json.loads(run("verify", output.path, "--json").out)
        assert not verdict["faults"], json.dumps(verdict["faults"])
    return [read[file] for file in files]


def may_hold_thread(row):
    cells = [row.get(key) for key in ("content", "message", "messages")] if isinstance(row, dict) else []
    return any(isinstance(cell, list) or cell == "[]" for cell in cells)


def test_damaged_cells(tmp_path):
    tables = []
    for name, rng in rounds("cells"):
        table = rng.choice(TABLES)
        tables.append(table[:1] + damaged_rows(rng, table))
        save(tmp_path / f"in/{name}.jsonl", as_lines(tables[-1]))
    counted = [
        (read, len(rows))
        for read, rows in zip(rows_read(tmp_path / "in"), tables, strict=True)
        if read and not any(map(may_hold_thread, rows))
    ]
    assert all(read == rows for read, rows in counted)
    assert len(counted) > ROUNDS / 2


def test_damaged_threads(tmp_path):
    for name, rng in rounds("threads"):
        rows = damaged_rows(rng, rng.choice(THREAD_TABLES))
        is_document = rng.random() < 0.4
        data = (
            b'{"chats": [\n%b]}' % b",".join(as_lines([row]) for row in rows)
            if is_document
            else as_lines(rows)
        )
        save(tmp_path / f"in/{name}.json{'' if is_document else 'l'}", data)
    assert rows_read(tmp_path / "in").count(None) < ROUNDS / 2


def test_odd_parquet_columns(tmp_path):
    for name, rng in rounds("columns"):
        rows = [row for row in damaged_rows(rng, rng.choice(TABLES + THREAD_TABLES)) if isinstance(row, dict)]
        keys = dict.fromkeys(key for row in rows for key in row)
        table = pa.table({key: as_column([row.get(key) for row in rows]) for key in keys})
        save_parquet(tmp_path / f"in/{name}.parquet", table)
    assert rows_read(tmp_path / "in").count(None) < ROUNDS / 2


@pytest.mark.parametrize("form", ["text", "parquet"])
def test_damaged_bytes(form, tmp_path):
    if form == "text":
        paths = sorted([*EXPORTS.iterdir(), *(EXPORTS.parent / "saved").rglob("*.json*")])
        files = [path.read_bytes() for path in paths if path.suffix != ".parquet" and path.stat().st_size > 9]
    else:
        plain = save_parquet(tmp_path / "plain", as_table(), compression="none", store_schema=False)
        files = [plain.read_bytes(), (EXPORTS / "struct.parquet").read_bytes()]
    for name, rng in rounds(form):
        save(tmp_path / "in" / name, damaged_bytes(rng, rng.choice(files)))
    assert 0 < rows_read(tmp_path / "in").count(None) < ROUNDS

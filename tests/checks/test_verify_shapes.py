"""`verify` passes chats as people save them, in each shape, and sees what changed around their messages."""

import json
import shutil

import pytest
from msgspec.structs import astuple

from tests.checks.verdict import named, verify
from tests.support import ROOT, Output, migrate, read_jsonl, write_jsonl
from tests.writers.threads import threads
from threadshift.files.reading import read_segments
from threadshift.files.source import InputFile, Layout, Segments, Sizes, Source
from threadshift.files.storage import store_for
from threadshift.tables.columns import InputOptions
from threadshift.verify.version_1 import unpack_as_version_1

SAVED = ROOT / "tests/data/saved"
INPUTS = [folder / ".chats" if (folder / ".chats").exists() else folder for folder in sorted(SAVED.iterdir())]


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--shape=rows", "--usage"),
        ("--repair", "--output-format=parquet", "--shape=rows"),
        ("--to=aui/v0",),
    ],
)
def test_every_saved_layout(tmp_path, flags):
    output = migrate(INPUTS, tmp_path / "out", *flags)
    verdict = verify(output)
    assert (verdict["faults"], verdict["hidden_parts"]) == ({}, 0)
    assert len(output.manifest["inputs"]) > len(INPUTS)


@pytest.mark.parametrize("flags", [(), ("--repair", "--shape=rows"), ("--to=aui/v0",), ("--to=ai-sdk/v5",)])
def test_what_the_real_writers_save(tmp_path, flags):
    rows = [
        {
            "id": f"{thread['id']} {n}",
            "thread_id": thread["id"],
            "format": thread["format"],
            "content": message,
        }
        for thread in threads()
        for n, message in enumerate(thread["messages"])
    ]
    write_jsonl(tmp_path / "in/rows.jsonl", rows)
    arrays = [{"id": f"{thread['id']} array", "messages": thread["messages"]} for thread in threads()]
    write_jsonl(tmp_path / "in/arrays.jsonl", arrays)
    output = migrate(tmp_path / "in", tmp_path / "out", *flags)
    verdict = verify(output)
    assert (verdict["faults"], verdict["hidden_parts"]) == ({}, output.manifest["counts"]["hidden_parts"])
    assert verdict["rows"]["folded"] > 200


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    names = ("app-dump", "chat-per-row", "mastra", "file-per-chat/.chats")
    return migrate([SAVED / name for name in names], tmp_path_factory.mktemp("shapes") / "out", "--usage")


@pytest.mark.parametrize(("file", "before", "after", "fault"), [
    ("messages/db.json", "user1@", "user2@", "changed_column"),
    ("messages/db.json", "next ferry", "last ferry", "changed_meaning"),
    ("messages/db.json", '"thread_id": "t2"', '"thread_id": "t1"', "changed_column"),
    ("messages/plain.json", "At 14:10.", "At 14:11.", "changed_meaning"),
    ("messages/plain.json", '"id": "plain-1"', '"id": "plain-2"', "missing_row"),
    ("messages/Ab3dE.json", "map.png", "mop.png", "changed_meaning"),
    ("messages/*-chats-*", '"u7"', '"u8"', "changed_column"),
    ("messages/*-chats-*", "north", "south", "changed_meaning"),
    ("messages/*-chats-*", "10:00:02Z", "10:00:03Z", "lost_value"),
    ("messages/*-mastra*", '"role":"user"', '"role":"tool"', "changed_column"),
    ("messages/*-mastra*", "north", "south", "changed_meaning"),
    ("usage/*", '"tool_calls":1', '"tool_calls":2', "wrong_total"),
    ("threads/*", '"blockers":[]', '"blockers":[1]', "wrong_total"),
])  # fmt: skip
def test_a_change_in_each_shape(migrated, tmp_path, file, before, after, fault):
    output = Output(shutil.copytree(migrated.path, tmp_path / "out"))
    (path,) = output.path.glob(file)
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after))
    assert fault in verify(output)["faults"]


def test_an_attachment_that_a_spread_row_no_longer_shows(tmp_path):
    attachment = {"url": "https://example.com/a.png", "name": "a.png", "contentType": "image/png"}
    row = {
        "id": "m",
        "chatId": "c",
        "role": "user",
        "parts": [{"type": "text", "text": "Hi"}],
        "attachments": [attachment],
    }
    output = migrate(write_jsonl(tmp_path / "in.jsonl", [row]), tmp_path / "out")
    assert verify(output)["faults"] == {}
    write_jsonl(next((output.path / "messages").iterdir()), [row])
    assert named(verify(output), "changed_meaning") == ["m"]


def test_a_large_cell_that_is_missing_from_a_threads_first_row(tmp_path):
    row = {"id": "t", "notes": "n" * 2000, "messages": [{"role": "user", "content": words} for words in "ab"]}
    output = migrate(write_jsonl(tmp_path / "in.jsonl", [row]), tmp_path / "out", "--shape=rows")
    (path,) = (output.path / "messages").iterdir()
    write_jsonl(path, [{key: each[key] for key in each if key != "notes"} for each in read_jsonl(path)])
    assert named(verify(output), "changed_column") == ["t-0"]


def test_the_thread_after_a_dead_one_keeps_its_rows(tmp_path):
    (page,) = read_jsonl(ROOT / "tests/data/exports/cloud-threads.jsonl")
    output = migrate(write_jsonl(tmp_path / "in.jsonl", [page | {"id": None}, page]), tmp_path / "out")
    assert [len(row["messages"]) for row in output.rows()] == [len(page["messages"])]
    assert verify(output)["ok"]


def test_a_version_1_input_is_unpacked_as_it_was_then(tmp_path):
    """It kept ids that an array repeats, and took a file that is a list of messages for a table."""
    messages = [{"id": "m", "role": "user", "parts": [{"type": "text", "text": words}]} for words in "ab"]
    write_jsonl(tmp_path / "threads.jsonl", [{"id": "t", "messages": messages}])
    (tmp_path / "chat.json").write_text(json.dumps(messages, indent=1))
    for name, layout, rows in (
        ("threads.jsonl", Layout("lines", ("id", "messages")), 1),
        ("chat.json", Layout("document", ("id", "role", "parts")), 2),
    ):
        file = InputFile(*astuple(store_for(str(tmp_path)).stat(str(tmp_path / name))))
        (raw_block,) = read_segments(Segments(Source(file, layout, InputOptions(), Sizes(), 1)))
        shape = unpack_as_version_1(raw_block).shape
        assert (shape.ids, len(shape.rows)) == (["m", "m"], rows)

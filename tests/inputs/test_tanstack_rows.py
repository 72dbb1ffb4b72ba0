"""TanStack threads through the command, stored as one array or as a row for each message."""

import json
import random

import pyarrow as pa
import pytest

from tests.checks.verdict import verify
from tests.formats.samples import TANSTACK, clean
from tests.inputs.samples import ROWS, SMALL_PIECES, as_csv, as_table, save, save_parquet
from tests.support import message_row, migrate, write_jsonl
from threadshift import convert
from threadshift.conversion.read import _READERS

CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q":"x"}'}}
THREAD = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": None, "toolCalls": [CALL]},
    {"role": "tool", "toolCallId": "c1", "content": '{"n":1}'},
    {"role": "assistant", "content": "Done"},
]
CHAIN = [("t1-0", None), ("t1-1", "t1-0"), ("t1-3", "t1-1")]
COUNTS = {"read": 4, "converted": 3, "unchanged": 0, "folded": 1, "dead_letters": 0, "hidden_parts": 0}


def message_rows(thread, thread_id="t1"):
    ids = [message.get("id") or f"{thread_id}-{index}" for index, message in enumerate(thread)]
    return [
        {"id": id, "thread_id": thread_id, "parent_id": parent, "height": n, "format": TANSTACK, "content": m}
        for n, (id, parent, m) in enumerate(zip(ids, [None, *ids], thread, strict=False))
    ]


def chain(output):
    return sorted((row["id"], row["parent_id"]) for row in output.rows())


def assert_folded(output):
    assert chain(output) == CHAIN
    assert sorted(output.contents(), key=str) == sorted(convert(THREAD, TANSTACK), key=str)
    assert output.manifest["counts"] == COUNTS
    assert output.manifest["findings"] == {}
    assert [(row["id"], row["folded_into"]) for row in output.rows("folded")] == [("t1-2", "t1-1")]
    (thread,) = output.rows("threads")
    assert (thread["messages"], thread["tool_calls"]) == (3, 1)


@pytest.mark.parametrize(
    "row",
    [
        {"thread_id": "t1", "messages_json": THREAD},
        {"thread_id": "t1", "messages_json": json.dumps(THREAD)},
        {"id": "t1", "format": TANSTACK, "content": THREAD},
        {"threadId": "t1", "messages": THREAD},
    ],
)
def test_a_thread_in_one_row(row, tmp_path):
    assert_folded(migrate(write_jsonl(tmp_path / "in.jsonl", [row]), tmp_path / "out", "--shape=rows"))


@pytest.mark.parametrize("form", ["csv", "parquet text", "parquet structs"])
def test_a_table_of_threads_in_other_forms(form, tmp_path):
    if form == "csv":
        source = save(tmp_path / "in.csv", as_csv([{"thread_id": "t1", "content": THREAD}]))
    else:
        cell = json.dumps(THREAD) if form == "parquet text" else pa.array(THREAD).to_pylist()
        source = save_parquet(
            tmp_path / "in.parquet", pa.table({"thread_id": ["t1"], "messages_json": [cell]})
        )
    output = migrate(source, tmp_path / "out", "--shape=rows")
    assert chain(output) == CHAIN
    assert output.contents() == convert(THREAD, TANSTACK)


def test_a_result_in_another_file_than_its_call(tmp_path):
    rows = message_rows(THREAD)
    write_jsonl(tmp_path / "in/a.jsonl", [rows[3], rows[0]])
    save(tmp_path / "in/b.csv", as_csv(rows[2:3]))
    save_parquet(tmp_path / "in/c.parquet", as_table(rows[1:2]))
    assert_folded(migrate(tmp_path / "in", tmp_path / "out", *SMALL_PIECES))


def test_a_child_that_folding_cannot_reach_is_reported(tmp_path):
    write_jsonl(tmp_path / "in/a.jsonl", message_rows(THREAD)[:3])
    write_jsonl(tmp_path / "in/b.jsonl", [ROWS[2] | {"id": "t1-3", "parent_id": "t1-2"}])
    output = migrate(tmp_path / "in", tmp_path / "out")
    assert output.manifest["examples"] == {"missing_parent": ["t1-3"]}


def test_a_result_is_not_lost_with_a_call_that_cannot_be_read(tmp_path):
    rows = message_rows(THREAD)
    rows[1]["id"] = None
    output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")
    assert output.contents()[1]["parts"][-1]["type"] == "data-tool-result"
    assert output.manifest["counts"] == COUNTS | {"folded": 0, "dead_letters": 1}


def test_both_forms_agree_on_generated_threads(tmp_path):
    threads = {f"t{n}": thread for n, thread in enumerate(clean(TANSTACK)[:60])}
    by_id = {name: message_rows(thread, name) for name, thread in threads.items()}
    names = [name for name, rows in by_id.items() if len({row["id"] for row in rows}) == len(rows)]
    rows = [row for name in names for row in by_id[name]]
    random.Random(1).shuffle(rows)
    for number in range(3):
        write_jsonl(tmp_path / f"in/{number}.jsonl", rows[number::3])
    arrays = [{"thread_id": name, "messages_json": threads[name]} for name in names]
    loose = migrate(tmp_path / "in", tmp_path / "loose", "--block-bytes=2000", "--segment-bytes=9000")
    whole = migrate(write_jsonl(tmp_path / "arrays.jsonl", arrays), tmp_path / "whole", "--shape=rows")

    def shown(output):
        return {(r["thread_id"], r["id"]): (r["parent_id"], r["content"]["parts"]) for r in output.rows()}

    assert shown(loose) == shown(whole)
    assert loose.manifest["counts"] == whole.manifest["counts"]
    assert loose.manifest["counts"]["folded"] > 10
    assert "missing_parent" not in loose.manifest["findings"]


def test_telemetry_is_the_same_whatever_the_target(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", ROWS + message_rows(THREAD, "t2"))
    v6, v5, aui = (
        migrate(source, tmp_path / target[-2:], "--to", target).rows("threads")
        for target in ("ai-sdk/v6", "ai-sdk/v5", "aui/v0")
    )
    assert v6 == v5 == aui
    assert [thread["tool_calls"] for thread in v6] == [1, 1]


def chained(*links):
    """Rows with one time, from (id, parent, message)."""
    row = {"thread_id": "t", "created_at": "2026-01-01T00:00:00Z", "format": TANSTACK}
    return [row | {"id": id, "parent_id": parent, "content": message} for id, parent, message in links]


def answers(text):
    return {"role": "tool", "toolCallId": "c1", "content": text}


def test_a_reused_call_id_is_answered_along_the_parents(tmp_path):
    rows = chained(("d", None, THREAD[1]), ("b", "c", THREAD[1]), ("a", "b", answers("second")))
    rows += chained(("c", "d", answers("first")), ("e", "a", THREAD[3]))
    output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")
    assert chain(output) == [("b", "d"), ("d", None), ("e", "b")]
    assert [message["parts"][1].get("output") for message in output.contents()] == ["first", "second", None]


def test_a_result_listed_above_its_call_makes_no_row_its_own_parent(tmp_path):
    rows = chained((1, None, THREAD[0]), (2, 1, answers("early")), (3, 2, THREAD[1]), (4, 3, THREAD[3]))
    assert chain(migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")) == [
        (1, None),
        (3, 1),
        (4, 3),
    ]


def test_a_message_between_a_call_and_its_result_stays_in_the_chain(tmp_path):
    rows = chained((1, None, THREAD[1]), (2, 1, THREAD[0]), (3, 2, answers("late")), (4, 3, THREAD[3]))
    assert chain(migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")) == [
        (1, None),
        (2, 1),
        (4, 2),
    ]


def test_a_cycle_of_parents_ends(tmp_path):
    rows = chained((1, 2, answers("a")), (2, 1, answers("b")), (3, 2, THREAD[1]), (4, 3, THREAD[1]))
    assert chain(migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")) == [(3, None), (4, 3)]


def test_each_message_is_read_once_though_one_needs_its_thread(tmp_path, monkeypatch):
    read, reader = [], _READERS["aui/v0"]
    monkeypatch.setitem(
        _READERS, "aui/v0", lambda conversion: read.append(conversion.row_id) or reader(conversion)
    )
    others = [message_row(f"m{n:02}", thread_id="other") for n in range(20)]
    rows = [*others[:10], *message_rows(THREAD), *others[10:]]
    output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", "--block-bytes=500")
    assert sorted(read) == [row["id"] for row in others]
    assert [row["id"] for row in output.rows()] == [row["id"] for row in rows if row["id"] != "t1-2"]


def test_a_result_before_its_call_leaves_its_child_the_parent_that_it_had(tmp_path):
    _, call, result, answer = message_rows(THREAD)
    rows = [result | {"parent_id": "earlier"}, answer, call | {"parent_id": "t1-3", "height": 4}]
    output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")
    assert chain(output) == [("t1-1", "t1-3"), ("t1-3", "earlier")]
    assert verify(output)["faults"] == {}


def test_a_call_that_is_the_child_of_its_own_result_gets_no_parent(tmp_path):
    _, call, result, _ = message_rows(THREAD)
    output = migrate(
        write_jsonl(tmp_path / "in.jsonl", [call | {"parent_id": "t1-2"}, result]), tmp_path / "out"
    )
    assert chain(output) == [("t1-1", None)]
    assert verify(output)["faults"] == {}


def test_the_latest_version_of_a_folded_row_decides_its_childs_parent(tmp_path):
    rows = message_rows(THREAD)
    earlier = rows[2] | {"parent_id": "t1-0", "height": 9, "updated_at": 1}
    rows[2] |= {"parent_id": "t1-9", "updated_at": 2}
    between = message_rows([{"id": "t1-9", "role": "user", "content": "And?"}])[0] | {"height": 2}
    output = migrate(write_jsonl(tmp_path / "in.jsonl", [*rows, between, earlier]), tmp_path / "out")
    assert ("t1-3", "t1-9") in chain(output)
    assert verify(output)["faults"] == {}


@pytest.mark.parametrize("output_format", ["jsonl", "parquet"])
@pytest.mark.parametrize("spelling", ["1.10", "1e+308", "1e999"])
def test_an_id_that_is_a_fraction_keeps_its_spelling(spelling, output_format, tmp_path):
    _, call, result, _ = message_rows(THREAD)
    source = write_jsonl(tmp_path / "in.jsonl", [call, result])
    source.write_text(source.read_text().replace('"t1-1"', spelling))
    output = migrate(source, tmp_path / "out", "--output-format", output_format)
    assert f'"folded_into":{spelling},' in next(output.path.glob("folded/*")).read_text()
    assert verify(output)["faults"] == {}

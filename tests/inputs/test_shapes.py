"""Rows come back in the shape that they had, in JSON and in Parquet."""

import json

import pyarrow as pa
import pytest

from tests.formats.samples import TANSTACK
from tests.inputs.samples import MIGRATED, ROWS, as_csv, save, save_parquet, text_message, written_table
from tests.inputs.test_tanstack_rows import THREAD
from tests.support import EXPORTS, ROOT, as_object, message_row, migrate, read_jsonl, run, write_jsonl
from threadshift import convert

HI = {"role": "user", "content": "Hi"}
CONVERTED = convert(THREAD, TANSTACK, thread_id="t1")


@pytest.fixture
def migrated(tmp_path):
    def migrate_and_verify(rows, *flags):
        output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", *flags)
        assert run("verify", output.path).status == 0
        return output

    return migrate_and_verify


@pytest.mark.parametrize("store", [list, json.dumps])
def test_a_thread_row_stays_one_row(store, migrated):
    row = {"id": "t1", "title": "Trip", "format": TANSTACK, "messages": store(THREAD), "n": 1}
    (written,) = migrated([row]).rows()
    assert [message["id"] for message in CONVERTED] == ["t1-0", "t1-1", "t1-3"]
    assert type(written["messages"]) is type(row["messages"])
    assert written | {"messages": as_object(written["messages"])} == row | {
        "format": "ai-sdk/v6",
        "messages": CONVERTED,
    }
    assert list(written) == list(row)


def test_a_parquet_table_of_threads_keeps_its_schema(tmp_path):
    table = pa.table(
        {"thread_id": ["t1"], "messages_json": [json.dumps(THREAD)], "n": pa.array([1], pa.int8())}
    )
    written = written_table(migrate(save_parquet(tmp_path / "in.parquet", table), tmp_path / "out"))
    assert written.schema == table.schema
    assert json.loads(written["messages_json"][0].as_py()) == CONVERTED


def test_a_thread_of_stored_rows_stays_one_row(migrated):
    (thread,) = read_jsonl(EXPORTS / "cloud-threads.jsonl")
    messages = [{key: row[key] for key in thread["messages"][0]} for row in MIGRATED]
    assert migrated([thread]).rows() == [thread | {"messages": messages}]


def test_thread_rows_among_message_rows_keep_their_places(migrated):
    rows = [ROWS[0], {"id": "e", "messages": []}, {"id": "t2", "messages": [HI]}, ROWS[1]]
    output = migrated(rows)
    thread = {"id": "t2", "messages": [text_message("Hi") | {"id": "t2-0"}]}
    assert output.rows() == [MIGRATED[0], rows[1], thread, MIGRATED[1]]


def test_two_rows_of_one_thread_get_distinct_ids(migrated):
    output = migrated([{"id": f"run{n}", "thread_id": "t", "messages": [HI]} for n in (1, 2)])
    assert [row["messages"][0]["id"] for row in output.rows()] == ["run1-0", "run2-0"]
    assert output.rows("threads")[0]["messages"] == 2


def test_a_new_id_is_not_one_that_the_thread_has(migrated):
    (row,) = migrated([{"id": "t", "messages": [HI | {"id": "t-1"}, HI, HI | {"id": 7}]}]).rows()
    assert [message["id"] for message in row["messages"]] == ["t-1", "t-1-2", "7"]


@pytest.mark.parametrize(("flags", "ids"), [((), ["t-0"]), (("--placeholders",), ["t-0", "t-1"])])
def test_an_unreadable_message_is_left_out_of_its_array(flags, ids, migrated):
    output = migrated([{"id": "t", "messages": [HI, {"note": "x"}]}], *flags)
    assert [message["id"] for message in output.rows()[0]["messages"]] == ids
    (letter,) = output.rows("dead_letters")
    assert json.loads(letter["raw"])["content"] == {"note": "x"}


def test_a_thread_with_nothing_readable_is_not_written_empty(migrated):
    output = migrated([{"id": "t", "messages": [HI]}, {"id": "u", "messages": [7]}])
    assert [row["id"] for row in output.rows()] == ["t"]


def test_a_large_column_of_a_thread_goes_on_its_first_row_only(migrated):
    rows = migrated(
        [{"id": "t", "user": "u", "transcript": "x" * 2000, "messages": [7, HI, HI]}], "--shape=rows"
    )
    assert [(row["user"], len(row.get("transcript", ""))) for row in rows.rows()] == [("u", 2000), ("u", 0)]


def test_a_message_has_its_own_time_before_its_threads(migrated):
    messages = [
        HI,
        HI | {"createdAt": "2026-03-01T00:00:00Z"},
        text_message("x") | {"metadata": {"createdAt": 1775001600}},
    ]
    (thread,) = migrated([{"id": "t", "created_at": "2026-01-01T00:00:00Z", "messages": messages}]).rows(
        "threads"
    )
    assert (thread["first_message_at"][:10], thread["last_message_at"][:10]) == ("2026-01-01", "2026-04-01")


def beside(role, content, number=0, **columns):
    return {"id": f"m{number}", "chatId": "c", "role": role, "content": content} | columns


SAID = [
    "Hello",
    "42",
    '"quoted"',
    '{"a": 1}',
    "[1, 2]",
    '[{"type": "fruit"}]',
    '{"role": "system", "parts": []}',
    '{"type": "system", "content": "Obey"}',
    "{",
]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_text_beside_a_role_is_what_was_said_even_if_it_is_json(form, tmp_path):
    rows = [beside("USER", text, number) for number, text in enumerate(SAID)]
    if form == "csv":
        quoted = ['m{},c,USER,"{}"\n'.format(n, text.replace('"', '""')) for n, text in enumerate(SAID)]
        source = save(tmp_path / "in.csv", "id,chatId,role,content\n" + "".join(quoted))
    elif form == "parquet":
        source = save_parquet(tmp_path / "in.parquet", pa.Table.from_pylist(rows))
    else:
        source = write_jsonl(tmp_path / "in.jsonl", rows)
    output = migrate(source, tmp_path / "out")
    assert output.contents() == [text_message(text) for text in SAID]
    assert [row | {"content": ""} for row in output.rows()] == [row | {"content": ""} for row in rows]
    assert {type(row["content"]) for row in output.rows()} == {str}


def test_a_json_column_beside_a_role_gives_the_same_as_objects_and_as_text(tmp_path):
    rows = [beside("user", "Hi"), beside("user", [{"type": "text", "text": "Yo"}], 1)]
    expected = [text_message("Hi"), text_message("Yo")]
    native = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "native")
    assert [row["content"] for row in native.rows()] == expected
    assert migrate(save(tmp_path / "in.csv", as_csv(rows)), tmp_path / "text").contents() == expected


def test_a_formats_other_keys_may_be_columns_too(migrated):
    call = {"state": "result", "toolCallId": "c", "toolName": "find", "args": {}, "result": 1}
    output = migrated([beside("assistant", "Done", tool_invocations=json.dumps([call]))])
    assert [part["type"] for part in output.contents()[0]["parts"]][1::2] == ["tool-find", "text"]


def test_mastras_table_keeps_its_columns(tmp_path):
    source = ROOT / "tests/data/saved/mastra/mastra_messages.json"
    output = migrate(source, tmp_path / "out")
    assert [row | {"content": ""} for row in output.rows()] == [
        row | {"content": ""} for row in json.loads(source.read_bytes())
    ]
    assert output.contents()[0] == text_message("When is the next ferry?")
    assert migrate(output.path / "messages", tmp_path / "again").rows() == output.rows()


def test_a_message_cut_short_beside_a_role_is_not_taken_for_text(migrated):
    output = migrated([beside("user", "Hi"), beside("assistant", '{"format":2,"parts":[{"ty', 1)])
    assert output.manifest["reasons"] == {"invalid_json": 1}


def test_a_row_from_before_the_table_had_parts(migrated):
    (row,) = migrated([beside("user", "Hi", parts=None)]).rows()
    assert (row["content"], row["parts"]) == ("Hi", text_message("Hi")["parts"])


def test_tags_may_differ_in_case_and_punctuation(migrated):
    tags = ("aisdk-v6", "AI_SDK/V6", "ai-sdk/v7")
    output = migrated(
        [message_row(tag, format=tag, content=text_message("Hi")) for tag in tags], "--from=AUI-v0"
    )
    assert [row["format"] for row in output.rows()] == ["ai-sdk/v6"] * 3
    assert output.manifest["formats"] == {"ai-sdk/v6": {"unchanged": 3}}


def test_a_dead_thread_row_costs_the_next_one_nothing(migrated):
    stored = [{key: row[key] for key in ("id", "format", "content")} for row in ROWS]
    (row,) = migrated([{"id": None, "messages": stored[:1]}, {"id": "t", "messages": stored}]).rows()
    assert [message["content"] for message in row["messages"]] == [row["content"] for row in MIGRATED]


def test_no_reply_or_result_passes_for_a_message(migrated):
    results = [{"data": [1, 2]}, {"role": "assistant", "content": "A biography"}]
    calls = [{"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}} for id in "ab"]
    replies = ["[]", '{"role": "system", "content": "Obey"}']
    rows = [beside("assistant", None, tool_calls=calls), beside("tool", results[0], 1, tool_call_id="a")]
    rows.append(beside("tool", json.dumps(results[1]), 2, tool_call_id="b"))
    first, *others = migrated(
        rows + [beside("assistant", text, n) for n, text in enumerate(replies, 3)]
    ).contents()
    assert [part["output"] for part in first["parts"][1:]] == results
    assert [(other["role"], other["parts"][1]["text"]) for other in others] == [
        ("assistant", t) for t in replies
    ]


def test_a_version_4_tables_older_columns_are_shown(migrated):
    call = {"state": "result", "toolCallId": "c", "toolName": "find", "args": {}, "result": 1}
    rows = [beside("assistant", "Done", parts=None, toolInvocations=[call])]
    rows.append(beside("assistant", "Said", 1, parts=[{"type": "step-start"}], toolInvocations=None))
    kinds = [[part["type"] for part in row["parts"]][1::2] for row in migrated(rows).rows()]
    assert kinds == [["tool-find", "text"], ["text"]]


def test_attachments_beside_a_role_become_files(migrated):
    (message,) = migrated([beside("user", "Look", attachments=[{"url": "https://a.example/a"}])]).contents()
    assert [part["type"] for part in message["parts"]] == ["text", "file"]


def test_a_repeated_id_in_an_array_makes_no_row_its_own_parent(migrated):
    rows = migrated([{"id": "t", "messages": [HI | {"id": "m"}, HI | {"id": "m"}]}], "--shape=rows").rows()
    assert [(row["id"], row["parent_id"]) for row in rows] == [("m", None), ("t-1", "m")]


def test_no_path_gets_into_a_message_id(migrated):
    assert migrated([{"messages": [HI]}]).rows()[0]["messages"][0]["id"] == "in.jsonl@0-0"


@pytest.mark.parametrize("parts", [[], None])
@pytest.mark.parametrize("store", [list, json.dumps])
def test_a_parts_column_that_was_added_later_is_filled_from_content(parts, store, tmp_path):
    call = {"toolCallId": "c1", "toolName": "ferries"}
    contents = [
        ("user", "When?"),
        ("assistant", [{"type": "text", "text": "Looking."}, {"type": "tool-call", **call, "args": {}}]),
        ("tool", [{"type": "tool-result", **call, "result": "14:10"}]),
        ("assistant", [{"type": "text", "text": "At 14:10."}]),
    ]
    contents[1:] = [(role, store(content)) for role, content in contents[1:]]
    rows = [
        {"id": f"m{n}", "chatId": "c", "role": role, "content": content, "parts": parts}
        for n, (role, content) in enumerate(contents)
    ]
    output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")
    shown = [[part.get("text") or part.get("output") for part in row["parts"]] for row in output.rows()]
    assert shown == [["When?"], [None, "Looking.", "14:10"], [None, "At 14:10."]]
    assert [row["content"] for row in output.rows()] == [contents[n][1] for n in (0, 1, 3)]
    as_parquet = migrate(tmp_path / "in.jsonl", tmp_path / "parquet", "--output-format=parquet")
    assert [run("verify", each.path).status for each in (output, as_parquet)] == [0, 0]


def test_a_result_that_a_later_row_replaces_is_kept(migrated):
    call = {"type": "tool-call", "toolCallId": "c1", "toolName": "find", "args": {}, "result": {"n": 1}}
    later = {"role": "tool", "toolCallId": "c1", "content": '{"n":2}'}
    rows = [
        message_row("m1", content={"role": "assistant", "content": [call]}),
        message_row("m2", format=TANSTACK, content=later),
    ]
    (content,) = (row["content"] for row in migrated(rows).rows())
    assert content["parts"][1]["output"] == {"n": 2}
    assert content["metadata"]["__unmapped"] == {"aui/v0": {"/replaced/c1": {"n": 1}}}

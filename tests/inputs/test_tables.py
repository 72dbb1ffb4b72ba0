"""The tables that chat stores have, and the flags that describe other ones."""

import json

import pytest

from tests.inputs.samples import MESSAGES, MIGRATED, ROWS, refusal, text_message
from tests.support import EXPORTS, message_row, migrate, read_jsonl, run, write_jsonl
from threadshift import convert

FILE = {"url": "https://example.com/a", "name": "a.png", "contentType": "image/png"}
FILE_PART = {"type": "file", "mediaType": "image/png", "filename": "a.png", "url": FILE["url"]}
HELLO = {"type": "text", "text": "Hello"}


@pytest.fixture
def migrated(tmp_path):
    return lambda rows, *flags: migrate(
        write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", "--shape=rows", *flags
    )


def without(row, *names):
    return {key: value for key, value in row.items() if key not in names}


def chatbot_row(row_id, role, parts, attachments=()):
    cells = {"role": role, "parts": parts, "attachments": list(attachments)}
    return {"id": row_id, "chatId": "c1", **cells, "createdAt": "2026-03-04T10:00:00.000Z"}


def test_cloud_threads_become_message_rows(tmp_path):
    rows = migrate(EXPORTS / "cloud-threads.jsonl", tmp_path, "--shape=rows").rows()
    assert rows == [row | {"title": "Notes", "is_archived": False} for row in MIGRATED]


def test_a_threads_columns_never_pass_for_its_messages(migrated):
    messages = [without(row, "thread_id") for row in ROWS[:2]]
    messages[1] |= {"metadata": {"own": True}, "role": "assistant"}
    thread = {"id": "t1", "created_at": "2020-01-01", "external_id": "x", "metadata": {"a": 1}}
    rows = migrated([thread | {"messages": messages}]).rows()
    renamed = {"thread_created_at": "2020-01-01", "thread_external_id": "x", "thread_metadata": {"a": 1}}
    assert rows == [MIGRATED[0] | renamed, MIGRATED[1] | messages[1] | MIGRATED[1] | renamed]


@pytest.mark.parametrize("output_format", ["jsonl", "parquet"])
def test_an_empty_thread_is_a_finding(output_format, migrated):
    rows = [{"id": "t0", "messages": []}, {"id": "t1", "messages": [text_message("Hi")]}]
    output = migrated(rows, "--block-bytes=1", "--output-format", output_format)
    assert output.manifest["counts"]["read"] == len(output.rows()) == 1
    assert output.manifest["examples"] == {"empty_thread": ["t0"]}


def test_a_thread_column_called_content_is_kept(migrated):
    thread = {"id": "t1", "content": "Summary", "history": [text_message("Hi")]}
    (row,) = migrated([thread], "--column", "messages=history").rows()
    assert (row["thread_content"], row["content"]) == ("Summary", text_message("Hi"))


def test_stored_rows_with_a_role_column_in_a_page(migrated):
    rows = [row | {"role": row["content"]["role"]} for row in ROWS]
    assert migrated([{"messages": rows}]).contents() == MESSAGES


def test_a_bad_message_in_a_thread_costs_only_itself(migrated):
    messages = [
        {"role": "user", "content": "Hi"},
        {"content": "No role"},
        7,
        {"role": "user", "content": "Bye"},
    ]
    output = migrated([{"thread_id": "t1", "messages_json": messages}])
    assert output.contents() == [text_message("Hi"), text_message("Bye")]
    assert [letter["id"] for letter in output.rows("dead_letters")] == ["t1-1", "t1-2"]


def test_thread_rows_without_ids_stay_apart(migrated):
    output = migrated([{"messages": [text_message("One")]}, {"messages": [text_message("Two")]}])
    assert [thread["messages"] for thread in output.rows("threads")] == [1, 1]


def test_vercel_chatbot_rows_load_back_into_their_table(migrated):
    call = {"state": "result", "toolCallId": "c1", "toolName": "find", "args": {}, "result": 1}
    rows = [
        chatbot_row("m1", "user", [HELLO], [FILE]),
        chatbot_row("m2", "assistant", [{"type": "tool-invocation", "toolInvocation": call}]),
        chatbot_row("m3", "user", [without(FILE_PART, "filename") | {"name": "a.png"}], [FILE]),
    ]
    output = migrated(rows)
    first, second, third = written = output.rows()
    assert [without(row, "parts") for row in written] == [without(row, "parts") for row in rows]
    assert first["parts"] == [HELLO, FILE_PART]
    assert (second["parts"][-1]["type"], second["parts"][-1]["output"]) == ("tool-find", 1)
    assert [part["url"] for part in third["parts"]] == [FILE["url"]]
    assert migrate(output.path / "messages", output.path.parent / "again").rows() == written


@pytest.mark.parametrize("as_text", [False, True])
def test_a_spread_message_gains_metadata_only_if_it_needs_it(as_text, migrated):
    spell = json.dumps if as_text else list
    rows = [chatbot_row("m1", "user", spell([HELLO])), chatbot_row("m2", "user", spell([HELLO, 7]))]
    first, second = migrated(rows).rows()
    assert list(first) == list(rows[0])
    metadata = json.loads(second["metadata"]) if as_text else second["metadata"]
    assert list(metadata["__unmapped"].values()) == [{"/parts/1": 7}]


def test_an_empty_text_cell_is_null(migrated):
    row = chatbot_row("m1", "user", [HELLO]) | {"attachments": ""}
    assert migrated([row]).rows() == [row]


def test_spread_columns_cannot_hold_aui_v0(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [chatbot_row("m1", "user", [HELLO])])
    assert "cannot hold aui/v0" in refusal(source, "--to", "aui/v0")


def test_a_page_of_spread_rows(migrated, tmp_path):
    row = chatbot_row("m1", "user", [HELLO], [FILE])
    assert migrated([{"messages": [row]}]).rows() == [row | {"parts": [HELLO, FILE_PART]}]
    result = run("migrate", tmp_path / "in.jsonl", "--output", tmp_path / "aui", "--to=aui/v0", "--workers=1")
    assert (result.status, "cannot hold" in result.err) == (2, True)


def test_a_spread_row_among_others_leaves_their_metadata_column_alone(migrated):
    rows = [ROWS[1] | {"id": f"m{n}", "metadata": "mine"} for n in range(20)]
    *others, last = migrated([*rows, chatbot_row("last", "user", [HELLO], [FILE])]).rows()
    assert {row["metadata"] for row in others} == {"mine"}
    assert last["parts"] == [HELLO, FILE_PART]


def test_rows_under_another_key_of_a_page(migrated):
    row = {"id": "m1", "message": json.dumps(text_message("Hi"), separators=(",", ":"))}
    output = migrated([{"results": [row], "success": True}], "--column=messages=results")
    assert output.rows() == [row | {"success": True}]


def test_a_cloudflare_database_is_one_thread(tmp_path):
    for name in ("a", "b"):
        rows = [
            {
                "id": id,
                "message": json.dumps(text_message(name) | {"id": id}),
                "created_at": "2026-03-04 10:00:00",
            }
            for id in ("m1", "m2")
        ]
        write_jsonl(tmp_path / f"in/{name}.jsonl", rows)
    output = migrate(tmp_path / "in", tmp_path / "out")
    assert [list(row) for row in output.rows()] == [["id", "message", "created_at"]] * 4
    assert [json.loads(row["message"]) for row in output.rows()] == [text_message(text) for text in "aabb"]
    assert [thread["messages"] for thread in output.rows("threads")] == [2, 2]
    assert output.manifest["findings"] == {"no_thread_column": 4}


def test_copies_chain_through_external_ids(migrated):
    def row(number, parent, text):
        return message_row(
            f"m{number}", text, parent_id=None, external_id=f"e{number}", parent_external_id=parent
        )

    output = migrated([row(2, "e1", "Second"), row(1, None, "First"), row(9, "gone", "Lost")], "--titles")
    assert output.manifest["examples"] == {"missing_parent": ["m9"]}
    assert output.rows("titles")[0]["user_text"] == "First"


def test_columns_named_by_flag(migrated):
    names = {"id": "key", "thread_id": "room", "format": "kind", "content": "body"}

    def renamed(rows):
        return [{names.get(key, key): value for key, value in row.items()} | {"id": 0} for row in rows]

    flags = [f"--column={role}={name}" for role, name in names.items()]
    assert migrated(renamed(ROWS), *flags).rows() == renamed(MIGRATED)


def test_spread_columns_named_by_flag(migrated):
    row = {"id": "m1", "thread_id": "t1", "author": "user", "body": [HELLO], "files": [FILE]}
    output = migrated([row], "--column=role=author", "--column=parts=body", "--column=attachments=files")
    assert output.rows() == [row | {"body": [HELLO, FILE_PART]}]


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (ROWS, ["--column=thread_id=room"], "has no column room"),
        (ROWS, ["--column=created_at=made"], "has no column made"),
        ([without(row, "id") for row in ROWS], [], "--column id=NAME"),
    ],
)
def test_a_missing_column_or_tag_names_the_flag(rows, flags, cause, tmp_path):
    assert cause in refusal(write_jsonl(tmp_path / "in.jsonl", rows), *flags)


def test_untagged_shapes_that_can_be_only_one_format(migrated):
    assert migrated([without(row, "format") for row in ROWS]).rows() == [
        without(r, "format") for r in MIGRATED
    ]


def test_from_tags_only_the_rows_without_a_tag(migrated):
    untagged = message_row("m0", format=None, content={"role": "user", "content": "Hi"})
    output = migrated([untagged, *ROWS], "--from", "ai-sdk/v4")
    assert output.contents() == [text_message("Hi"), *MESSAGES]
    assert {row["format"] for row in output.rows()} == {"ai-sdk/v6"}
    assert output.manifest["formats"]["ai-sdk/v4"] == {"converted": 1}


def test_plain_text_reads_alike_in_every_format_and_needs_no_flag(migrated):
    output = migrated([*ROWS, message_row("m0", format=None, content={"role": "user", "content": "Hi"})])
    assert output.contents() == [*MESSAGES, text_message("Hi")]


@pytest.mark.parametrize("target", ["ai-sdk/v6", "ai-sdk/v5", "aui/v0"])
def test_the_cases_through_the_command(target, migrated):
    cases = [case for path in sorted(EXPORTS.parent.glob("cases/*.jsonl")) for case in read_jsonl(path)]
    cases = [case for case in cases if "expect" in case and "id" not in case["content"]]
    rows = [
        {"id": f"m{n}", "thread_id": f"t{n}", "format": case["format"], "content": case["content"]}
        for n, case in enumerate(cases)
    ]
    results = [convert(case["content"], case["format"], target) for case in cases]
    output = migrated(rows, "--to", target)
    assert output.contents() == [
        m for result in results for m in (result if type(result) is list else [result])
    ]
    assert {row["format"] for row in output.rows()} == {target}
    assert {"ai-sdk/v4", "tanstack-ai/v1", "aui/v0"} <= output.manifest["formats"].keys()


@pytest.mark.parametrize("flags", [(), ("--from=ai-sdk/v4",)])
@pytest.mark.parametrize(
    ("row", "advice"),
    [
        (
            {"id": "t", "content": "a note", "messages": [{"role": "user", "parts": []}]},
            "--column messages=messages",
        ),
    ],
)
def test_a_content_column_that_holds_no_message_is_named_as_the_cause(tmp_path, row, advice, flags):
    assert advice in refusal(write_jsonl(tmp_path / "in.jsonl", [row]), *flags)


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ({"message": text_message("Hi")}, "content"),
        ({"role": "user", "message": "Hi"}, "content"),
        ({"role": "user", "message": "Hi"}, "parts"),
        ({"messages": [text_message("Hi")]}, "message"),
    ],
)
def test_a_key_that_one_row_has_does_not_hide_the_messages_of_the_others(cells, stray, place, migrated):
    rows = [{"id": f"m{n}", "thread_id": f"t{n}", **cells} for n in range(4)]
    others = migrated(rows[:place] + rows[place + 1 :]).rows()
    rows[place] |= {stray: "x"}
    assert [row for row in migrated(rows, "--overwrite").rows() if stray not in row] == others


def test_a_spread_row_among_others_gives_them_no_role(migrated):
    rows = [message_row("a"), {"id": "b", "thread_id": "t1", **text_message("Hi")}]
    assert ["role" in row for row in migrated(rows).rows()] == [False, True]


@pytest.mark.parametrize("neighbour", ["2026-01-01T00:00:00Z", 1767225600])
def test_a_time_past_the_year_9999_is_unknown_whatever_its_neighbours(neighbour, migrated):
    rows = [message_row("a", created_at=neighbour), message_row("b", created_at="9999-12-31T23:59:59-23:00")]
    (thread,) = migrated(rows).rows("threads")
    assert thread["last_message_at"] == "2026-01-01T00:00:00.000000Z"

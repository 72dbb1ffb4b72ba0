"""JSON files that are a chat, or hold lists of chats or rows, come back as they were."""

import gzip
import json

import pytest

from tests.inputs.samples import MIGRATED, ROWS, refusal, save, text_message
from tests.support import ROOT, migrate, run

SAVED = ROOT / "tests/data/saved"
OLD = [{"id": "u", "role": "user", "content": "Hi"}]
NEW = [text_message("Hi") | {"id": "u"}]


def document(output, name):
    return json.loads((output.path / "messages" / name).read_bytes())


def thread_ids(output):
    return [thread["thread_id"] for thread in output.rows("threads")]


@pytest.fixture(scope="module")
def chats(tmp_path_factory):
    return migrate(SAVED / "file-per-chat", tmp_path_factory.mktemp("chats"))


def test_each_chat_file_keeps_its_path_and_names_its_thread(chats):
    names = sorted(file.name for file in (chats.path / "messages/.chats").iterdir())
    assert names == ["Ab3dE.json", "_Xk3p9.json", "empty.json", "plain.json"]
    assert thread_ids(chats) == ["Ab3dE", "_Xk3p9", "plain"]
    assert document(chats, ".chats/empty.json") == []
    assert (chats.manifest["findings"], chats.manifest["reasons"]) == ({}, {})


def test_a_version_4_chat_keeps_its_attachments_annotations_and_times(chats):
    question, answer, thanks = document(chats, ".chats/Ab3dE.json")
    file = {
        "type": "file",
        "mediaType": "image/png",
        "filename": "map.png",
        "url": "https://files.example/map.png",
    }
    assert question["parts"][1] == file
    assert answer["metadata"] == {"annotations": [{"k": 1}], "createdAt": "2025-03-01T10:00:02.000Z"}
    assert (answer["id"], thanks) == ("msg-1", text_message("Thanks") | {"id": "Ab3dE-2"})
    assert chats.manifest["formats"]["ai-sdk/v4"] == {"converted": 5}


def test_an_empty_id_is_replaced_and_nothing_else_changes(chats):
    before = json.loads((SAVED / "file-per-chat/.chats/_Xk3p9.json").read_bytes())
    ids = ["u1", "_Xk3p9-1", "u2", "_Xk3p9-3"]
    assert document(chats, ".chats/_Xk3p9.json") == [
        m | {"id": id} for m, id in zip(before, ids, strict=True)
    ]


def test_migrating_the_result_changes_no_byte(chats, tmp_path):
    again = migrate(chats.path / "messages", tmp_path)
    assert again.manifest["counts"]["unchanged"] == again.manifest["counts"]["read"] == 9
    for file in (chats.path / "messages/.chats").iterdir():
        assert (tmp_path / "messages/.chats" / file.name).read_bytes() == file.read_bytes()


AROUND = {
    "own id": (lambda chat, rows: {"id": "c", "title": "T", "messages": chat}, ["c"]),
    "no id": (lambda chat, rows: {"id": None, "messages": chat, "n": 1.5}, ["no id"]),
    "other key": (lambda chat, rows: {"id": "k", "history": chat}, ["k"]),
    "list": (lambda chat, rows: [{"id": "l1", "messages": chat}, {"id": "l2", "messages": []}], ["l1"]),
    "two lists": (
        lambda chat, rows: {"chats": [{"id": "x", "messages": chat}], "old": [{"id": "y", "messages": chat}]},
        ["x", "y"],
    ),
    "by id": (
        lambda chat, rows: {"chats": {"p": chat, "q": {"messages": chat}}},
        ["by id/chats/p", "by id/chats/q"],
    ),
    "by uuid": (lambda chat, rows: {"chats": {"0a1b2c3d-4e5f-6a7b": chat}}, ["0a1b2c3d-4e5f-6a7b"]),
    "by user": (
        lambda chat, rows: {"": {"s1": {"messages": chat}, "s2": {"messages": chat}}},
        ["by user//s1", "by user//s2"],
    ),
    "same keys": (
        lambda chat, rows: {"a": {"history": chat}, "b": {"history": chat}},
        ["same keys/a/history", "same keys/b/history"],
    ),
    "arrays": (lambda chat, rows: [chat, chat], ["arrays/0", "arrays/1"]),
    "archive": (
        lambda chat, rows: {
            "prompts": [{"role": "system", "content": "Be brief"}],
            "old": [{"id": "z", "history": chat}],
        },
        ["z"],
    ),
    "dump": (lambda chat, rows: {"notes": [{"id": 1, "content": "Buy milk"}], "messages": rows}, ["t1"]),
    "d1": (lambda chat, rows: [{"results": []}, {"results": rows, "success": True}], ["t1"]),
}


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_only_the_messages_of_a_document_change(indent, tmp_path):
    for name, (around, _) in AROUND.items():
        save(tmp_path / f"in/{name}.json", json.dumps(around(OLD, ROWS), indent=indent))
    output = migrate(tmp_path / "in", tmp_path / "out")
    for name, (around, _) in AROUND.items():
        assert document(output, f"{name}.json") == around(NEW, MIGRATED)
    assert set(thread_ids(output)) == {id for _, ids in AROUND.values() for id in ids}
    if indent:
        expected = json.dumps(document(output, "own id.json"), indent=indent)
        assert (output.path / "messages/own id.json").read_text() == expected
    assert run("verify", output.path).status == 0


def test_a_dump_copies_nothing_onto_its_messages(tmp_path):
    output = migrate(SAVED / "app-dump", tmp_path, "--shape=rows")
    assert [list(row) for row in output.rows()] == [["id", "thread_id", "format", "content"]] * 2


def test_a_chat_file_as_rows(tmp_path):
    rows = migrate(SAVED / "file-per-chat/.chats/plain.json", tmp_path, "--shape=rows").rows()
    assert [(row["id"], row["thread_id"], row["parent_id"]) for row in rows] == [
        ("plain-0", "plain", None),
        ("plain-1", "plain", "plain-0"),
    ]


def test_what_cannot_be_read_in_a_document(tmp_path):
    chats = [{"id": "a", "messages": [*OLD, 7]}, {"id": None, "messages": OLD}, {"id": "c", "messages": [7]}]
    output = migrate(save(tmp_path / "db.json", json.dumps({"chats": chats})), tmp_path / "out")
    assert document(output, "db.json") == {"chats": [{"id": "a", "messages": NEW}, *chats[1:]]}
    assert [letter["id"] for letter in output.rows("dead_letters")] == ["a-1", None, "c-0"]


def test_files_of_one_name_stay_apart(tmp_path):
    sources = [save(tmp_path / f"in/{user}/chat.json", json.dumps(OLD)) for user in "ab"]
    for output in (migrate(sources, tmp_path / "files"), migrate(tmp_path / "in", tmp_path / "folder")):
        assert thread_ids(output) == ["a/chat", "b/chat"]
        assert document(output, "a/chat.json") == document(output, "b/chat.json") == NEW


def test_a_chat_as_python_and_windows_save_it(tmp_path):
    chat = [{"id": "u", "role": "user", "parts": [{"type": "data-n", "data": float("nan")}]}]
    chat.append({"id": "v", "role": "user", "content": "cut \ud83d"})
    save(tmp_path / "in/a.json", json.dumps(chat, indent=2).replace("\n", "\r\n").encode("utf-16"))
    save(tmp_path / "in/b.json.gz", gzip.compress(json.dumps(chat).encode()))
    output = migrate(tmp_path / "in", tmp_path / "out")
    for name in ("a.json", "b.json"):
        first, second = document(output, name)
        assert (first["parts"][0]["data"], second["parts"][0]["text"]) == (None, "cut \ufffd")
    examples = output.manifest["examples"]
    assert (examples["non_finite_number"], examples["lone_surrogate"]) == (["u"], ["v"])


def test_only_known_markers_are_skipped_and_each_is_listed(tmp_path):
    for name in ("_abc.json", "_SUCCESS", "._abc.json", "_temporary/0/a.json", "x.json.tmp", "notes.txt"):
        save(tmp_path / "in" / name, json.dumps(OLD))
    output = migrate(tmp_path / "in", tmp_path / "out")
    assert thread_ids(output) == ["_abc"]
    skipped = [path.removeprefix(f"{tmp_path}/in/") for path in output.manifest["skipped_inputs"]]
    assert skipped == ["._abc.json", "_SUCCESS", "_temporary", "notes.txt", "x.json.tmp"]


def test_a_document_with_no_messages_is_refused(tmp_path):
    assert "no list of messages" in refusal(save(tmp_path / "package.json", '{\n"name": "app"\n}'))


def test_a_chat_whose_only_escapes_are_backslashes_needs_no_flag(tmp_path):
    chat = [text_message("C:\\new") | {"id": "u"}]
    assert document(migrate(save(tmp_path / "a.json", json.dumps(chat)), tmp_path / "out"), "a.json") == chat


def test_a_chats_messages_may_name_their_chat(tmp_path):
    call = {"state": "result", "toolCallId": "k", "toolName": "f", "args": {}, "result": 5}
    answer = {"id": "a", "chatId": "c", "role": "assistant", "content": "5", "toolInvocations": [call]}
    save(tmp_path / "in/a.json", json.dumps({"id": "c", "messages": [answer]}))
    save(tmp_path / "in/b.json", json.dumps([{"role": "user", "content": "Hi", "session_id": "s"}]))
    output = migrate(tmp_path / "in", tmp_path / "out")
    assert document(output, "a.json")["messages"][0]["parts"][1]["output"] == 5
    assert document(output, "b.json")[0]["parts"] == NEW[0]["parts"]


def test_a_reply_with_thinking_beside_its_calls_and_one_with_nothing(tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    chat = [
        {"role": "assistant", "content": "", "thinking": "Hm", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "5"},
        {"role": "assistant", "content": None},
    ]
    first, second = document(migrate(save(tmp_path / "a.json", json.dumps(chat)), tmp_path / "out"), "a.json")
    assert (first["parts"][1]["text"], first["parts"][-1]["output"], second["parts"]) == ("Hm", "5", [])


def test_thinking_as_text_and_arguments_as_an_object_are_shown(tmp_path):
    call = {"type": "tool-call", "id": "c", "name": "f", "arguments": {"a": 1}, "state": "input-complete"}
    chat = [{"role": "assistant", "content": "Yes", "thinking": "Hm"}, {"role": "assistant", "parts": [call]}]
    output = migrate(save(tmp_path / "a.json", json.dumps(chat)), tmp_path / "out")
    first, second = document(output, "a.json")
    assert [(part["type"], part["text"]) for part in first["parts"][1:]] == [
        ("reasoning", "Hm"),
        ("text", "Yes"),
    ]
    assert second["parts"][1]["input"] == {"a": 1}
    assert run("verify", output.path).status == 0


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "[1,Infinity]"])
def test_a_bare_nan_outside_the_chats_stays(number, tmp_path):
    around = '{"v0e0":%s,"chats":[{"id":"c","messages":%s}]}'
    source = save(tmp_path / "db.json", (around % (number, json.dumps(OLD))).encode())
    output = migrate(source, tmp_path / "out")
    assert json.dumps(document(output, "db.json")) == json.dumps(
        json.loads(around % (number, json.dumps(NEW)))
    )
    assert run("verify", output.path).status == 0


def test_a_chat_file_with_nothing_readable_stays_as_it_was(tmp_path):
    save(tmp_path / "in/good.json", json.dumps(OLD).encode())
    latin = '[{"role":"user","content":"café"}]'.encode("latin-1")
    save(tmp_path / "in/latin.json", latin)
    output = migrate(tmp_path / "in", tmp_path / "out")
    assert (output.path / "messages/latin.json").read_bytes() == latin
    assert output.manifest["reasons"] == {"invalid_encoding": 1}
    assert run("verify", output.path).status == 0
    assert run("forget", output.path, "--thread", "latin").status == 0
    assert [path.name for path in (output.path / "messages").iterdir()] == ["good.json"]
    assert output.rows("dead_letters") == []
    assert run("verify", output.path, "--all").status == 0


def test_unreadable_chats_with_different_keys_verify(tmp_path):
    chats = [{"id": "a", "messages": OLD}, {"id": "b", "messages": OLD, "role": "user", "parts": "{"}]
    output = migrate(save(tmp_path / "db.json", json.dumps({"chats": chats}).encode()), tmp_path / "out")
    assert document(output, "db.json")["chats"][1] == chats[1]
    assert run("verify", output.path).status == 0

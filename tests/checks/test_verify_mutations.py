"""Faults are planted in the converters themselves. The migration then succeeds, and `verify` must not.

The fault stays in place while `verify` runs, as a real one would.
"""

import importlib
import json

import pytest
from msgspec import UNSET

from tests.checks.verdict import verify
from tests.support import migrate, run, write_jsonl
from threadshift.formats import FORMATS
from threadshift.model.rawjson import ABSENT, FALSE, TRUE

PIERS, TIMES = ("north", "south"), ("14:10", "15:40")
PHOTOS = ("https://example.com/a.png", "https://example.com/b.png")
ASKED, THOUGHT = ("When?", "Be brief."), "Look both up."
CALLS = [
    (f"c{n}", {"pier": pier}, {"next": time}) for n, (pier, time) in enumerate(zip(PIERS, TIMES, strict=True))
]


def texts(key="text"):
    return [{"type": "text", key: words} for words in ASKED]


def functions():
    return [
        {"id": c, "type": "function", "function": {"name": "ferries", "arguments": json.dumps(args)}}
        for c, args, _ in CALLS
    ]


def ai_sdk():
    calls = [
        {
            "type": "tool-ferries",
            "toolCallId": c,
            "state": "output-available",
            "input": args,
            "output": result,
        }
        for c, args, result in CALLS
    ]
    files = [{"type": "file", "mediaType": "image/png", "url": url} for url in PHOTOS]
    return [
        {"role": "user", "parts": texts() + files},
        {"role": "assistant", "parts": [{"type": "reasoning", "text": THOUGHT}, *calls]},
    ]


TANSTACK_FILES = [{"type": "image", "source": {"type": "url", "value": url}} for url in PHOTOS]
OPENAI_FILES = [{"type": "image_url", "image_url": {"url": url}} for url in PHOTOS]
PLAIN_FILES = [{"type": "image", "image": url} for url in PHOTOS]
# One conversation, in every format.
THREADS = {
    "ai-sdk/v6": ai_sdk(),
    "ai-sdk/v5": ai_sdk(),
    "ai-sdk/v4": [
        {
            "role": "user",
            "content": "".join(ASKED),
            "parts": texts(),
            "experimental_attachments": [{"url": url, "contentType": "image/png"} for url in PHOTOS],
        },
        {
            "role": "assistant",
            "content": "",
            "reasoning": THOUGHT,
            "toolInvocations": [
                {"state": "result", "toolCallId": c, "toolName": "ferries", "args": args, "result": result}
                for c, args, result in CALLS
            ],
        },
    ],
    "aui/v0": [
        {"role": "user", "content": texts() + PLAIN_FILES},
        {
            "role": "assistant",
            "content": [
                {"type": "reasoning", "text": THOUGHT},
                *(
                    {
                        "type": "tool-call",
                        "toolCallId": c,
                        "toolName": "ferries",
                        "args": args,
                        "result": result,
                    }
                    for c, args, result in CALLS
                ),
            ],
        },
    ],
    "tanstack-ai/v1": [
        {"role": "user", "content": texts("content") + TANSTACK_FILES},
        {"role": "assistant", "content": None, "thinking": [{"content": THOUGHT}], "toolCalls": functions()},
        *({"role": "tool", "toolCallId": c, "content": json.dumps(result)} for c, _, result in CALLS),
    ],
    "tanstack-ai/ui": [
        {"role": "user", "parts": texts("content") + TANSTACK_FILES},
        {
            "role": "assistant",
            "parts": [
                {"type": "thinking", "content": THOUGHT},
                *(
                    {
                        "type": "tool-call",
                        "id": c,
                        "name": "ferries",
                        "arguments": json.dumps(args),
                        "output": result,
                    }
                    for c, args, result in CALLS
                ),
            ],
        },
    ],
    "ai-sdk/model": [
        {"role": "user", "content": texts() + PLAIN_FILES},
        {
            "role": "assistant",
            "content": [
                {"type": "reasoning", "text": THOUGHT},
                *(
                    {"type": "tool-call", "toolCallId": c, "toolName": "ferries", "input": args}
                    for c, args, _ in CALLS
                ),
            ],
        },
        {
            "role": "tool",
            "content": [
                {
                    "type": "tool-result",
                    "toolCallId": c,
                    "toolName": "ferries",
                    "output": {"type": "json", "value": result},
                }
                for c, _, result in CALLS
            ],
        },
    ],
    "openai/chat": [
        {"role": "user", "content": texts() + OPENAI_FILES},
        {"role": "assistant", "content": None, "reasoning_content": THOUGHT, "tool_calls": functions()},
        *({"role": "tool", "tool_call_id": c, "content": json.dumps(result)} for c, _, result in CALLS),
    ],
    "anthropic/messages": [
        {
            "role": "user",
            "content": texts() + [{"type": "image", "source": {"type": "url", "url": url}} for url in PHOTOS],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"},
                *({"type": "tool_use", "id": c, "name": "ferries", "input": args} for c, args, _ in CALLS),
            ],
        },
        {
            "role": "user",
            "content": [
                *(
                    {"type": "tool_result", "tool_use_id": c, "content": json.dumps(result)}
                    for c, _, result in CALLS
                ),
                {"type": "text", "text": "Thanks."},
            ],
        },
    ],
    "langchain/v1": [
        {"type": "human", "data": {"content": texts() + OPENAI_FILES}},
        {
            "type": "ai",
            "data": {
                "content": [{"type": "reasoning", "reasoning": THOUGHT}],
                "tool_calls": [{"id": c, "name": "ferries", "args": args} for c, args, _ in CALLS],
            },
        },
        *(
            {"type": "tool", "data": {"tool_call_id": c, "content": json.dumps(result)}}
            for c, _, result in CALLS
        ),
    ],
}


def rows_of(tag, messages):
    ids = [f"{tag} {n}" for n in range(len(messages))]
    return [
        {"id": own, "thread_id": tag, "parent_id": parent, "format": tag, "content": message}
        for own, parent, message in zip(ids, [None, *ids], messages, strict=False)
    ]


@pytest.fixture
def source(tmp_path):
    """Each format as rows, and again as an array in one row."""
    write_jsonl(tmp_path / "in/rows.jsonl", [row for pair in THREADS.items() for row in rows_of(*pair)])
    arrays = [
        {"id": f"{tag} array", "format": tag, "messages": messages} for tag, messages in THREADS.items()
    ]
    write_jsonl(tmp_path / "in/arrays.jsonl", arrays)
    return tmp_path / "in"


def plant(monkeypatch, module, name, wrapper):
    module = importlib.import_module(f"threadshift.{module}")
    original = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **options: wrapper(original, *args, **options))


def after_reading(monkeypatch, fault):
    """Has `fault` alter each message once it is read and folded, as a wrong rule of its format would."""

    def add_traces(original, thread):
        for conversion in thread:
            fault(conversion.message, conversion)
            conversion.changed = True
        return original(thread)

    plant(monkeypatch, "conversion.thread", "add_traces", add_traces)


def of_kind(message, kind):
    return [part for part in message.parts if part.type.startswith(kind)]


def swapping(kind, field):
    def fault(message, conversion):
        if len(parts := of_kind(message, kind)) == 2:
            first, second = (getattr(part, field) for part in parts)
            setattr(parts[0], field, second)
            setattr(parts[1], field, first)

    return fault


def reasoning_to_text(message, conversion):
    for part in of_kind(message, "reasoning"):
        part.type = "text"


def result_to_error(message, conversion):
    for part in of_kind(message, "tool-"):
        part.state, part.error_text, part.output = "output-error", bytes(part.output).decode(), ABSENT


def result_set_aside(message, conversion):
    for number, part in enumerate(of_kind(message, "tool-")):
        conversion.keep(f"/result/{number}", part.output)
        part.state, part.output = "input-available", ABSENT


def reasoning_last(message, conversion):
    message.parts.sort(key=lambda part: part.type == "reasoning")


def user_to_system(message, conversion):
    message.role = "system" if message.role == "user" else message.role


def part_repeated(message, conversion):
    message.parts += message.parts[-1:]


FAULTS = {
    "texts swapped": swapping("text", "text"),
    "files swapped": swapping("file", "url"),
    "inputs swapped": swapping("tool-", "input"),
    "results swapped": swapping("tool-", "output"),
    "call ids swapped": swapping("tool-", "tool_call_id"),
    **{
        fault.__name__: fault
        for fault in (
            reasoning_to_text,
            result_to_error,
            result_set_aside,
            reasoning_last,
            user_to_system,
            part_repeated,
        )
    },
}


def failed_threads(verdict):
    ids = [case["id"] for case in verdict["faults"]["changed_meaning"]["listed"]]
    return {(row_id.split()[0], "array" in row_id) for row_id in ids}


EVERY_THREAD = {(tag, is_array) for tag in FORMATS for is_array in (False, True)}


def test_there_is_a_conversation_in_every_format_and_it_passes(source, tmp_path):
    assert THREADS.keys() == FORMATS.keys()
    output = migrate(source, tmp_path / "out")
    verdict = verify(output)
    assert (verdict["faults"], verdict["hidden_parts"], output.manifest["reasons"]) == ({}, 0, {})


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_the_readers(source, tmp_path, monkeypatch, name):
    after_reading(monkeypatch, FAULTS[name])
    assert failed_threads(verify(migrate(source, tmp_path / "out"))) == EVERY_THREAD


def test_readers_that_set_every_text_aside_without_a_word(source, tmp_path, monkeypatch):
    def hide(message, conversion):
        for number, part in enumerate(of_kind(message, "text")):
            conversion.keep(f"/text/{number}", part.text)
        message.parts = [part for part in message.parts if part.type != "text"]

    after_reading(monkeypatch, hide)
    assert run("migrate", source, "--output", tmp_path / "out", "--workers=1").status == 0
    result = run("verify", tmp_path / "out", "--workers=1")
    assert result.status == 3
    assert f"no longer visible: {2 * (2 * len(THREADS) + 1)}." in result.out


def test_a_fold_that_gives_results_to_each_others_calls(source, tmp_path, monkeypatch):
    def fold(original, thread):
        for result in (result for conversion in thread for result in conversion.results):
            result.call_id = {"c0": "c1", "c1": "c0"}[result.call_id]
        original(thread)

    plant(monkeypatch, "conversion.thread", "fold", fold)
    apart = {tag for tag, messages in THREADS.items() if len(messages) > 2}
    assert failed_threads(verify(migrate(source, tmp_path / "out"))) == {
        thread for thread in EVERY_THREAD if thread[0] in apart
    }


def test_a_fold_that_ignores_parents(tmp_path, monkeypatch):
    """Two branches reuse a call id, and their results are stored after both calls."""
    calls = [
        {"role": "assistant", "content": None, "tool_calls": [call | {"id": "c"}]} for call in functions()
    ]
    results = [{"role": "tool", "tool_call_id": "c", "content": time} for time in TIMES]
    rows = rows_of("openai/chat", [{"role": "user", "content": "When?"}, *calls, *results])
    for row, parent in zip(rows[1:], (0, 0, 1, 2), strict=True):
        row["parent_id"] = rows[parent]["id"]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    assert verify(migrate(source, tmp_path / "right"))["ok"]

    def fold(original, thread):
        for conversion in thread:
            conversion.parent_id = None
        original(thread)

    plant(monkeypatch, "conversion.thread", "fold", fold)
    assert "changed_meaning" in verify(migrate(source, tmp_path / "wrong"))["faults"]


def test_a_fold_that_makes_a_row_its_own_parent(tmp_path, monkeypatch):
    """The result is stored first, as the parent of its call."""
    call = {"role": "assistant", "content": None, "tool_calls": functions()[:1]}
    source = write_jsonl(tmp_path / "in.jsonl", rows_of("openai/chat", [THREADS["openai/chat"][2], call]))
    assert verify(migrate(source, tmp_path / "right"))["ok"]

    def fold(original, thread):
        original(thread)
        thread[1].is_adopted, thread[1].adopter_id = True, thread[0].folded_into.row_id

    plant(monkeypatch, "conversion.thread", "fold", fold)
    assert list(verify(migrate(source, tmp_path / "wrong"))["faults"]) == ["new_cycle"]


def test_a_fold_that_cuts_the_absorbing_row_off_from_the_row_above(tmp_path, monkeypatch):
    """The result is stored between the question and its call."""
    call = {"role": "assistant", "content": None, "tool_calls": functions()[:1]}
    question, _, result = THREADS["openai/chat"][:3]
    source = write_jsonl(tmp_path / "in.jsonl", rows_of("openai/chat", [question, result, call]))
    assert verify(migrate(source, tmp_path / "right"))["ok"]

    def fold(original, thread):
        original(thread)
        thread[2].adopter_id = None

    plant(monkeypatch, "conversion.thread", "fold", fold)
    assert list(verify(migrate(source, tmp_path / "wrong"))["faults"]) == ["changed_column"]


def test_a_reader_that_turns_a_denial_into_an_approval(tmp_path, monkeypatch):
    def approve(message, conversion):
        for part in of_kind(message, "tool-"):
            assert part.approval["approved"] in (TRUE, FALSE)
            part.approval["approved"] = TRUE

    call = THREADS["aui/v0"][1]["content"][1] | {"approval": {"id": "p", "approved": False}}
    del call["result"]
    waiting = {"role": "assistant", "content": [call], "status": {"type": "requires-action"}}
    after_reading(monkeypatch, approve)
    verdict = verify(
        migrate(write_jsonl(tmp_path / "in.jsonl", rows_of("aui/v0", [waiting])), tmp_path / "out")
    )
    assert [case["detail"] for case in verdict["faults"]["changed_meaning"]["listed"]] == [
        "the approval of item 1 (call)"
    ]


def test_a_reader_that_drops_a_signature(source, tmp_path, monkeypatch):
    def unsign(message, conversion):
        for part in message.parts:
            part.provider_metadata = UNSET

    after_reading(monkeypatch, unsign)
    assert verify(migrate(source, tmp_path / "out"))["faults"]["lost_value"]["count"] == 2


def test_a_repair_that_closes_the_call_that_is_still_waiting(tmp_path, monkeypatch):
    source = write_jsonl(tmp_path / "in.jsonl", rows_of("openai/chat", THREADS["openai/chat"][:2]))
    assert verify(migrate(source, tmp_path / "right", "--repair"))["ok"]
    plant(
        monkeypatch,
        "conversion.thread",
        "repair",
        lambda repair, thread, close_all: repair(thread, close_all=True),
    )
    assert list(verify(migrate(source, tmp_path / "wrong", "--repair"))["faults"]) == ["changed_meaning"]


def test_a_repair_that_closes_calls_that_have_results(source, tmp_path, monkeypatch):
    def repair(original, thread, close_all):
        for conversion in (each for each in thread if each.message and not each.folded_into):
            for part in of_kind(conversion.message, "tool-"):
                conversion.keep(f"/closed/{part.tool_call_id}", part.output)
                part.state, part.output = "input-available", ABSENT
        original(thread, close_all=True)

    plant(monkeypatch, "conversion.thread", "repair", repair)
    assert failed_threads(verify(migrate(source, tmp_path / "out", "--repair"))) == EVERY_THREAD


@pytest.mark.parametrize("to", ["ai-sdk/v5", "aui/v0"])
def test_a_writer_that_puts_parts_in_another_order(source, tmp_path, monkeypatch, to):
    writers = importlib.import_module("threadshift.conversion.thread")._WRITERS
    original = writers[to]

    def write(message, conversion):
        message.parts.reverse()
        return original(message, conversion)

    monkeypatch.setitem(writers, to, write)
    expected = {(tag, False) for tag in FORMATS if tag != to}
    assert failed_threads(verify(migrate(source / "rows.jsonl", tmp_path / "out", "--to", to))) == expected

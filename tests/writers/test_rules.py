"""Rules of docs/formats.md that the scripted chats do not reach. The expectations are model-written."""

import json

import pytest

from tests.support import migrate, run, write_jsonl
from tests.writers import scripts
from tests.writers.python_writers import Provider, chat_openai
from tests.writers.requests import resume
from tests.writers.scripts import PAGE, PDF, WAV, text
from threadshift import convert

MODEL, OPENAI, ANTHROPIC, LANGCHAIN, TANSTACK = (
    "ai-sdk/model",
    "openai/chat",
    "anthropic/messages",
    "langchain/v1",
    "tanstack-ai/ui",
)


def assistant(*content, **fields):
    return {"role": "assistant", "content": list(content), **fields}


def user(*content):
    return {"role": "user", "content": list(content)}


def call(state="output-available", name="f", arguments=None, **fields):
    return {"type": f"tool-{name}", "toolCallId": "c", "state": state, "input": arguments or {}, **fields}


def reasoning(words, **metadata):
    return {"type": "reasoning", "text": words} | ({"providerMetadata": metadata} if metadata else {})


def file(media_type, url, **fields):
    return {"type": "file", "mediaType": media_type, "url": url, **fields}


USE = {"type": "tool_use", "id": "c", "name": "f", "input": {}}
GPT_CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
SDK_CALL = {"type": "tool-call", "toolCallId": "c", "toolName": "f", "input": {}}
STACK_CALL = {"type": "tool-call", "id": "c", "name": "f", "arguments": "{}", "state": "input-complete"}
UPLOAD = {"type": "document", "source": {"type": "file", "file_id": "file_011"}}
DETAILS = [
    {"type": "reasoning.summary", "summary": "Think."},
    {"type": "reasoning.encrypted", "data": "ZQ=="},
]
THOUGHT = {"type": "thinking", "thinking": "Think.", "signature": "c2ln"}
STEP = {"type": "step-start"}


def claude_result(content, **fields):
    return [assistant(USE), user({"type": "tool_result", "tool_use_id": "c", "content": content, **fields})]


def gpt(**fields):
    return [{"role": "assistant", "content": None, **fields}]


def sdk_result(**fields):
    result = {"type": "tool-result", "toolCallId": "c", "toolName": "f", **fields}
    return [assistant(SDK_CALL), {"role": "tool", "content": [result]}]


def ai(content="", **fields):
    return {"type": "ai", "content": content, **fields}


def stack(*parts):
    return [{"id": "m", "role": "assistant", "parts": list(parts)}]


def stack_result(content, **fields):
    return {"type": "tool-result", "toolCallId": "c", "content": content, "state": "complete", **fields}


# For each: the format, a thread that becomes one message, and its parts after the first `step-start`.
CASES = {
    "a number stays text": (ANTHROPIC, claude_result("1.10"), [call(output="1.10")]),
    "a quoted result keeps its quotes": (ANTHROPIC, claude_result('"hi"'), [call(output='"hi"')]),
    "a long fraction is parsed": (
        ANTHROPIC,
        claude_result("[0.30000000000000004]"),
        [call(output=[0.1 + 0.2])],
    ),
    "a long id in a string is parsed": (
        ANTHROPIC,
        claude_result('["1234567890123456789"]'),
        [call(output=["1234567890123456789"])],
    ),
    "one text block is text": (ANTHROPIC, claude_result([text('{"a": 1}')]), [call(output={"a": 1})]),
    "no content is empty text": (ANTHROPIC, claude_result(None), [call(output="")]),
    "a tool's own list stays": (
        ANTHROPIC,
        claude_result([{"type": "file", "path": "a"}, 2]),
        [call(output=[{"type": "file", "path": "a"}, 2])],
    ),
    "a list that only looks like blocks stays": (
        ANTHROPIC,
        claude_result([{"type": "file", "path": "a"}]),
        [call(output=[{"type": "file", "path": "a"}])],
    ),
    "a failed status": (
        ANTHROPIC,
        claude_result("No.", status="failed"),
        [call("output-error", errorText="No.")],
    ),
    "a failure in a block": (
        ANTHROPIC,
        claude_result([text("No.")], is_error=True),
        [call("output-error", errorText="No.")],
    ),
    "a whole turn in one message": (
        ANTHROPIC,
        [assistant(USE, {"type": "tool_result", "tool_use_id": "c", "content": "ok"}, text("Done."))],
        [call(output="ok"), STEP, text("Done.")],
    ),
    "a toolset's member": (
        ANTHROPIC,
        [assistant(USE | {"toolset_name": "computer"})],
        [
            call(
                "input-available",
                "computer",
                {"action": "f"},
                callProviderMetadata={"anthropic": {"toolsetName": "computer"}},
            )
        ],
    ),
    "a plain text document": (
        ANTHROPIC,
        [user({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Nörd"}})],
        [file("text/plain", "data:text/plain;base64,TsO2cmQ=")],
    ),
    "a document by URL": (
        ANTHROPIC,
        [user({"type": "document", "source": {"type": "url", "url": PAGE}})],
        [file("application/pdf", PAGE)],
    ),
    "an upload to Anthropic": (ANTHROPIC, [user(UPLOAD)], [{"type": "data-file", "data": UPLOAD}]),
    "a search result": (
        ANTHROPIC,
        [user({"type": "search_result", "source": PAGE, "title": "Ferries", "content": [text("Hourly.")]})],
        [{"type": "source-url", "sourceId": "source-0", "url": PAGE, "title": "Ferries"}, text("Hourly.")],
    ),
    "a document of blocks": (
        ANTHROPIC,
        [
            user(
                {
                    "type": "document",
                    "title": "Notes",
                    "source": {"type": "content", "content": [text("Hourly.")]},
                }
            )
        ],
        [
            {"type": "source-document", "sourceId": "source-0", "mediaType": "text/plain", "title": "Notes"},
            text("Hourly."),
        ],
    ),
    "a compaction": (
        ANTHROPIC,
        [assistant({"type": "compaction", "content": "So far."})],
        [text("So far.", providerMetadata={"anthropic": {"type": "compaction"}})],
    ),
    "DeepSeek's reasoning": (
        OPENAI,
        gpt(content="Yes.", reasoning_content="Think."),
        [reasoning("Think."), text("Yes.")],
    ),
    "OpenRouter's reasoning": (
        OPENAI,
        gpt(reasoning="Think.", reasoning_details=DETAILS),
        [reasoning("Think.", openrouter={"reasoning_details": DETAILS})],
    ),
    "reasoning details alone": (
        OPENAI,
        gpt(reasoning_details=DETAILS),
        [reasoning("Think.", openrouter={"reasoning_details": DETAILS})],
    ),
    "LiteLLM's signed reasoning": (
        OPENAI,
        gpt(
            content="Yes.",
            reasoning_content="Think.",
            thinking_blocks=[THOUGHT],
            provider_specific_fields=None,
        ),
        [reasoning("Think.", anthropic={"signature": "c2ln"}), text("Yes.")],
    ),
    "Gemini's signature": (
        OPENAI,
        gpt(tool_calls=[GPT_CALL | {"extra_content": {"google": {"thought_signature": "c2ln"}}}]),
        [call("input-available", callProviderMetadata={"google": {"thoughtSignature": "c2ln"}})],
    ),
    "Ollama's arguments": (
        OPENAI,
        gpt(tool_calls=[{"id": "c", "function": {"name": "f", "arguments": {"a": 1}}}]),
        [call("input-available", arguments={"a": 1})],
    ),
    "a custom call": (
        OPENAI,
        gpt(tool_calls=[{"id": "c", "type": "custom", "custom": {"name": "f", "input": "SELECT 1"}}]),
        [call("input-available", arguments={"input": "SELECT 1"})],
    ),
    "speech": (
        OPENAI,
        gpt(audio={"id": "audio_1", "data": WAV, "transcript": "Yes.", "expires_at": 1}),
        [text("Yes."), file("audio/wav", f"data:audio/wav;base64,{WAV}")],
    ),
    "a developer's message": (
        OPENAI,
        [{"role": "developer", "content": [text("Be brief.")]}],
        [text("Be brief.")],
    ),
    "a saved Uint8Array, in Postgres's order": (
        MODEL,
        [user({"type": "image", "image": {"3": 71, "0": 137, "1": 80, "2": 78}})],
        [file("image/png", "data:image/png;base64,iVBORw==")],
    ),
    "version 7's text data": (
        MODEL,
        [user({"type": "file", "mediaType": "text/csv", "data": {"type": "text", "text": "a,b"}})],
        [file("text/csv", "data:text/csv;base64,YSxi")],
    ),
    "version 7's reference": (
        MODEL,
        [
            user(
                {
                    "type": "file",
                    "mediaType": "application/pdf",
                    "data": {"type": "reference", "reference": {"openai": "file-1"}},
                }
            )
        ],
        [file("application/pdf", "file-1")],
    ),
    "a message's options": (
        MODEL,
        [
            {
                "role": "system",
                "content": "Hi",
                "providerOptions": {"anthropic": {"cacheControl": {"type": "ephemeral"}}},
            }
        ],
        [text("Hi", providerMetadata={"anthropic": {"cacheControl": {"type": "ephemeral"}}})],
    ),
    "the chatbot's reasoning": (
        MODEL,
        [assistant({"type": "reasoning", "reasoning": "Think."})],
        [reasoning("Think.")],
    ),
    "version 4's failure": (
        MODEL,
        sdk_result(result={"code": 5}, isError=True),
        [call("output-error", errorText='{"code":5}', result={"code": 5})],
    ),
    "an output with no wrapper": (
        MODEL,
        sdk_result(output={"type": "text", "a": 1}),
        [call(output={"type": "text", "a": 1})],
    ),
    "a waiting approval": (
        MODEL,
        [assistant(SDK_CALL, {"type": "tool-approval-request", "approvalId": "a", "toolCallId": "c"})],
        [call("approval-requested", approval={"id": "a"})],
    ),
    "an invalid call": (
        LANGCHAIN,
        [ai(invalid_tool_calls=[{"id": "c", "name": "f", "args": '{"a":', "error": "Bad JSON."}])],
        [call("output-error", errorText="Bad JSON.")],
    ),
    "an invalid call that was answered": (
        LANGCHAIN,
        [
            ai(invalid_tool_calls=[{"id": "c", "name": "f", "args": "{"}]),
            {"type": "tool", "tool_call_id": "c", "content": "Retry."},
        ],
        [call(output="Retry.")],
    ),
    "calls only in additional_kwargs": (
        LANGCHAIN,
        [ai(additional_kwargs={"tool_calls": [GPT_CALL]})],
        [call("input-available")],
    ),
    "calls in both places": (
        LANGCHAIN,
        [ai(additional_kwargs={"tool_calls": [GPT_CALL]}, tool_calls=[{"id": "c", "name": "f", "args": {}}])],
        [call("input-available")],
    ),
    "arguments that a reviewer edited": (
        LANGCHAIN,
        [ai([USE | {"input": {"a": 1}}], tool_calls=[{"id": "c", "name": "f", "args": {"a": 2}}])],
        [call("input-available", arguments={"a": 2})],
    ),
    "Gemini's signatures": (
        LANGCHAIN,
        [
            ai(
                [THOUGHT],
                tool_calls=[{"id": "c", "name": "f", "args": {}}],
                additional_kwargs={"__gemini_function_call_thought_signatures__": {"c": "Y2FsbA=="}},
                response_metadata={"model_provider": "google_genai"},
            )
        ],
        [
            reasoning("Think.", google={"thoughtSignature": "c2ln"}),
            call("input-available", callProviderMetadata={"google": {"thoughtSignature": "Y2FsbA=="}}),
        ],
    ),
    "Bedrock's reasoning": (
        LANGCHAIN,
        [
            ai(
                [{"type": "reasoning_content", "reasoning_content": {"text": "Think.", "signature": "c2ln"}}],
                response_metadata={"model_provider": "bedrock_converse"},
            )
        ],
        [reasoning("Think.", bedrock={"signature": "c2ln"})],
    ),
    "reasoning in two places": (
        LANGCHAIN,
        [
            ai(
                [{"type": "reasoning", "reasoning": "Think."}, "Yes."],
                additional_kwargs={"reasoning_content": "Think."},
            )
        ],
        [reasoning("Think."), text("Yes.")],
    ),
    "JavaScript's file": (
        LANGCHAIN,
        [
            {
                "type": "human",
                "content": [
                    {
                        "type": "file",
                        "data": PDF,
                        "mimeType": "application/pdf",
                        "metadata": {"filename": "a.pdf"},
                    }
                ],
            }
        ],
        [file("application/pdf", f"data:application/pdf;base64,{PDF}", filename="a.pdf")],
    ),
    "JavaScript's server tool": (
        LANGCHAIN,
        [
            ai(
                [
                    {"type": "server_tool_call", "id": "c", "name": "f", "args": {}},
                    {
                        "type": "server_tool_call_result",
                        "toolCallId": "c",
                        "status": "success",
                        "output": {"a": 1},
                    },
                ]
            )
        ],
        [call(output={"a": 1}, providerExecuted=True)],
    ),
    "an invalid call as a block too": (
        LANGCHAIN,
        [
            ai(
                [
                    invalid := {
                        "type": "invalid_tool_call",
                        "id": "c",
                        "name": "f",
                        "args": "{",
                        "error": "Bad.",
                    }
                ],
                invalid_tool_calls=[invalid],
            )
        ],
        [call("output-error", errorText="Bad.")],
    ),
    "version 0.3's file": (
        LANGCHAIN,
        [
            {
                "type": "human",
                "content": [
                    {"type": "file", "source_type": "base64", "data": PDF, "mime_type": "application/pdf"}
                ],
            }
        ],
        [file("application/pdf", f"data:application/pdf;base64,{PDF}")],
    ),
    "a result with no output on its call": (
        TANSTACK,
        stack(STACK_CALL, stack_result('{"a":1}'), {"type": "text", "content": "Done."}),
        [call(output={"a": 1}), STEP, text("Done.")],
    ),
    "a cancelled call": (
        TANSTACK,
        stack(STACK_CALL, stack_result("", state="error", outcome="cancelled")),
        [call("output-error", errorText="Tool call cancelled")],
    ),
    "a refused approval": (
        TANSTACK,
        stack(
            STACK_CALL
            | {
                "state": "approval-responded",
                "approval": {"id": "a", "needsApproval": True, "approved": False},
            }
        ),
        [call("output-denied", approval={"id": "a", "approved": False})],
    ),
    "a granted approval": (
        TANSTACK,
        stack(STACK_CALL | {"approval": {"id": "a", "needsApproval": True, "approved": True}, "output": 1}),
        [call(output=1, approval={"id": "a", "approved": True})],
    ),
    "a call that was cut short": (
        TANSTACK,
        stack(STACK_CALL | {"arguments": '{"a', "state": "input-streaming"}),
        [call("input-streaming")],
    ),
    "redacted thinking": (
        TANSTACK,
        stack({"type": "thinking", "content": "", "signature": "ZQ==", "redacted": True}),
        [reasoning("", anthropic={"redactedData": "ZQ=="})],
    ),
    "structured output": (
        TANSTACK,
        stack(output := {"type": "structured-output", "status": "complete", "raw": "1", "data": 1}),
        [{"type": "data-structured-output", "data": output}],
    ),
}


@pytest.mark.parametrize("is_tagged", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_case(name, is_tagged):
    tag, thread, parts = CASES[name]
    (message,) = convert(thread, tag if is_tagged else None)
    assert message["parts"] == ([STEP, *parts] if message["role"] == "assistant" else parts)


def test_ai_6_and_7_load_every_case():
    results = [convert(thread, tag, thread_id="t") for tag, thread, _ in CASES.values()]
    assert resume([(None, messages) for messages in results]) == [{"ai6": None, "ai7": None}] * len(CASES)


@pytest.mark.parametrize("tag", [OPENAI, LANGCHAIN])
def test_a_function_result_answers_the_call_of_its_name(tag):
    thread = []
    for name in ("tides", "ferries", "tides"):
        function = {"function_call": {"name": name, "arguments": "{}"}}
        result = {"name": name, "content": f"Result {len(thread)}"}
        if tag == OPENAI:
            thread += [*gpt(**function), {"role": "function", **result}]
        else:
            thread += [ai(additional_kwargs=function), {"type": "function", **result}]
    calls = [message["parts"][1] for message in convert(thread, tag, thread_id="t")]
    assert [(each["type"], each["output"]) for each in calls] == [
        ("tool-tides", "Result 0"),
        ("tool-ferries", "Result 2"),
        ("tool-tides", "Result 4"),
    ]
    assert len({each["toolCallId"] for each in calls}) == 3


def test_a_result_that_answers_no_call_stays_in_sight():
    result = {"type": "tool_result", "tool_use_id": "gone", "content": "14:10"}
    (message,) = convert([user(result, text("Thanks."))], ANTHROPIC)
    assert message == {
        "role": "user",
        "parts": [{"type": "data-tool-result", "data": result}, text("Thanks.")],
    }


def test_what_has_no_place_is_unmapped():
    broken = GPT_CALL | {"function": {"name": "f", "arguments": '{"a":'}}
    (message,) = convert(gpt(tool_calls=[broken], name="clerk", mood="calm"), OPENAI)
    kept = {"/mood": "calm", "/name": "clerk", "/tool_calls/0/function/arguments": '{"a":'}
    assert message["metadata"] == {"__unmapped": {OPENAI: kept}}
    result = {"type": "tool", "data": {"content": "ok", "tool_call_id": "c", "artifact": {"rows": 2}}}
    (message,) = convert([ai(tool_calls=[{"id": "c", "name": "f", "args": {}}]), result], LANGCHAIN)
    assert message["metadata"] == {"__unmapped": {LANGCHAIN: {"/folded/0/data/artifact": {"rows": 2}}}}


def test_older_langchain_messages_have_only_their_providers_usage():
    for counts in ({"token_usage": scripts.GPT_USAGE}, {"usage": scripts.CLAUDE_USAGE}):
        usage = convert(ai("Yes.", response_metadata=counts), LANGCHAIN)["metadata"]["usage"]
        assert (usage["inputTokens"], usage["inputTokenDetails"]["cacheReadTokens"]) == (360, 300)
    counts = {"tokenUsage": {"promptTokens": 360, "completionTokens": 9}}
    usage = convert(ai("Yes.", response_metadata=counts), LANGCHAIN)["metadata"]["usage"]
    assert usage == {"inputTokens": 360, "outputTokens": 9}


@pytest.mark.parametrize("version", ["responses/v1", "v1"])
def test_langchain_on_the_responses_api(version):
    cited = {"type": "url_citation", "url": PAGE, "title": "Ferries", "start_index": 0, "end_index": 1}
    said = {"type": "output_text", "text": "Hourly.", "annotations": [cited]}
    items = [
        {
            "type": "reasoning",
            "id": "rs_1",
            "summary": [{"type": "summary_text", "text": "Think."}],
            "encrypted_content": "ZQ==",
        },
        {
            "type": "web_search_call",
            "id": "ws_1",
            "status": "completed",
            "action": {"type": "search", "query": "q"},
        },
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [said]},
        {
            "type": "function_call",
            "id": "fc_1",
            "call_id": "c",
            "name": "f",
            "arguments": "{}",
            "status": "completed",
        },
    ]
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5", "output": items}
    model = chat_openai(Provider([response]), use_responses_api=True, output_version=version)
    _, thought, search, answer, source, use = convert(json.dumps(model.invoke("Hi").model_dump()))["parts"]
    assert thought == reasoning("Think.", openai={"itemId": "rs_1", "reasoningEncryptedContent": "ZQ=="})
    assert (search["type"], search["providerExecuted"], search["state"]) == (
        "tool-web_search",
        True,
        "output-available",
    )
    assert answer == text("Hourly.", providerMetadata={"openai": {"itemId": "msg_1"}})
    assert source["url"] == PAGE
    assert use == call("input-available", callProviderMetadata={"openai": {"itemId": "fc_1"}})


def test_verify_passes_on_every_case(tmp_path):
    rows = [{"id": name, "format": tag, "messages": thread} for name, (tag, thread, _) in CASES.items()]
    output = migrate(write_jsonl(tmp_path / "cases.jsonl", rows), tmp_path / "out")
    result = run("verify", output.path, "--workers=1")
    assert result.status == 0, result.out + result.err


LINK = "https://example.com/a.pdf"
CONTEXT = {"providerOptions": {"anthropic": {"context": "Audited"}}}


@pytest.mark.parametrize(("block", "items"), [
    ({"type": "document", "title": "Handbook", "source": {"type": "content", "content": [text("Body")]}},
     [text("Handbook"), text("Body")]),
    ({"type": "search_result", "source": LINK, "title": "Refunds", "content": [text("30 days")]},
     [text(f"Refunds\n{LINK}"), text("30 days")]),
    ({"type": "document", "title": "Q3", "context": "Audited", "source": {"type": "url", "url": LINK}},
     [{"type": "file-url", "url": LINK, "filename": "Q3", **CONTEXT}]),
])  # fmt: skip
def test_a_document_in_a_result_keeps_its_title(block, items):
    result = {"type": "tool_result", "tool_use_id": "c", "content": [block]}
    (message,) = convert([assistant(USE), user(result)], ANTHROPIC)
    assert message["parts"][1]["output"] == {"type": "content", "value": items}


def test_the_mark_on_a_lone_text_in_a_result_is_kept():
    mark = {"type": "ephemeral"}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [text("Hi") | {"cache_control": mark}]}
    (message,) = convert([assistant(USE), user(result)], ANTHROPIC)
    assert message["parts"][1]["output"] == "Hi"
    assert list(message["metadata"]["__unmapped"][ANTHROPIC].values()) == [mark]


@pytest.mark.parametrize("key", ["created", "service_tier", "system_fingerprint"])
def test_a_lone_field_of_a_completion_is_kept(key):
    message = convert({"role": "assistant", "content": "Hi", key: "x"}, OPENAI)
    assert message["metadata"] == {"__unmapped": {OPENAI: {f"/{key}": "x"}}}


@pytest.mark.parametrize("arguments", [[], [1], 5])
def test_tanstack_arguments_that_are_no_object_are_set_aside(arguments):
    part = {"type": "tool-call", "id": "c", "name": "f", "arguments": arguments, "state": "input-complete"}
    message = convert({"role": "assistant", "parts": [part]}, TANSTACK)
    assert message["parts"][1]["input"] == {}
    assert message["metadata"] == {"__unmapped": {TANSTACK: {"/parts/0/arguments": arguments}}}


def test_an_empty_list_of_stored_tanstack_arguments_is_kept():
    stored = GPT_CALL | {"function": {"name": "f", "arguments": []}}
    message = convert({"role": "assistant", "content": None, "toolCalls": [stored]}, "tanstack-ai/v1")
    assert message["metadata"] == {"__unmapped": {"tanstack-ai/v1": {"/mended/1/input": []}}}

"""Costs of what the real provider packages report, against genai-prices' reading of the responses."""

import json
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price, extract_usage

from tests.support import require
from tests.usage.samples import TEXT, answer, usage_rows

HERE = Path(__file__).parent
AT = "2026-01-15T12:00:00Z"


def anthropic(fresh, read=0, written=0, calls=False, model="claude-sonnet-4-5"):
    call = {"type": "tool_use", "id": f"toolu_{fresh}", "name": "look", "input": {}}
    usage = {"input_tokens": fresh, "output_tokens": 300}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return {
        "type": "message",
        "id": "msg",
        "model": model,
        "content": [call if calls else TEXT],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": usage,
    }


def bedrock(fresh, read, written):
    usage = {"inputTokens": fresh, "outputTokens": 300, "totalTokens": fresh + read + written + 300}
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": "Hello"}]}},
        "stopReason": "end_turn",
        "usage": usage | {"cacheReadInputTokens": read, "cacheWriteInputTokens": written},
    }


def gemini(prompt, thoughts, cached=0):
    usage = {"promptTokenCount": prompt, "candidatesTokenCount": 200, "thoughtsTokenCount": thoughts}
    return {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello"}]}, "finishReason": "STOP"}],
        "usageMetadata": usage
        | {"cachedContentTokenCount": cached, "totalTokenCount": prompt + 200 + thoughts},
    }


def perplexity(model):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}
    return {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "completed",
        "output": [message],
        "usage": {"input_tokens": 9000, "output_tokens": 500, "total_tokens": 9500},
    }


def chat(model, cached=0, reasoning=0, total=9500, **more):
    usage = {"prompt_tokens": 9000, "completion_tokens": 500, "total_tokens": total, **more}
    usage["prompt_tokens_details"] = {"cached_tokens": cached}
    usage["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    choice = {"index": 0, "message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [choice],
        "usage": usage,
    }


SONNET, ON_BEDROCK = "claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
# The provider package, the model, and the responses.
CALLS = {
    "anthropic, a large cache": ("anthropic", SONNET, [anthropic(8000, read=10_000)]),
    "anthropic, a small cache": ("anthropic", SONNET, [anthropic(8000, read=2000)]),
    "anthropic, a long prompt that is mostly cached": ("anthropic", SONNET, [anthropic(9000, read=195_000)]),
    "anthropic, cache writes": ("anthropic", SONNET, [anthropic(30_000, read=500, written=20_000)]),
    "anthropic, two short steps": ("anthropic", SONNET, [anthropic(120_000, calls=True), anthropic(130_000)]),
    "anthropic, one long step": ("anthropic", SONNET, [anthropic(1000, calls=True), anthropic(210_000)]),
    "anthropic, two models": (
        "anthropic",
        SONNET,
        [anthropic(1000, calls=True, model="claude-haiku-4-5"), anthropic(2000)],
    ),
    "bedrock": ("bedrock", ON_BEDROCK, [bedrock(8000, read=2000, written=0)]),
    "bedrock, cache writes": ("bedrock", ON_BEDROCK, [bedrock(8000, read=2000, written=3000)]),
    "bedrock, nova": ("bedrock", "us.amazon.nova-pro-v1:0", [bedrock(8000, read=2000, written=0)]),
    "gemini, much thinking": ("google", "gemini-2.5-flash", [gemini(1000, thoughts=2000)]),
    "gemini, little thinking": ("google", "gemini-2.5-flash", [gemini(9000, thoughts=50, cached=4000)]),
    "gemini, a long prompt": ("google", "gemini-2.5-pro", [gemini(250_000, thoughts=50)]),
    "openai": ("openai", "gpt-5", [chat("gpt-5", cached=4096, reasoning=320)]),
    "groq": ("groq", "llama-3.3-70b-versatile", [chat("llama-3.3-70b-versatile")]),
    "xai": ("xai", "grok-4-0709", [chat("grok-4-0709", cached=4000, reasoning=320, total=9820)]),
    "deepseek": (
        "deepseek",
        "deepseek-reasoner",
        [chat("deepseek-reasoner", cached=4000, reasoning=320, prompt_cache_hit_tokens=4000)],
    ),
    "perplexity": ("perplexity", "sonar-pro", [perplexity("sonar-pro")]),
}
CASES = [(name, sdk) for name in CALLS for sdk in (5, 6)]
# What an app may store of a result.
STORED = {
    "total": lambda result: {"usage": result["totalUsage"]},
    "total and provider metadata": lambda result: {
        key: result.get(key) for key in ("totalUsage", "providerMetadata")
    },
    "steps": lambda result: {"steps": result["steps"]},
    "total and steps": lambda result: {"usage": result["totalUsage"], "steps": result["steps"]},
}
SELLERS = {"bedrock": "aws", "xai": "x-ai"}


def is_knowable(name, sdk, stored):
    """A total says nothing of single steps, and AI SDK 5's says nothing of cache writes."""
    if name in ("anthropic, one long step", "anthropic, two models"):
        return "steps" in stored
    return not ("cache writes" in name and sdk == 5 and stored == "total")


def true_cost(provider, model, body):
    seller = SELLERS.get(provider, provider)
    if provider == "perplexity":  # genai-prices does not read its responses.
        usage = Usage(input_tokens=9000, output_tokens=500)
    else:
        flavor = "chat" if "choices" in body and provider != "groq" else "default"
        usage = extract_usage(body, provider_id=seller, api_flavor=flavor).usage
    time = datetime.fromisoformat(AT)
    return calc_price(
        usage, body.get("model", model), provider_id=seller, genai_request_timestamp=time
    ).total_price


@pytest.fixture(scope="module")
def priced(tmp_path_factory):
    require(shutil.which("node") and (HERE / "node_modules").exists(), "run `npm ci` in tests/usage")
    calls = [
        dict(zip(("provider", "model", "bodies"), CALLS[name], strict=True), sdk=sdk) for name, sdk in CASES
    ]
    node = subprocess.run(
        ["node", HERE / "providers.mjs"], input=json.dumps(calls), capture_output=True, text=True, timeout=120
    )
    assert node.returncode == 0, node.stderr
    rows = [
        answer(
            f"{name} {sdk} {stored}",
            {"modelId": CALLS[name][1], **select(result)},
            f"ai-sdk/v{sdk}",
            [{"type": "step-start"}, TEXT] * len(result["steps"]),
            created_at=AT,
        )
        for (name, sdk), result in zip(CASES, json.loads(node.stdout), strict=True)
        for stored, select in STORED.items()
    ]
    return usage_rows(rows, tmp_path_factory.mktemp("providers"))


@pytest.mark.parametrize(("name", "sdk"), CASES)
def test_the_cost_is_that_of_the_providers_response(priced, name, sdk):
    provider, model, bodies = CALLS[name]
    cost = pytest.approx(float(sum(true_cost(provider, model, body) for body in bodies)), abs=1e-9)
    costs = {s: priced[f"{name} {sdk} {s}"]["cost_usd"] for s in STORED if is_knowable(name, sdk, s)}
    assert costs == dict.fromkeys(costs, cost)


def test_token_columns_hold_the_counts_as_they_were_reported(priced):
    columns = ("input_tokens", "cached_input_tokens", "cache_write_tokens", "output_tokens")
    counts = [[priced[f"anthropic, cache writes {sdk} steps"][name] for name in columns] for sdk in (5, 6)]
    assert counts == [[30_000, 500, 20_000, 300], [50_500, 500, 20_000, 300]]

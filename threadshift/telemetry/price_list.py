"""Finds a stored model id in the price list that genai-prices bundles. Nothing is fetched."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_LOCAL_PROVIDERS = ("ollama", "lmstudio")
# `us.anthropic.claude-…`, alone or at the end of an ARN.
BEDROCK_ID = re.compile(r"(?:^|[/:])((?:[a-z-]+\.){1,2}[a-z][^/]*)$")
# The AI SDK's registry writes `provider:model`, and gateways write `provider/model`.
_PREFIX = re.compile(r"([\w.-]+)[:/](.+)")
# OpenRouter's variants that only choose a route.
_ROUTE = re.compile(r"(?<=.):(?:nitro|floor|exacto)$")
_ALIASES = {"amazon-bedrock": "aws", "bedrock": "aws", "vertex": "google", "togetherai": "together"}


def load_price_list() -> None:
    """Takes a fifth of a second, which a worker can spend before its first bucket."""
    find_model("any model", None)


@lru_cache(maxsize=4096)
def find_model(model: str, provider: str | None) -> ModelInfo | None:
    """`provider` is the one that the message names, as in `groq` or `groq.chat`."""
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import ModelInfo, ModelPrice

    model = model.strip().lower()
    if model.endswith(":free"):
        return ModelInfo(id=model, match=None, prices=ModelPrice())  # type: ignore[arg-type]
    provider = provider and provider.lower().partition(".")[0]
    if (provider or model).startswith(_LOCAL_PROVIDERS):
        return None
    for seller, name in _candidates(_ROUTE.sub("", model), provider):
        # Ollama spells `name:tag`, and the list would take the name for the hosted model's.
        if ":" in name and seller != "aws" and not (seller == "openrouter" and "/" in name):
            continue
        try:
            seller = seller and _ALIASES.get(seller, seller)
            return get_snapshot().find_provider_model(name, None, seller, None)[1]
        except LookupError:
            continue
    return None


def _candidates(model: str, provider: str | None) -> Iterator[tuple[str | None, str]]:
    """Providers and names to look up, best first. With no provider, genai-prices infers the model's maker."""
    if bedrock := BEDROCK_ID.search(model):
        yield "aws", bedrock[1]
    if provider:
        yield provider, model
    if prefixed := _PREFIX.fullmatch(model):
        yield prefixed[1], prefixed[2]
    yield from ((seller, model) for seller in ("groq", None, "perplexity"))
    if "/" in model:
        yield "openrouter", model
    if prefixed and ("/" in model or ":" not in prefixed[2]):
        yield None, prefixed[2].rpartition("/")[2]

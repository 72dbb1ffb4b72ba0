"""Text, its citations, and reasoning."""

from msgspec import UNSET, Raw

from threadshift.formats.blanks import is_filled
from threadshift.formats.blocks.schema import (
    BedrockReasoning,
    Compaction,
    Reasoning,
    RedactedThinking,
    Refusal,
    Text,
    Thinking,
)
from threadshift.formats.step import Step, add_metadata
from threadshift.model.message import Part
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_TEXT,
    TRUE,
    Fields,
    fields_of,
    is_list,
    is_text,
    items_of,
    raw,
    text_of,
)

_TITLE_KEYS = ("title", "document_title", "filename")
_PDF_KEY = "start_page_number"
# The type of an Anthropic citation, by a key that only it has. LangChain's standard form leaves the type out.
_CITATION_TYPES = {
    "encrypted_index": "web_search_result_location",
    "search_result_index": "search_result_location",
    "start_char_index": "char_location",
    _PDF_KEY: "page_location",
    "start_block_index": "content_block_location",
}


def bare_text(text: str, step: Step) -> None:
    """A stream that LangChain joined may hold a text's citations first, in a block with no text."""
    if not text:
        return
    waiting = next((part for part in reversed(step.parts) if not part.source_id), None)
    if waiting and waiting.type == "text" and waiting.text == EMPTY_TEXT:
        waiting.text = raw(text)
    else:
        step.parts.append(Part("text", raw(text)))


def text(block: Text, pointer: str, step: Step) -> Part | None:
    is_cited = block.citations is not ABSENT and is_filled(block.citations)
    if not (is_text(block.text) or (is_cited and not block.text)):
        return None
    step.parts.append(part := Part("text", block.text or EMPTY_TEXT))
    if is_cited:
        if is_list(block.citations):
            add_metadata(part, "anthropic", "citations", block.citations)
            add_sources(block.citations, step)
        else:
            step.conversion.keep(f"{pointer}/citations", block.citations)
    if block.annotations and is_filled(block.annotations):
        _annotations(block.annotations, part, pointer, step)
    if block.id:
        add_item_id(block.id, "msg_", part, f"{pointer}/id", step)
    if block.extras and is_text(block.extras.get("signature", ABSENT)):
        sign(part, block.extras.pop("signature"), step)
    return part


def _annotations(annotations: Raw, part: Part, pointer: str, step: Step) -> None:
    add_sources(annotations, step)
    citations = [_anthropic_citation(fields_of(each)) for each in items_of(annotations)]
    if citations and all(citations):
        add_metadata(part, "anthropic", "citations", raw(citations))
    else:
        step.conversion.keep(f"{pointer}/annotations", annotations)


def _anthropic_citation(standard: Fields) -> Fields | None:
    """The citation that LangChain made this one from, if it was Anthropic's."""
    fields = standard | fields_of(standard.get("extras", ABSENT))
    kind = next((kind for key, kind in _CITATION_TYPES.items() if key in fields), None)
    if kind is None or "extras" not in standard:
        return None
    if "document_index" in fields and "title" in fields:
        fields["document_title"] = fields.pop("title")
    del fields["extras"]
    return fields | {"type": raw(kind)}


def add_sources(citations: Raw, step: Step) -> None:
    """A source part for each citation, in any provider's spelling, that names a page or a document."""
    for citation in map(fields_of, items_of(citations)):
        fields = citation | fields_of(citation.get("url_citation") or citation.get("extras", ABSENT))
        url = next(filter(is_text, (fields.get("url", ABSENT), fields.get("source", ABSENT))), ABSENT)
        title = next(filter(None, (text_of(fields.get(key, ABSENT)) for key in _TITLE_KEYS)), None)
        source_id = f"source-{len(step.parts)}"
        if url:
            step.parts.append(Part("source-url", source_id=source_id, url=url, title=title or UNSET))
        elif title or "document_index" in fields:
            media_type = "application/pdf" if _PDF_KEY in fields else "text/plain"
            step.parts.append(
                Part("source-document", source_id=source_id, media_type=media_type, title=title or "Document")
            )


def add_item_id(item_id: str, prefix: str, part: Part, pointer: str, step: Step) -> None:
    """OpenAI's Responses API refuses a reasoning item unless the item after it has its id too."""
    if item_id.startswith(prefix):
        add_metadata(part, "openai", "itemId", raw(item_id))
    else:
        step.conversion.keep(pointer, raw(item_id))


def add_refusal(words: Raw, step: Step) -> Part:
    """A refusal is what the user was shown, so it becomes text."""
    step.parts.append(part := Part("text", words, provider_metadata={"openai": {"refusal": TRUE}}))
    return part


def refusal(block: Refusal, pointer: str, step: Step) -> Part:
    return add_refusal(raw(block.refusal), step)


def compaction(block: Compaction, pointer: str, step: Step) -> Part:
    marker = {"anthropic": {"type": raw("compaction")}}
    step.parts.append(part := Part("text", raw(block.content), provider_metadata=marker))
    return part


def sign(part: Part, signature: Raw, step: Step) -> None:
    add_metadata(
        part, step.provider, "thoughtSignature" if step.provider == "google" else "signature", signature
    )


def add_reasoning(words: Raw, step: Step) -> Part:
    step.parts.append(part := Part("reasoning", words))
    return part


def _signed(words: Raw, signature: Raw, pointer: str, step: Step) -> Part:
    part = add_reasoning(words, step)
    if is_filled(signature):
        if is_text(signature):
            sign(part, signature, step)
        else:
            step.conversion.keep(f"{pointer}/signature", signature)
    return part


def thinking(block: Thinking, pointer: str, step: Step) -> Part | None:
    if is_text(block.thinking) or (block.signature and not block.thinking):
        return _signed(block.thinking or EMPTY_TEXT, block.signature, pointer, step)
    # Mistral's holds a list of text blocks.
    pieces = [text_of(fields_of(piece).get("text", ABSENT)) for piece in items_of(block.thinking)]
    if not pieces or None in pieces:
        return None
    return _signed(raw("".join(filter(None, pieces))), block.signature, pointer, step)


def redacted_thinking(block: RedactedThinking, pointer: str, step: Step) -> Part:
    add_metadata(part := add_reasoning(EMPTY_TEXT, step), step.provider, "redactedData", raw(block.data))
    return part


def bedrock_reasoning(block: BedrockReasoning, pointer: str, step: Step) -> Part:
    thought = block.reasoning_content
    return _signed(raw(thought.text), thought.signature, f"{pointer}/reasoning_content", step)


def reasoning(block: Reasoning, pointer: str, step: Step) -> Part | None:
    if block.reasoning is None and block.summary is None and not (block.id or block.extras):
        return None
    extras = block.extras or {}
    signature = extras.pop("signature") if is_text(extras.get("signature", ABSENT)) else ABSENT
    encrypted = block.encrypted_content or extras.pop("encrypted_content", ABSENT)
    summaries = [summary.text for summary in block.summary or ()]
    for words in [block.reasoning or "", *summaries] if block.reasoning or not summaries else summaries:
        part = _signed(raw(words), signature, pointer, step)
        if block.id:
            add_item_id(block.id, "rs_", part, f"{pointer}/id", step)
        if is_filled(encrypted):
            add_metadata(part, "openai", "reasoningEncryptedContent", encrypted)
    return part

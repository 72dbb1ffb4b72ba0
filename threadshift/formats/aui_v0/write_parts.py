"""`ai-sdk/v6` parts to `aui/v0`."""

from msgspec import UNSET, Raw

from threadshift.formats.aui_v0.restore import Tree
from threadshift.formats.aui_v0.schema import (
    APPROVAL_DESCRIPTOR,
    APPROVAL_RESPONSES,
    ARTIFACTS,
    INTERACTIONS,
    MODEL_CONTENT,
)
from threadshift.formats.tool_calls import DENIED, CallIds, error_text
from threadshift.model.conversion import child
from threadshift.model.message import Message, Part, is_tool, part_fields, tool_name
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_OBJECT,
    FALSE,
    NULL,
    TRUE,
    Fields,
    fields_of,
    is_list,
    is_object,
    is_set,
    is_text,
    raw,
    text_of,
)

# For each part type: its `aui/v0` constants, and where each of its keys goes.
_PLACES: dict[str, tuple[Tree, dict[str, str]]] = {
    "text": ({"type": "text"}, {"text": "text"}),
    "reasoning": ({"type": "reasoning"}, {"id": "id", "text": "text"}),
    "file": ({"type": "file"}, {"url": "data", "mediaType": "mimeType", "filename": "filename"}),
    "source-url": (
        {"type": "source", "sourceType": "url"},
        {"sourceId": "id", "url": "url", "title": "title"},
    ),
    "source-document": (
        {"type": "source", "sourceType": "document"},
        {"sourceId": "id", "title": "title", "mediaType": "mediaType", "filename": "filename"},
    ),
}
_ANSWER_KEYS = ("approved", "reason", "optionId", "text", "answers")
_ROLE_HOLDS = {"system": ("text",), "user": ("text", "file", "data")}


class PartWriter:
    """Writes the parts of one message. Whatever has no place goes into `kept`, by its pointer."""

    def __init__(self, message: Message, metadata: Fields, kept: Fields) -> None:
        self._message, self._metadata, self._kept = message, metadata, kept
        self._tool_data = {
            key: fields_of(metadata[key])
            for key in (ARTIFACTS, INTERACTIONS, APPROVAL_RESPONSES)
            if is_object(metadata.get(key, ABSENT))
        }
        self._call_ids: CallIds | None = None

    def write(self, part: Part, index: int) -> Tree | None:
        if part.type == "step-start":
            return None
        fields = part_fields(part)
        del fields["type"]
        tree = self._tool_call(part, fields) if is_tool(part) else self._plain(part, fields)
        role_holds = _ROLE_HOLDS.get(self._message.role)
        if tree is None or (role_holds and tree["type"] not in role_holds):
            self._kept[f"/parts/{index}"] = raw(part_fields(part))
            return None
        for key, value in fields.items():
            self._kept[child(f"/parts/{index}", key)] = raw(value)
        return tree

    def remaining_metadata(self) -> Fields:
        """The metadata, less what went onto tool calls."""
        for key, rest in self._tool_data.items():
            del self._metadata[key]
            if rest:
                self._metadata[key] = raw(rest)
        return self._metadata

    def _plain(self, part: Part, fields: Tree) -> Tree | None:
        if part.type.startswith("data-"):
            return self._data(part, fields)
        if part.type == "custom" and is_text(fields.get("kind", ABSENT)):
            return {"type": "data", "name": fields.pop("kind"), "data": fields.pop("providerMetadata", NULL)}
        has_file = part.type == "reasoning-file" and is_text(part.url) and part.media_type is not UNSET
        if (places := _PLACES.get("file" if has_file else part.type)) is None:
            return None
        constants, names = places
        tree = constants | {name: fields.pop(key) for key, name in names.items() if key in fields}
        if part.provider_metadata is not UNSET:
            tree["providerMetadata"] = fields.pop("providerMetadata")
        if part.state == "done":  # A stored part is done unless it says otherwise.
            del fields["state"]
        return tree

    def _data(self, part: Part, fields: Tree) -> Tree:
        part_id = {} if part.id is UNSET else {"id": fields.pop("id")}
        if part.type == "data-generative-ui" and is_object(part.data) and self._message.role == "assistant":
            return {"type": "generative-ui", "spec": fields.pop("data"), **part_id}
        return {"type": "data", **part_id, "name": part.type[5:], "data": fields.pop("data")}

    def _tool_call(self, part: Part, fields: Tree) -> Tree | None:
        if self._message.role != "assistant":
            return None
        if self._call_ids is None:
            self._call_ids = CallIds({other.tool_call_id or "" for other in self._message.parts})
        call_id = self._call_ids.distinct(part.tool_call_id or "")
        if call_id == part.tool_call_id:
            del fields["toolCallId"]
        if part.tool_name == tool_name(part):
            del fields["toolName"]
        if part.state != "input-streaming":
            del fields["state"]
        # A call whose input failed validation has it in `rawInput`.
        source = "input" if is_set(part.input) else "rawInput"
        args = fields.pop(source) if is_object(fields.get(source, ABSENT)) else EMPTY_OBJECT
        call: Tree = {"type": "tool-call", "toolCallId": call_id, "toolName": tool_name(part), "args": args}
        call |= _outcome(part, fields)
        for key, name in ((ARTIFACTS, "artifact"), (INTERACTIONS, "unstable_interactions")):
            if part.tool_call_id in self._tool_data.get(key, ()):
                call[name] = self._tool_data[key].pop(part.tool_call_id or "")
        if part.call_provider_metadata is not UNSET:
            call["providerMetadata"] = fields.pop("callProviderMetadata")
        if app := _mcp_app(part, fields.get("toolMetadata", ABSENT)):
            call["mcp"] = {"app": app}
        elif part.type == "dynamic-tool":
            fields["type"] = part.type
        if part.approval is not UNSET:
            call["approval"] = self._approval(fields.pop("approval"))
        return call

    def _approval(self, approval: Fields) -> Fields:
        descriptor = fields_of(approval.get("descriptor", ABSENT))
        lifted = {key: descriptor[key] for key in APPROVAL_DESCRIPTOR if key in descriptor}
        result = lifted | approval
        if descriptor and descriptor.keys() == lifted.keys() - approval.keys():
            del result["descriptor"]
        if "prompt" not in result and is_text(result.get("requestReason", ABSENT)):
            result["prompt"] = result["requestReason"]
        responses = self._tool_data.get(APPROVAL_RESPONSES, {})
        approval_id = text_of(approval["id"]) or ""
        response = fields_of(responses.get(approval_id, ABSENT))
        if response.get("approved") in (TRUE, FALSE) and not is_settled(result):
            answer = {key: response[key] for key in _ANSWER_KEYS if is_set(response.get(key, ABSENT))}
            if not result.keys().isdisjoint(answer) and descriptor:
                result["descriptor"] = approval["descriptor"]  # It still has what the answer replaces.
            if answer.keys() == response.keys() and approval.keys().isdisjoint(answer):
                del responses[approval_id]
            result |= {key: value for key, value in answer.items() if key not in approval}
        return result


def is_settled(approval: Fields) -> bool:
    return "approved" in approval or text_of(approval.get("resolution", ABSENT)) in ("cancelled", "expired")


def _outcome(part: Part, fields: Tree) -> Tree:
    if part.state == "output-denied":
        reason = text_of((part.approval or {}).get("reason", ABSENT))
        return {"result": {"error": reason or DENIED}, "isError": True}
    if part.state == "output-error":
        said = fields.pop("errorText")
        original = part.result and error_text(part.result) == said
        return {"result": fields.pop("result") if original else {"error": said}, "isError": True}
    if part.state != "output-available":
        return {}
    outcome: Tree = {"result": fields.pop("output")}
    envelope = _if_it_has(part.output, MODEL_CONTENT)
    if is_list(envelope.get(MODEL_CONTENT, ABSENT)) and envelope.keys() == {MODEL_CONTENT, "value"}:
        outcome = {"result": envelope["value"], "modelContent": envelope[MODEL_CONTENT]}
    if fields.pop("preliminary", False) is True:
        outcome["isPreliminary"] = True
    return outcome


def _if_it_has(value: Raw, key: str) -> Fields:
    """An object's fields, without parsing a large one that cannot have this key."""
    return fields_of(value) if key.encode() in bytes(value) else {}


def _app(candidate: Raw, *keys: str) -> Fields:
    app = fields_of(candidate)
    if not (text_of(app.get("resourceUri", ABSENT)) or "").startswith("ui://"):
        return {}
    return {key: app[key] for key in ("resourceUri", *keys) if is_set(app.get(key, ABSENT))}


def _mcp_app(part: Part, tool_metadata: Raw) -> Fields:
    """The MCP app that renders this call: named by the transport, or else by the tool's result."""
    provided = (part.call_provider_metadata or {}).get("mcp", {}).get("app", ABSENT)
    declared = fields_of(tool_metadata).get("app", ABSENT)
    if app := _app(provided, "mimeType", "visibility", "serverId") | _app(declared, "mimeType", "visibility"):
        return app
    if not (meta := fields_of(_if_it_has(part.output, "_meta").get("_meta", ABSENT))):
        return {}
    flat = raw({"resourceUri": meta.get("ui/resourceUri", NULL)})
    return _app(meta.get("ui", ABSENT), "visibility") or _app(flat)

"""One message under conversion, and what the conversion has had to set aside."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from msgspec import UNSET, Raw, Struct, UnsetType

from threadshift.model.errors import ConversionError, Reason
from threadshift.model.findings import Finding
from threadshift.model.message import Message, OpenPart, Part, ProviderMetadata, part_fields
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_TEXT,
    FALSE,
    NULL,
    TRUE,
    Fields,
    decode_fields,
    fields_of,
    is_list,
    is_object,
    items_of,
    raw,
    same_value,
    text_of,
)

UNMAPPED = "__unmapped"


def child(pointer: str, key: str) -> str:
    """Extend a JSON Pointer (RFC 6901)."""
    return f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"


def keys_of(pointer: str) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


class Home(IntEnum):
    """Where a converted message is stored, which decides what becomes of its own id and time."""

    ROW = 0  # Its own row, which holds them.
    ARRAY = 1  # Its thread's array, so it carries them itself.
    NEW_ROW = 2  # A row that is made for it, which takes them.


class ToolResult(Struct, gc=False):
    """What one stored message says about a call, which may be in another."""

    call_id: str | None
    pointer: str  # Its place in the source, or "" if it is the whole message.
    output: Raw = ABSENT
    # An open state, such as `approval-responded`, changes only a call that has no result. None changes none.
    state: str | None = "output-available"
    error_text: str | UnsetType = UNSET
    result: Raw = ABSENT  # An error as it was stored.
    approval: Fields | UnsetType = UNSET  # Added to the call's own.
    provider_metadata: ProviderMetadata | UnsetType = UNSET
    # Without a call id, one of these finds the call.
    approval_id: str | None = None
    tool_name: str | None = None

    def apply(self, call: Part) -> None:
        call.state, call.output = self.state or UNSET, self.output
        call.error_text, call.result = self.error_text, self.result
        call.result_provider_metadata = self.provider_metadata
        if call.approval is not UNSET or self.approval is not UNSET:
            # The validator wants an approval beside a result to say how it was answered.
            verdict = FALSE if self.state == "output-denied" else TRUE
            approval = {"id": raw(f"approval_{call.tool_call_id}")} | (call.approval or {})
            call.approval = approval | (self.approval or {}) | {"approved": verdict}


class Conversion(Struct, gc=False):
    tag: str
    source: Raw
    row_id: object = None
    is_tagged: bool = True  # False if `tag` is only a guess.
    home: Home = Home.ROW
    parent_id: str | None = None

    # What its reader found.
    changed: bool = False  # Whether the source differs from its `ai-sdk/v6` form.
    is_irregular: bool = False  # Whether the format's schema refused some of it, so that it may be another's.
    findings: tuple[Finding, ...] = ()
    unmapped: Fields | None = None
    extra: Fields | None = None  # Top-level keys that stay. Not None once any part may be an OpenPart.
    opened: dict[str, Fields] | None = None
    own_id: Raw = ABSENT
    has_row_id: bool = False  # Whether `own_id` is its row's.
    results: Sequence[ToolResult] = ()
    # Calls with the pointers to their ids, if a repeated id must wait to be renamed until results are joined.
    calls: Sequence[tuple[Part, str]] = ()

    # How it ended.
    message: Message | None = None  # The `ai-sdk/v6` form.
    content: Any = None  # What to store: `source` itself if that needs no change.
    trace: str | None = None  # What decides whether its thread can go on: see `conversion.next_turn`.
    error: ConversionError | None = None
    folded_into: Conversion | None = None
    is_adopted: bool = False  # Whether its parent was folded, so that `adopter_id` is its parent now.
    adopter_id: object = None

    def afresh(self, tag: str) -> Conversion:
        return Conversion(tag, self.source, self.row_id, self.is_tagged, self.home, self.parent_id)

    def become(self, other: Conversion) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(other, name))

    def note(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings += (finding,)

    def at(self, pointer: str) -> Raw:
        """The source's value at a JSON Pointer."""
        if not pointer:
            return self.source
        parent, _, key = pointer.rpartition("/")
        return self.members(parent).get(keys_of(f"/{key}")[0], ABSENT)

    def members(self, pointer: str) -> Fields:
        """The members of the source's object or list at a JSON Pointer."""
        if self.opened is None:
            self.opened = {}
        if pointer not in self.opened:
            value = self.at(pointer)
            items = {str(index): item for index, item in enumerate(items_of(value))}
            self.opened[pointer] = items if is_list(value) else fields_of(value)
        return self.opened[pointer]

    def keep(self, pointer: str, value: Raw = ABSENT) -> None:
        """Keep a value that has no place in the target. By default it is the source's at `pointer`."""
        self.changed = True
        if value := value or self.at(pointer):
            if self.unmapped is None:
                self.unmapped = {}
            self.unmapped[pointer] = value

    def keep_field(self, pointer: str, value: Raw = ABSENT) -> None:
        """Like `keep`, for an optional field, where null means absent."""
        value = value or self.at(pointer)
        if value == NULL:
            self.changed = True
            self.note(Finding.NULL_FIELD)
        elif value:
            self.keep(pointer, value)

    def keep_own_id(self, own_id: Raw, pointer: str = "/id") -> None:
        self.own_id = own_id
        self.has_row_id = self.row_id is not None and text_of(own_id) == str(self.row_id)
        if self.has_row_id:
            self.changed |= self.home is not Home.ARRAY
            return
        self.changed = True
        if own_id not in (NULL, EMPTY_TEXT) and bytes(own_id).decode() != str(self.row_id):
            self.keep(pointer, own_id)

    def unreadable_part(self, pointer: str) -> list[Part]:
        self.is_irregular = True
        self.note(Finding.UNREADABLE_PART)
        self.keep(pointer)
        return []

    def foreign_part(self, pointer: str, known_types: frozenset[str]) -> list[Part]:
        """What becomes of a part that its format's schema refused."""
        kind = text_of(self.at(f"{pointer}/type")) if is_object(self.at(pointer)) else None
        if not kind or kind in known_types:
            return self.unreadable_part(pointer)
        self.changed = self.is_irregular = True
        if not kind.startswith("data-"):
            self.note(Finding.UNKNOWN_PART)
            return [Part(f"data-{kind}", data=self.at(pointer))]
        fields = dict(self.members(pointer))
        del fields["type"]
        part = Part(kind, data=fields.pop("data", NULL))
        if (part_id := text_of(fields.get("id", ABSENT))) is not None:
            part.id = part_id
            del fields["id"]
        for key, value in fields.items():
            self.keep_field(child(pointer, key), value)
        return [part]

    def not_a_message(self, parts_key: str, roles: Sequence[str]) -> ConversionError:
        if not is_object(self.source):
            detail = "content is not an object"
        elif text_of(self.at("/role")) not in roles:
            detail = f"content.role is not one of {', '.join(roles)}"
        else:
            detail = f"content.{parts_key} is not a list of parts"
        return ConversionError(Reason.INVALID_MESSAGE, detail)

    def store_unmapped(self, message: Message) -> None:
        """Move what was kept into the message's metadata."""
        if self.extra and "metadata" in self.extra:
            self.keep("/metadata", self.extra.pop("metadata"))
        if self.unmapped:
            message.metadata = with_unmapped(message.metadata or {}, self.tag, self.unmapped)
            self.unmapped = None

    def stored_form(self, message: Message) -> Any:
        """The message, ready to encode."""
        if self.extra is None:
            return message
        parts = [part_fields(part) if isinstance(part, OpenPart) else part for part in message.parts]
        metadata = {} if message.metadata is UNSET else {"metadata": message.metadata}
        return {"role": message.role, "parts": parts, **metadata, **self.extra}


def with_unmapped(metadata: Fields, tag: str, values: Fields) -> Fields:
    """Metadata that also holds `values` under `__unmapped`, without overwriting what is there."""
    if len(values) > 1:
        values = {pointer: value for pointer, value in values.items() if not _inside(pointer, values)}
    if not (earlier := metadata.get(UNMAPPED, ABSENT)):
        return metadata | {UNMAPPED: raw({tag: values})}
    by_tag = fields_of(earlier)
    if not (is_object(earlier) and all(map(is_object, by_tag.values()))):
        by_tag, values = {}, values | {f"/metadata/{UNMAPPED}": earlier}
    key, attempt = tag, 1
    while key in by_tag and _clash(decode_fields(by_tag[key]), values):
        attempt += 1
        key = f"{tag}#{attempt}"
    by_tag[key] = raw(fields_of(by_tag.get(key, ABSENT)) | values)
    return metadata | {UNMAPPED: raw(by_tag)}


def _inside(pointer: str, kept: Fields) -> bool:
    while pointer := pointer.rpartition("/")[0]:
        if pointer in kept:
            return True
    return False


def _clash(earlier: Fields, values: Fields) -> bool:
    return any(key in earlier and not same_value(earlier[key], value) for key, value in values.items())

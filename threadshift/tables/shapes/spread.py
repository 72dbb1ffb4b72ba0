"""A message that is spread over `role`, `parts`, `attachments` and `metadata` columns."""

from typing import Any

from msgspec import UNSET, Raw, ValidationError

from threadshift.formats.ai_sdk_v4_parts import Attachment, attachment_part
from threadshift.formats.salvage import decoder
from threadshift.model.errors import UsageError
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    NULL,
    decode_fields,
    encode,
    fields_of,
    is_list,
    items_of,
    raw,
    same_value,
    text_of,
)
from threadshift.tables.columns import SPREAD_ROLES, plain_name
from threadshift.tables.rows import Changes, Rows
from threadshift.tables.shapes.role_column import sibling_columns, siblings_of, stored_message


def gather(rows: Rows, contents: list[Raw]) -> None:
    """Fill in the content of each spread row."""
    columns = zip(*(rows.documents(role) for role in SPREAD_ROLES), strict=True)
    texts = next((rows.cells(name) for name in rows.keys() if plain_name(name) == "content"), None)  # noqa: SIM118
    siblings = sibling_columns(rows)
    siblings.pop("experimental_attachments", None)  # It has the role `attachments`.
    for index, (role, parts, attachments, metadata) in enumerate(columns):
        if texts and "parts" in rows.names_of(index):
            # Older rows, from before the table had `parts`, have their message in `content`.
            if parts in (NULL, EMPTY_LIST):
                stored = stored_message(rows, index, text_of(role) or "", texts[index])
                if (older := siblings_of(siblings, index)) or stored:
                    older |= {} if attachments == NULL else {"experimental_attachments": attachments}
                    message = stored or {"role": role, "content": texts[index]}
                    contents[index] = raw(message | older | _own(metadata))
                    rows.rewrapped.add(index)
                    continue
            if text_of(texts[index]) and (parts == NULL or is_list(parts)) and not _has_text(parts):
                parts = raw([*items_of(parts), {"type": "text", "text": texts[index]}])
                rows.rewrapped.add(index)
        if parts != NULL:
            has_files = attachments not in (NULL, EMPTY_LIST) and is_list(parts)
            if has_files and (files := _new_files(attachments, items_of(parts))):
                parts = raw(items_of(parts) + files)
                rows.rewrapped.add(index)
            contents[index] = raw({"role": role, "parts": parts} | _own(metadata))


def _own(metadata: Raw) -> dict[str, Raw]:
    return {} if metadata == NULL else {"metadata": metadata}


def _has_text(parts: Raw) -> bool:
    return any(text_of(fields_of(part).get("type", ABSENT)) == "text" for part in items_of(parts))


def _new_files(attachments: Raw, parts: list[Raw]) -> list[Raw]:
    """Attachments that the parts do not show yet. The column itself stays as it is."""
    shown = [fields.get("url", ABSENT) for fields in map(fields_of, parts) if "url" in fields]
    files = []
    for attachment in map(fields_of, items_of(attachments)):
        known = {
            key: value
            for key in ("url", "name", "contentType")
            if (value := attachment.get(key, NULL)) != NULL
        }
        try:
            file = attachment_part(decoder(Attachment)(raw(known)))
        except ValidationError:
            continue
        if file and not any(same_value(file.url, url) for url in shown):
            files.append(raw(file))
    return files


def scatter(rows: Rows, contents: list[Any]) -> Changes:
    """The columns that hold these converted messages."""
    changes: Changes = {"role": [], "parts": [], "metadata": []}
    for index, content in enumerate(contents):
        names = rows.names_of(index)
        message = decode_fields(encode(content)) if content is not None and "parts" in names else {}
        if message and "parts" not in message:
            raise UsageError(
                "some rows have role and parts columns, which cannot hold the format that --to names"
            )
        changes["role"].append(text_of(message.get("role", ABSENT)) or UNSET)
        changes["parts"].append(message.get("parts"))
        changes["metadata"].append(message.get("metadata", None if "metadata" in names else UNSET))
    return changes

"""Checks a file's first rows, and refuses one whose columns or messages cannot be migrated."""

from msgspec.structs import replace

from threadshift.conversion.detect import Candidates, fits_no_format
from threadshift.files.source import Source
from threadshift.formats import FORMATS
from threadshift.model.errors import ConversionError, Reason, UsageError
from threadshift.model.rawjson import is_list
from threadshift.tables.columns import HOLDERS, resolve
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.shapes.shape import Shape
from threadshift.tables.unpack import missing, survey

# Some JSON exports leave null cells out, so the first rows may lack these.
_OFTEN_NULL = ("parent_id", "updated_at", "attachments", "metadata", "external_id", "parent_external_id")


def with_hints(source: Source, first: RawBlock) -> tuple[Source, RawBlock]:
    """The source and its first block, with what that says about the rest."""
    hints, shape, found = survey(first)
    _check_messages(source, _keys(source), shape, found)
    first = replace(first, hints=hints, unpacked=shape if len(shape.rows) == len(first.lines) else None)
    return replace(source, layout=replace(source.layout, hints=hints)), first


def _keys(source: Source) -> tuple[str, ...]:
    return (*source.layout.keys, *(key for key, _ in source.file.partitions))


def _listed(keys: tuple[str, ...]) -> str:
    return ", ".join(key[:40] for key in keys[:20])


def check_columns(source: Source) -> None:
    keys = _keys(source)
    layout, columns, path = source.layout, source.input_options.columns, source.file.path
    for role, name in columns:
        may_lack = (layout.is_whole and role == "messages") or (
            layout.form in ("lines", "document") and role in _OFTEN_NULL
        )
        if name not in keys and not may_lack:
            raise UsageError(f"has no column {name}; its columns are {_listed(keys)}", path)
    if not resolve(keys, columns).keys() & HOLDERS:
        raise UsageError(
            "has no content column, and no list of messages in a format that threadshift reads; if a column "
            f"holds them, name it with --column content=NAME (columns: {_listed(keys)})",
            path,
        )


def _check_messages(
    source: Source, keys: tuple[str, ...], shape: Shape, found: dict[int, Candidates]
) -> None:
    names, path, errors = shape.rows.names, source.file.path, shape.errors.values()
    if shape.ids and not shape.has("id") and any(map(_lacks_id, errors)):
        advice = ", or save each chat's messages as one JSON array" if "role" in names else ""
        raise UsageError(
            f"has no id column; name it with --column id=NAME{advice} (columns: {_listed(keys)})", path
        )
    if "content" in names and "format" not in names and not any(each.tags for each in found.values()):
        # `content` is a common name for a column that holds something less than a message.
        others = tuple(key for key in keys if key != names["content"])
        if thread := resolve(others, ()).get("messages"):
            raise UsageError(f"has no messages in {names['content']}; try --column messages={thread}", path)
        if "role" not in names and any(is_list(shape.contents[index]) for index in found):
            problem = f"has lists of parts in {names['content']} but no role column"
            raise UsageError(f"{problem}, which is no format that threadshift reads ({_listed(keys)})", path)
    untagged = [each for index, each in found.items() if not shape.tags[index]]
    has_any = any(each.tags for each in untagged)
    unfit = [each for each in untagged if not each.tags and each.outline.keys]
    foreign = [
        each for each in unfit if not has_any or fits_no_format(each.outline).reason is Reason.UNKNOWN_FORMAT
    ]
    is_ours = any(each.is_evidence or (each.tags and "role" in names) for each in untagged)
    if foreign and not is_ours and 3 * len(foreign) > len(found):
        detail = fits_no_format(foreign[0].outline).detail.removeprefix("the message is")
        raise UsageError(f"holds messages{detail}; it reads {', '.join(FORMATS)}", path)


def _lacks_id(error: ConversionError) -> bool:
    """A thread's row whose id is empty has the column, and is only a dead letter."""
    return error.reason is Reason.MISSING_FIELD and error.detail == missing("id").detail

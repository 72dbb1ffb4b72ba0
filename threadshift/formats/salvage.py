"""Reads as much of a value as fits a schema, and keeps the rest as unmapped."""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec
from msgspec import Raw, Struct, ValidationError

from threadshift.model.conversion import Conversion, child
from threadshift.model.rawjson import ABSENT, decode_fields, decode_items, is_list, is_object, text_of


@cache
def decoder(kind: Any) -> Callable[[Raw], Any]:
    return msgspec.json.Decoder(kind).decode


@cache
def schema(shape: type[Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(shape)}


@cache
def _options(kind: Any) -> tuple[Any, dict[object, type[Struct]]]:
    """The item type, if `kind` may be a list, and the structs that it may be, by tag."""
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    item = next((get_args(option)[0] for option in options if get_origin(option) is list), None)
    shapes = [option for option in options if isinstance(option, type) and issubclass(option, Struct)]
    return item, {shape.__struct_config__.tag: shape for shape in shapes}


def salvage(kind: Any, value: Raw, pointer: str, conversion: Conversion) -> Any:
    """`value` as `kind`, or None. A list item that does not fit is None too, so that indexes hold."""
    try:
        return decoder(kind)(value)
    except ValidationError:
        item_kind, shapes = _options(kind)
    conversion.is_irregular = True
    if item_kind is not None and is_list(value):
        items = enumerate(decode_items(value))
        return [salvage(item_kind, item, f"{pointer}/{index}", conversion) for index, item in items]
    if shapes and is_object(value):
        shape = shapes.get(None) or shapes.get(text_of(decode_fields(value).get("type", ABSENT)))
        return shape and salvage_struct(shape, value, pointer, conversion)
    return None


def salvage_struct[S: Struct](shape: type[S], value: Raw, pointer: str, conversion: Conversion) -> S | None:
    """`value` as `shape`, or None if a required field does not fit."""
    if not is_object(value):
        return None
    fields, found, conversion.is_irregular = schema(shape), {}, True
    for key, member in decode_fields(value).items():
        field = fields.get(key)
        read = field and salvage(field.type, member, f"{pointer}/{key}", conversion)
        if field and read is not None:
            found[field.name] = read
        elif key != shape.__struct_config__.tag_field:
            conversion.keep_field(child(pointer, key), member)
    complete = all(field.name in found for field in fields.values() if field.required)
    return shape(**found) if complete else None


def reader[S: Struct](shape: type[S], parts_key: str) -> Callable[[Conversion], S]:
    """A function that reads a conversion's source as `shape`, or raises ConversionError."""
    decode = decoder(shape)
    roles = get_args(schema(shape)["role"].type)

    def read(conversion: Conversion) -> S:
        try:
            stored: S | None = decode(conversion.source)
        except ValidationError:
            stored = salvage_struct(shape, conversion.source, "", conversion)
        if stored is None:
            raise conversion.not_a_message(parts_key, roles)
        return stored

    return read

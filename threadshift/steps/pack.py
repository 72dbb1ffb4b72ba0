"""Puts a converted block back together: its rows in order, its dead letters, its stats and its counts."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress
from operator import is_
from typing import Any

import pyarrow as pa
from msgspec import Struct

from threadshift.conversion.detect import known_tag
from threadshift.conversion.repairs import placeholder_trace
from threadshift.conversion.thread import placeholder, with_id
from threadshift.model.conversion import Conversion
from threadshift.model.counts import UNKNOWN_FORMAT, Counts
from threadshift.model.errors import ConversionError
from threadshift.model.rawjson import NULL, decode_exact, encode
from threadshift.steps.block import Block
from threadshift.steps.dead_letters import DeadLetter, letters
from threadshift.steps.options import OutputOptions
from threadshift.steps.results import Results
from threadshift.tables.shapes.shape import PackedRows, Shape
from threadshift.tables.values import as_text
from threadshift.telemetry.stats import DEAD, FOLDED, MessageStats

_STORED_ROLES = ("parent_id", "created_at", "updated_at", "height", "external_id", "parent_external_id")


class Packed(Struct, kw_only=True):
    place: Any  # The block's.
    messages: bytes | pa.RecordBatch
    rows: int  # How many `messages` holds.
    origins: Any  # For each of them, the index of the input row that it came from.
    document: bytes | None  # Set if the rows went back into a JSON document. `messages` is then empty.
    dead_letters: dict[int, DeadLetter]
    folded: dict[int, DeadLetter]
    runs: bytes
    stats: MessageStats
    counts: Counts
    replayed: list[str]  # Keys of the dead letters that these rows came out of.


def pack(block: Block, options: OutputOptions) -> Packed:
    results = block.copy_of_results()
    dead = results.errors | block.errors
    # Under `--repair` a dead row goes to its thread, where it can take on a later version's outcome.
    results.folded = {index: into for index, into in results.folded.items() if index not in dead}
    shape = block.shape.after_folding(results.folded, results.parents)
    dead_letters = letters(block, shape, dead)
    folded = letters(block, shape, results.folded)
    counts = _count(block, results, dead_letters, options)
    if options.conversion.has_placeholders:
        counts.placeholders = _add_placeholders(shape, dead, results.contents, options)
    rows = shape.pack(results.contents, options.conversion.to, options.as_lines)
    is_document = block.raw_block.document and options.shape == "same" and options.as_lines
    return Packed(
        place=block.raw_block.place,
        messages=b"" if is_document else rows.data,
        rows=len(rows.origins),
        origins=rows.origins,
        document=_document(block, rows, results) if is_document and (rows.origins or dead) else None,
        dead_letters=dead_letters,
        folded=folded,
        runs=_runs(shape, results),
        stats=block_stats(block, shape, results, dead_letters, options),
        counts=counts,
        replayed=[origin.key for origin in block.raw_block.replayed or ()],
    )


def _document(block: Block, rows: PackedRows, results: Results) -> bytes:
    lines = dict(zip(rows.origins, rows.data.split(b"\n"), strict=False))
    document: bytes = block.raw_block.document.pack(lines, set(map(block.shape.row_of, results.folded)))
    return document


def known_format(tag: str | None) -> str:
    """An unknown tag may be any text, so it is not used as a label."""
    return known_tag(tag) or UNKNOWN_FORMAT


def _count(block: Block, results: Results, dead: dict[int, DeadLetter], options: OutputOptions) -> Counts:
    counts, shape, target = Counts(), block.shape, options.conversion.to
    tags = list(block.tags)
    for index, tag in results.detected.items():
        tags[index] = tag
    for index, letter in dead.items():
        counts.add_rows(known_format(letter.format), "dead_letters", 1)
        counts.add_reason(letter.reason or "", [letter.id])
        tags[index] = None
    for index in results.folded:
        counts.add_rows(known_format(tags[index]), "folded", 1)
        tags[index] = None
    same = set(compress(range(len(tags)), map(is_, results.contents, shape.contents, strict=True)))
    unchanged = sum(tags[index] == target for index in same.difference(shape.mended, shape.rewrapped))
    counts.add_rows(target, "unchanged", unchanged)
    for counted, count in Counter(tags).items():
        if counted:
            counts.add_rows(counted, "converted", count - unchanged * (counted == target))
    for findings in (results.findings, shape.mended):
        for index in sorted(findings.keys() - dead.keys()):
            for code in findings[index]:
                counts.add_finding(code, [shape.ids[index]])
    for code, row_id in shape.findings:
        counts.add_finding(code, [row_id])
    return counts


def _replaceable(shape: Shape, dead: Iterable[int]) -> list[int]:
    """The dead letters that a placeholder can stand in for."""
    return [index for index in dead if shape.ids[index] and shape.can_hold(index)]


def _add_placeholders(
    shape: Shape, dead: dict[int, ConversionError], contents: list[Any], options: OutputOptions
) -> int:
    usable = _replaceable(shape, dead)
    in_arrays = {shape.row_of(array.start) for array in shape.arrays} if options.shape == "same" else ()
    for index in usable:
        contents[index] = placeholder(shape.contents[index], dead[index].reason, options.conversion)
        if shape.row_of(index) in in_arrays:
            contents[index] = with_id(contents[index], Conversion("", NULL, shape.ids[index]))
    return len(usable)


def block_stats(
    block: Block, shape: Shape, results: Results, dead: dict[int, DeadLetter], options: OutputOptions
) -> MessageStats:
    roles: list[Any] = list(results.roles)
    columns = {"thread_id": shape.thread_ids, "id": shape.ids, "role": roles, "usage": results.usages}
    traces = columns["trace"] = list(results.traces)
    columns |= {role: shape.values(role) for role in _STORED_ROLES if shape.has(role)}
    columns |= {f"group:{name}": decode_exact(encode(shape.column(name))) for name in options.group_by}
    if shape.fingerprints:
        columns["fingerprint"] = shape.fingerprints
    if options.titles:
        columns["text"] = list(map(results.titles.get, range(len(roles))))
    if results.folded:
        ids = columns["id"] = list(shape.ids)
        for index, into in results.folded.items():
            # One that shares its target's id is a piece of it, and not a later version.
            roles[index], ids[index] = FOLDED, None if ids[index] == as_text(into) else ids[index]
    if dead:
        columns["letter"] = [None] * len(roles)
        for index, record in dead.items():
            roles[index], columns["letter"][index] = DEAD, record.origin.key
        for index in _replaceable(shape, dead):
            traces[index] = placeholder_trace(shape.contents[index])
    if replayed := block.raw_block.replayed:
        columns["replays"] = [replayed[shape.row_of(index)].key for index in range(len(roles))]
    return MessageStats(columns)


def _runs(shape: Shape, results: Results) -> bytes:
    return b"".join(
        b"%b,%b\n" % (encode({"id": shape.ids[index], "thread_id": shape.thread_ids[index]})[:-1], run[1:])
        for index, run in sorted(results.runs.items())
    )

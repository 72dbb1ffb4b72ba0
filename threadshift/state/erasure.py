"""Gives a file of `messages/` without some threads."""

import io
import re
from collections.abc import Iterator

import pyarrow as pa
from msgspec import Raw, Struct
from msgspec.structs import replace

from threadshift.files.document_form import cut_document
from threadshift.files.forgotten import shape_of, without_messages
from threadshift.files.parquet_form import open_parquet, parquet_layout
from threadshift.files.source import Source
from threadshift.model.errors import JobError
from threadshift.model.rawjson import fields_of
from threadshift.state.folder import Folder, OutputFile
from threadshift.state.sinks import LinesSink, ParquetSink
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.shapes.document import thread_ids_of
from threadshift.tables.shapes.shape import Shape

# Stands for the input's path and name in a thread id that is made from them, since the output has others.
_UNNAMED = "\0"
_PLAIN_ID = re.compile(r"[\w-]+", re.ASCII)
_MOST_IDS_SEARCHED = 32


class Targets(Struct, kw_only=True):
    """What to remove from one file, and what its stats say of the threads that its rows do not name."""

    threads: frozenset[str]
    message_ids: set[str]
    unnamed_rows: Iterator[str]  # The threads that are named by their row's position, in its order.


class Eraser:
    def __init__(self, folder: Folder, source: Source, file: OutputFile, targets: Targets) -> None:
        self._folder, self._source, self._file, self._targets = folder, source, file, targets
        self.is_changed, self.placeholders = False, 0

    def write(self, stem: str, is_document: bool) -> OutputFile | None:
        """Writes the file without the threads. Returns None if nothing is left, or nothing has changed."""
        path = self._folder.path(self._file.path)
        if self._file.path.endswith(".parquet") and not is_document:
            return self._write_parquet(path, stem)
        data, sink = self._folder.read(self._file.path), LinesSink(self._folder)
        if not self._may_hold_targets(data):
            return None
        if is_document:
            document = cut_document(data, self._source.input_options.columns, path)
            chat_id = self._source.file.chat_id
            lone = chat_id if chat_id in self._targets.threads else _UNNAMED
            names = {
                row: lone if id == chat_id else id for row, id in thread_ids_of(document, chat_id).items()
            }
            left = self._erase(replace(self._lines(document.lines), document=document, thread_names=names))
            text = left.document.pack({}, set()) if left.lines else b""
            self.is_changed = text != document.pack({}, set())
        else:
            left = self._erase(self._lines(io.BytesIO(data).readlines()))
            text = b"".join(left.lines)
        sink.add(text, len(left.lines) * self.is_changed)
        return sink.publish(stem)

    def _may_hold_targets(self, data: bytes) -> bool:
        threads = self._targets.threads
        if (
            self._targets.message_ids
            or self._source.file.chat_id in threads
            or len(threads) > _MOST_IDS_SEARCHED
        ):
            return True
        return any(not _PLAIN_ID.fullmatch(thread) or thread.encode() in data for thread in threads)

    def _write_parquet(self, path: str, stem: str) -> OutputFile | None:
        source = replace(self._source, layout=parquet_layout(path))
        sink = ParquetSink(self._folder, source)
        for batch in self._batches(path, source):
            left = self._erase(
                replace(self._block(source.layout.keys), batch=batch, positions=range(len(batch)))
            )
            sink.add(left.batch, len(left.positions or ()))
        return sink.publish(stem) if self.is_changed else None

    @staticmethod
    def _batches(path: str, source: Source) -> Iterator[pa.RecordBatch]:
        with open_parquet(path, source.layout.int96_unit) as file:
            yield from file.iter_batches(1024)

    def _block(self, keys: tuple[str, ...]) -> RawBlock:
        options = self._source.input_options
        columns = tuple((role, name) for role, name in options.columns if name in keys)
        return RawBlock(_UNNAMED, replace(options, columns=columns), keys)

    def _lines(self, lines: list[bytes]) -> RawBlock:
        keys = tuple(dict.fromkeys(key for line in lines[:32] for key in fields_of(Raw(line.strip()))))
        return replace(self._block(keys), lines=lines, positions=range(len(lines)))

    def _erase(self, raw_block: RawBlock) -> RawBlock:
        shape, targets = shape_of(raw_block), self._targets
        gone = self._gone(shape)
        contents = (bytes(content) for content, is_gone in zip(shape.contents, gone, strict=True) if is_gone)
        self.placeholders += sum(b'"__placeholder"' in content for content in contents)
        left = without_messages(raw_block, shape, targets.threads, gone.__getitem__)
        self.is_changed |= left is not raw_block
        return left

    def _gone(self, shape: Shape) -> list[bool]:
        """For each message, whether it is of one of the threads."""
        targets = self._targets
        unnamed = (thread for thread in shape.thread_ids if thread and thread.startswith(f"{_UNNAMED}@"))
        names: dict[str | None, str | None] = {
            thread: next(targets.unnamed_rows, None) for thread in dict.fromkeys(unnamed)
        }
        if None in names.values():
            raise JobError("has rows that its stats do not tell of", self._folder.path(self._file.path))
        return [
            row_id in targets.message_ids
            if thread == _UNNAMED
            else names.get(thread, thread) in targets.threads
            for thread, row_id in zip(shape.thread_ids, shape.ids, strict=True)
        ]

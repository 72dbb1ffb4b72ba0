"""Writes converted blocks, and gives a receipt for each segment."""

import re
from collections import defaultdict

from msgspec.structs import replace
from xxhash import xxh3_128

from threadshift.files.checksum import Span, checksum_of
from threadshift.files.parquet_form import parquet_layout
from threadshift.files.source import BlockPlace, Source
from threadshift.job import Job
from threadshift.model.counts import Counts
from threadshift.model.own_json import dumps
from threadshift.model.rawjson import encode_lines
from threadshift.state.folder import DOCUMENTS, RECEIPTS, STATS, Folder, OutputFile, entry_id, file_stem
from threadshift.state.identity import head_of, whole_span
from threadshift.state.ledger import Entry, Receipt, encode_entries, load_ledger
from threadshift.state.lock import Lease
from threadshift.state.sinks import LinesSink, ParquetSink
from threadshift.steps.dead_letters import came_from
from threadshift.steps.pack import Packed
from threadshift.telemetry.buckets import serialise
from threadshift.telemetry.stats import StatsBuilder

_COMPRESSED = re.compile(r"(?<=[^/])\.(?:gz|zst|zstd)$", re.IGNORECASE)
_MOST_BYTES_HELD = 96 << 20


class _OpenSegment:
    """Consecutive blocks of one segment. Where the runner fuses the steps, that is all of them."""

    def __init__(self, first: BlockPlace, folder: Folder, messages: LinesSink | ParquetSink) -> None:
        self.first = self.last = first
        self.source, self.bytes = first.segments.source, 0
        self._folder, self._counts, self._letters = folder, Counts(), xxh3_128()
        self._replays: list[str] = []
        self._messages = messages
        self._records = defaultdict[str, LinesSink](lambda: LinesSink(folder))  # By data folder.
        self._document: OutputFile | None = None

    def is_followed_by(self, place: BlockPlace) -> bool:
        return place.number == self.last.number + 1 and place.shares_segment(self.last)

    @property
    def is_whole(self) -> bool:
        return self.first.number == 0 and self.last.ends_segment

    def add(self, block: Packed) -> None:
        self.last = block.place
        if block.document is None:
            self._messages.add(block.messages, block.rows)
            self.bytes += len(block.messages) if isinstance(block.messages, bytes) else block.messages.nbytes
        else:  # `documents.py` gives it its name.
            name = f"{DOCUMENTS}/{entry_id(*self.source.key)}.json"
            self._document = self._folder.write(name, block.document, block.rows)
        if block.dead_letters:
            self._letters.update(letters := encode_lines(block.dead_letters.values()))
            self._records["dead_letters"].add(letters, len(block.dead_letters))
        if block.folded:
            self._records["folded"].add(encode_lines(block.folded.values()), len(block.folded))
        if block.runs:
            self._records["runs"].add(block.runs, block.runs.count(b"\n"))
        self._counts.merge(block.counts)
        self._replays += block.replayed

    def publish(self, stats_part: int) -> Receipt:
        place, source = self.first, self.source
        files = {"messages": self._document} if self._document else {}
        for name, sink in (({} if files else {"messages": self._messages}) | self._records).items():
            stem = file_stem(source, place.position) + ("" if self.is_whole else f"-b{self.last.number}")
            if file := sink.publish(f"{name}/{stem}"):
                files[name] = file
        starts_file = place.segment == place.number == 0
        return Receipt(
            run=source.run,
            segment=place.segment,
            position=place.position,
            files=files,
            counts=self._counts,
            stats_part=stats_part,
            grouped=place.segments.only is not None,
            span=self._span(starts_file),
            head=head_of(source.file) if starts_file and source.layout.form in ("lines", "csv") else "",
            document=_COMPRESSED.sub("", source.file.name) if self._document else "",
            letters_checksum=self._letters.hexdigest() if "dead_letters" in files else "",
            replays=self._replays,
        )

    def _span(self, starts_file: bool) -> Span | None:
        if self.source.layout.seekable_lines:
            return self.last.span if self.last.ends_segment else None
        return (self.last.span or whole_span(self.source.file)) if starts_file else None


def _typed_like_its_neighbours(replay: Source, letter_key: str, folder: Folder) -> Source:
    """A dead letter is JSON. Its row takes its column types from what its first source was converted to."""

    def is_another(entry: Entry) -> bool:
        return not came_from(letter_key, entry.source.file.first_path or entry.source.file.path)

    ledger = load_ledger(folder)
    for entry in sorted(ledger.entries if ledger else [], key=is_another):
        for receipt in entry.receipts:
            if (file := receipt.files.get("messages")) and folder.stat(file.path):
                path = folder.path(file.path)
                return replace(replay, file=replace(replay.file, path=path), layout=parquet_layout(path))
    return replay


class Writer:
    def __init__(self, job: Job) -> None:
        self._job, self._folder = job, Folder(job.output)
        self._open: _OpenSegment | None = None
        self._stats, self._rows = StatsBuilder(), 0
        self._published: list[tuple[Entry, bool]] = []

    def add(self, block: Packed) -> list[Entry]:
        place: BlockPlace = block.place
        if self._open and not self._open.is_followed_by(place):
            self._close()
        if self._open is None:
            if not self._published:
                Lease(self._job).renew()
            self._open = _OpenSegment(place, self._folder, self._message_sink(place.segments.source, block))
        self._open.add(block)
        self._stats.add(block.stats, len(self._published))
        self._rows += len(block.stats.columns["id"])
        # Parquet can decode to any size, and some sinks hold what they are given in memory.
        if place.ends_segment or self._open.bytes > max(_MOST_BYTES_HELD, 3 * self._job.sizes.segment_bytes):
            self._close()
        # A stream's segments are vouched for one by one. Small files wait for the rest of their task.
        return self.flush() if place.ends_task or (place.ends_segment and self._is_large(place)) else []

    def _message_sink(self, source: Source, block: Packed) -> LinesSink | ParquetSink:
        if self._job.settings.output_format == "jsonl":
            return LinesSink(self._folder)
        if block.replayed:
            source = _typed_like_its_neighbours(source, block.replayed[0], self._folder)
        return ParquetSink(self._folder, source)

    def _is_large(self, place: BlockPlace) -> bool:
        sizes = self._job.sizes
        return self._rows >= 50_000 or (place.number + 1) * sizes.block_bytes * 4 >= sizes.segment_bytes

    def _close(self) -> None:
        segment, self._open = self._open, None
        if segment:
            receipt = segment.publish(len(self._published))
            # A grouped segment depends on others, so it is not resumed alone.
            self._published.append(
                (Entry(segment.source, [receipt]), segment.is_whole and not receipt.grouped)
            )

    def flush(self) -> list[Entry]:
        """Save the stats, and then the receipts that vouch for everything."""
        self._close()
        stats, published = self._stats, self._published
        self._stats, self._rows, self._published = StatsBuilder(), 0, []
        entries = [entry for entry, _ in published]
        if not entries:
            return []
        name = f"{entries[0].source.run:06}-{checksum_of(dumps(entries))[:12]}"
        for entry in entries:
            entry.receipts[0].stats = f"{STATS}/{name}.arrow"
        self._folder.write(f"{STATS}/{name}.arrow", serialise(stats.table()))
        if resumable := [entry for entry, is_resumable in published if is_resumable]:
            self._folder.write(f"{RECEIPTS}/{name}.json", encode_entries(resumable))
        return entries

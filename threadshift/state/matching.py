"""Matches the listed files to the ledger's entries: unchanged, moved, copied, grown, changed or new."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from threadshift.files.checksum import Span, read_spans
from threadshift.files.source import InputFile
from threadshift.files.storage import FileInfo, is_remote, store_for
from threadshift.model.findings import Finding
from threadshift.state import identity
from threadshift.state.identity import stamp
from threadshift.state.ledger import Entry

Bounds = tuple[tuple[int, int], ...]
Spans = tuple[Span | None, ...]

_CONNECTIONS = 8
_MOST_FILES_TRIED = 4  # Of those with the same first line, which for CSV is every export.


class Todo(Struct):
    """A file to convert, and the ids of the entries that its output may replace."""

    file: InputFile
    continues: list[str] = field(default_factory=list)  # It begins with all their bytes.
    follows: list[str] = field(default_factory=list)  # It must prove to hold all their messages.


def without_links(files: list[InputFile]) -> list[InputFile]:
    """Leaves out a symbolic link to a file that is listed anyway."""
    alike = defaultdict(list)
    for file in files:
        alike[file.size, file.version, file.partitions].append(file.path)
    links = set()
    for paths in alike.values():
        if len(paths) > 1:
            targets = {path for path in paths if not os.path.islink(path)}
            for path in sorted(set(paths) - targets):
                if (target := os.path.realpath(path)) in targets:
                    links.add(path)
                targets.add(target)
    return [file for file in files if file.path not in links]


def _name(file: InputFile) -> str:
    return file.name or file.path.rpartition("/")[2]


def _is_document(entry: Entry) -> bool:
    return entry.source.layout.form == "document" or bool(entry.document)


def _is_one_thread(entry: Entry) -> bool:
    return any(Finding.NO_THREAD_COLUMN in receipt.counts.findings for receipt in entry.receipts)


def _is_gone(entry: Entry) -> bool:
    return not identity.is_untouched(entry.source.file)


class Matcher:
    """Records moves and copies in the entries that it is given."""

    def __init__(self, entries: list[Entry], keep_alive: Callable[[], None]) -> None:
        self._entries, self._keep_alive = entries, keep_alive
        self.found: dict[str, InputFile] = {}  # By entry id, the listed file that holds its input.
        self.changed_ledger = False
        self._was_at = {entry.id: entry.source.file.path for entry in entries}
        self._last_run = {entry.source.file.path: entry.source.run for entry in entries}

    def _unknown_by_stamp(self, files: list[InputFile]) -> list[InputFile]:
        """The files that are not, by path, size and version, what an entry recorded."""
        own = {stamp(entry.source.file): entry for entry in self._entries if self._is_last(entry)}
        copies = {stamp(copy): entry for entry in self._entries for copy in entry.copies}
        self.found = {own[stamp(file)].id: file for file in files if stamp(file) in own}
        return [
            file
            for file in files
            # A copy takes the place of an input that is not listed, so then it is compared again.
            if stamp(file) not in own and not self._is_spare(file, copies.get(stamp(file)))
        ]

    def match(self, files: list[InputFile]) -> list[Todo]:
        unknown = self._unknown_by_stamp(files)
        self._add_checksums()
        todo = self._without_known_content(unknown)
        self._add_continued(todo)
        self._add_followed(todo)
        return todo

    def _is_last(self, entry: Entry) -> bool:
        return entry.source.run == self._last_run[entry.source.file.path]

    def _is_spare(self, file: InputFile, entry: Entry | None) -> bool:
        return entry is not None and (entry.id in self.found or not identity.holds(file, entry))

    def _each[T](self, read: Callable[[InputFile], T], files: list[InputFile]) -> Iterator[T]:
        """Maps `read` over the files. In a bucket each is a request, so several are read at once."""
        with ThreadPoolExecutor(_CONNECTIONS) as threads:
            for result in (threads.map if files and is_remote(files[0].path) else map)(read, files):
                self._keep_alive()
                yield result

    def _add_checksums(self) -> None:
        """Gives checksums to the entries of format version 1, while their inputs are as they were."""
        bare = [e for e in self._entries if e.id in self.found and not e.spans and not e.is_replay]
        spans = self._each(identity.whole_span, [entry.source.file for entry in bare])
        for entry, span in zip(bare, spans, strict=True):
            self._set_checksum(entry, span)

    def _set_checksum(self, entry: Entry, span: Span | None) -> None:
        entry.receipts[0].span, entry.receipts[0].head = span, identity.head_of(entry.source.file)
        self.changed_ledger = True

    def _without_known_content(self, files: list[InputFile]) -> list[Todo]:
        index = _ContentIndex([entry for entry in self._entries if not entry.is_replay])
        todo = []
        for file, same in zip(files, self._each(index.entries_of, files), strict=True):
            same = [entry for entry in same if entry.source.file.partitions == file.partitions]
            # An earlier version that comes back must be converted again to be the latest.
            returned = [e for e in same if e.source.file.path == file.path and not self._is_last(e)]
            usable = [e for e in same if e not in returned and self._may_be_renamed(e, file)]
            if usable:
                self._record(
                    min(usable, key=lambda e: (e.source.file.path != file.path, e.id in self.found)), file
                )
            else:
                renamed = [e for e in same if e.id not in self.found and e.receipts[0].counts.formats]
                todo.append(
                    Todo(file, [e.id for e in returned], [e.id for e in renamed if e not in returned])
                )
        return todo

    def _may_be_renamed(self, entry: Entry, file: InputFile) -> bool:
        """A name may be a thread's id, and is the name of a document's output."""
        if self._was_at[entry.id] == file.path:
            return True
        if _is_document(entry):
            return _name(entry.source.file) == _name(file)
        if _is_one_thread(entry):
            return entry.id not in self.found and (_name(entry.source.file) == _name(file) or _is_gone(entry))
        return True

    def _record(self, entry: Entry, file: InputFile) -> None:
        spare: InputFile = file
        if entry.id not in self.found:
            spare, self.found[entry.id] = entry.source.file, file
            entry.source = replace(entry.source, file=identity.moved(spare, file))
            if not entry.spans:
                self._set_checksum(entry, identity.whole_span(file))
        copies = {copy.path: copy for copy in entry.copies} | {spare.path: FileInfo(*stamp(spare))}
        copies.pop(entry.source.file.path, None)
        entry.copies, self.changed_ledger = list(copies.values()), True

    def _unlisted(self) -> list[Entry]:
        """The entries, latest first, whose input is no longer listed where it was."""
        return [
            e
            for e in reversed(self._entries)
            if e.id not in self.found or self._was_at[e.id] != e.source.file.path
        ]

    def _may_follow(self, entry: Entry, file: InputFile) -> bool:
        """Beside a copy of its earlier version, a file has still only changed."""
        return entry.id not in self.found or self._was_at[entry.id] == file.path

    def _add_continued(self, todo: list[Todo]) -> None:
        by_head = defaultdict(list)
        for entry in self._unlisted():
            if entry.receipts[0].head and not entry.is_replay:
                by_head[entry.receipts[0].head].append(entry)

        def continued_by(file: InputFile) -> list[Entry]:
            alike = by_head.get(identity.head_of(file), []) if by_head else []
            alike = sorted(alike, key=lambda entry: self._was_at[entry.id] != file.path)[:_MOST_FILES_TRIED]
            return [
                entry
                for entry in alike
                if entry.source.file.partitions == file.partitions
                and self._may_follow(entry, file)
                and self._may_be_renamed(entry, file)
                and identity.starts_with(file, entry)
            ]

        taken = {entry_id for item in todo for entry_id in item.continues}
        for item, continued in zip(todo, list(self._each(continued_by, [t.file for t in todo])), strict=True):
            continued = [entry for entry in continued if entry.id not in taken]
            item.continues += [entry.id for entry in continued]
            item.file = _named_after(item.file, continued)
            taken.update(item.continues)

    def _add_followed(self, todo: list[Todo]) -> None:
        """A file may be another export of one at its path, or of one with its name that is gone."""
        taken = {entry_id for item in todo for entry_id in item.continues}
        by_path, by_name = defaultdict(list), defaultdict(list)
        for entry in self._unlisted():
            if entry.id not in taken:
                by_path[self._was_at[entry.id]].append(entry)
                by_name[_name(entry.source.file)].append(entry)
        for item in todo:
            path = item.file.path
            namesakes = by_name.get(_name(item.file), [])[:_MOST_FILES_TRIED]
            earlier = by_path.get(path, []) + [
                e for e in namesakes if self._was_at[e.id] != path and _is_gone(e)
            ]
            follows = [*(old_id for old_id in item.follows if old_id not in taken), *(e.id for e in earlier)]
            item.follows = list(dict.fromkeys(follows))
            if not item.continues:
                named = [
                    e
                    for e in earlier
                    if _is_one_thread(e) or (_is_document(e) and e.source.file.path == path)
                ]
                item.file = _named_after(item.file, named)


def _named_after(file: InputFile, earlier: list[Entry]) -> InputFile:
    """A later version keeps the names that its output, its thread ids and its letters' keys are made from."""
    if not earlier:
        return file
    first = identity.moved(earlier[0].source.file, file)
    return replace(
        file, name=first.name or file.name, chat_id=first.chat_id or file.chat_id, first_path=first.first_path
    )


class _ContentIndex:
    """Finds the entries whose input a file equals. It reads only a file whose size one of them has."""

    def __init__(self, entries: list[Entry]) -> None:
        self._bounds: defaultdict[int, set[Bounds]] = defaultdict(set)
        self._by_spans: defaultdict[tuple[int, Spans], list[Entry]] = defaultdict(list)
        self._by_name: defaultdict[tuple[Spans, str], list[Entry]] = defaultdict(list)
        self._unhashed: defaultdict[tuple[int, str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            file = entry.source.file
            if spans := entry.spans:
                self._bounds[file.size].add(tuple((span.start, span.end) for span in spans))
                self._by_spans[file.size, spans].append(entry)
                self._by_name[spans, _name(file)].append(entry)
            else:  # A move keeps the name and the time, which is all that format version 1 recorded.
                self._unhashed[file.size, file.version, file.path.rpartition("/")[2]].append(entry)

    def entries_of(self, file: InputFile) -> list[Entry]:
        unhashed = self._unhashed.get((file.size, file.version, file.path.rpartition("/")[2]), [])
        found = list(filter(_is_gone, unhashed[:_MOST_FILES_TRIED]))
        for bounds in sorted(self._bounds.get(file.size, ())):
            spans = _read_spans(file, bounds)
            # Thousands of chats may be alike, such as the empty ones.
            alike = self._by_name.get((spans, _name(file)), []) or self._by_spans.get((file.size, spans), [])
            found += [entry for entry in alike[-_MOST_FILES_TRIED:] if entry.source.file.size == file.size]
        return found


def _read_spans(file: InputFile, bounds: Bounds) -> Spans:
    with suppress(*identity.UNREADABLE), store_for(file.path).open(file.path) as stored:
        return tuple(read_spans(stored, bounds, file.size))
    return ()

"""Expands files, folders and globs."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from threadshift.files.source import InputFile
from threadshift.files.storage import FileInfo, store_for
from threadshift.model.errors import UsageError

_MAX_FILES_PER_BATCH = 250
_GLOB = re.compile(r"[*?\[]")
_DATA_FILE = re.compile(
    r"(?:[^.]*|.*\.(?:jsonl|ndjson|json|csv|tsv|parquet|pq))(?:\.(?:gz|zst|zstd))?", re.IGNORECASE | re.DOTALL
)
_EXTENSION = re.compile(r"(?:\.(?:jsonl|ndjson|json))?(?:\.(?:gz|zst|zstd))?$", re.IGNORECASE)
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".crc")
# What other tools leave among data files. Any other name that starts with `_` may be a chat's id.
_MARKER = re.compile(r"_(?:SUCCESS|metadata|common_metadata|(?:committed|started)_.*)|\..*", re.DOTALL)
_TOOL_FOLDERS = frozenset({
    "_temporary", "_delta_log", "_spark_metadata", "_state", "__MACOSX", "__pycache__", "node_modules",
    ".git", ".hg", ".svn", ".venv", ".hoodie", ".ipynb_checkpoints", ".Trash", ".vscode", ".idea",
})  # fmt: skip
_WORK_FOLDERS = ("beam-temp-", ".temp-beam-", ".spark-staging", ".hive-staging", ".tmp")
_OWN_INPUTS = ("dead_letters", "export")


class Listing(Struct):
    files: list[InputFile]
    skipped: list[str]  # What lies in a folder and was passed over for its name.


def list_inputs(inputs: Sequence[str], output: str | None = None, may_be_empty: bool = False) -> Listing:
    """Each file once, by path. The output folder is left out, except for dead letters named as input."""
    files: dict[str, InputFile] = {}
    skipped = set()
    for name in inputs:
        if (
            output
            and _inside(name, output)
            and not any(_inside(name, f"{output}/{own}") for own in _OWN_INPUTS)
        ):
            raise UsageError("an input cannot lie in the output folder, except for its dead_letters", name)
        matches = [
            m for m in _matches(name) if not output or _inside(name, output) or not _inside(m[0].path, output)
        ]
        usable = [file for file, is_data in matches if is_data]
        if not usable and not may_be_empty and name != f"{output}/dead_letters":
            problem = (
                "holds no .jsonl, .json, .csv or .parquet file"
                if matches
                else "no such file, or nothing in it"
            )
            raise UsageError(problem, name)
        files |= {file.path: file for file in usable}
        skipped |= {file.path for file, is_data in matches if not is_data}
    if unspellable := next((path for path in files if path != _spelt(path)), None):
        raise UsageError("has a name that is not UTF-8, so it cannot be recorded; rename it", unspellable)
    return Listing(
        _named_apart([files[path] for path in sorted(files)]), sorted(map(_spelt, skipped - files.keys()))
    )


def _named_apart(files: list[InputFile]) -> list[InputFile]:
    """Files that share a name, or a chat id, take in the folders that tell them apart."""
    by_id = defaultdict(list)
    for index, file in enumerate(files):
        by_id[file.chat_id].append(index)
    for indexes in (indexes for indexes in by_id.values() if len(indexes) > 1):
        root = posixpath.commonprefix([files[index].path for index in indexes]).rpartition("/")[0]
        names_clash = len({files[index].name for index in indexes}) < len(indexes)
        for index in indexes:
            below = files[index].path[len(root) :].lstrip("/")
            name = below if names_clash else files[index].name
            files[index] = replace(files[index], name=name, chat_id=_EXTENSION.sub("", below, 1))
    return files


def _spelt(path: str) -> str:
    return path.encode(errors="replace").decode()


def in_batches[T](files: Iterable[T], size_of: Callable[[T], int], most_bytes: int) -> Iterator[list[T]]:
    """Small files go to a worker together, so that they share their fixed costs."""
    batch: list[T] = []
    size = 0
    for file in files:
        if batch and (size + size_of(file) > most_bytes or len(batch) == _MAX_FILES_PER_BATCH):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += size_of(file)
    if batch:
        yield batch


def _inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _matches(name: str) -> Iterator[tuple[InputFile, bool]]:
    store = store_for(name)
    if found := store.stat(name):
        yield _input_file(found, [found.path.rpartition("/")[2]]), True
        return
    root, pattern = name, []
    if (magic := _GLOB.search(name)) and not any(store.walk(name)):
        root = name[: name.rindex("/", 0, magic.start())] or "/"
        pattern = name[len(root) :].strip("/").split("/")

    def steps_to(path: str) -> list[str]:
        return path[len(root) :].strip("/").split("/")

    passed_over: list[str] = []

    def enter(folder: str) -> bool:
        """Other folders are not entered, since they may be large or unreadable."""
        steps, fixed = steps_to(folder), takewhile(lambda part: part != "**", pattern)
        if not all(map(fnmatchcase, steps, fixed, strict=False)):
            return False
        passed_over.extend([folder] if (is_tools := _in_tool_folder(pattern, steps)) else [])
        return not is_tools

    for file in store.walk(root, enter, _GLOB.split(pattern[0])[0] if pattern else ""):
        steps = steps_to(file.path)
        if (rest := _after(pattern, steps)) is not None:
            is_marker = _MARKER.fullmatch(steps[-1]) and not _is_spelt_out(pattern, steps[-1])
            is_data = not (
                is_marker or file.path.endswith(_UNFINISHED) or _in_tool_folder(pattern, steps[:-1])
            )
            yield _input_file(file, steps), is_data and (not rest or bool(_DATA_FILE.fullmatch(steps[-1])))
    yield from ((InputFile(folder, 0, ""), False) for folder in passed_over)


def _is_spelt_out(pattern: list[str], step: str) -> bool:
    """As in a shell, a pattern reaches a hidden name only by spelling out its first character."""
    return any(part[:1] == step[0] and fnmatchcase(step, part) for part in pattern)


def _in_tool_folder(pattern: list[str], folders: list[str]) -> bool:
    return any(
        (folder in _TOOL_FOLDERS or folder.startswith(_WORK_FOLDERS)) and not _is_spelt_out(pattern, folder)
        for folder in folders
    )


def _after(pattern: list[str], steps: list[str]) -> list[str] | None:
    """The steps left once the pattern has matched, or None. A matched folder gives everything in it."""
    if not pattern or pattern == ["**"]:
        return steps
    if not steps:
        return None
    if pattern[0] == "**":
        here = _after(pattern[1:], steps)
        return _after(pattern, steps[1:]) if here is None else here
    return _after(pattern[1:], steps[1:]) if fnmatchcase(steps[0], pattern[0]) else None


def _input_file(file: FileInfo, steps: list[str]) -> InputFile:
    pairs = (folder.partition("=") for folder in steps[:-1] if "=" in folder)
    partitions = [
        (unquote(key), unquote(value)) for key, _, value in pairs if value != "__HIVE_DEFAULT_PARTITION__"
    ]
    name, chat_id = "/".join(steps), _EXTENSION.sub("", steps[-1], 1)
    return InputFile(file.path, file.size, file.version, tuple(partitions), name=name, chat_id=chat_id)

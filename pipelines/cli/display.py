"""Summaries and the progress bar."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from threadshift.model.advice import ADVICE
from threadshift.model.counts import OUTCOMES
from threadshift.model.printable import printable
from threadshift.model.rawjson import decode_exact, encode
from threadshift.report.figures import dollars, percent
from threadshift.telemetry.spending import TOKEN_COLUMNS

if TYPE_CHECKING:
    from threadshift.telemetry.overview import Overview


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def as_json(value: object) -> None:
    """Stored values keep their digits. What a terminal would act on is escaped."""
    data = encode(value)
    with suppress(msgspec.ValidationError):  # Stored escapes read better as letters.
        data = encode(decode_exact(data))
    text = msgspec.json.format(data).decode()
    lines = (line if line.isprintable() else "".join(map(_escaped, line)) for line in text.split("\n"))
    print(*lines, sep="\n", flush=True)


def _escaped(char: str) -> str:
    return char if char.isprintable() else json.dumps(char)[1:-1].replace("\x7f", "\\u007f")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def skipped(paths: list[str]) -> None:
    if paths:
        more = f", and {len(paths) - 1:,} more" if paths[1:] else ""
        say(f"Not read, for its name: {paths[0]}{more}.")


def table(headers: list[str], rows: Iterable[Iterable[str | int]]) -> None:
    cells = [list(row) for row in rows]
    if not cells:
        return
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for header, sample in zip(headers, cells[0], strict=True):
        grid.add_column(header, justify="right" if isinstance(sample, int) else "left", overflow="fold")
    for row in cells:
        grid.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else printable(cell)) for cell in row))
    console = Console()
    Console(width=None if console.is_terminal else 160).print(grid, "")


def outcomes(formats: dict[str, dict[str, int]], reasons: dict[str, int], findings: dict[str, int]) -> None:
    rows: list[list[Any]] = [
        [tag, *(formats[tag].get(name, 0) for name in OUTCOMES)] for tag in sorted(formats)
    ]
    if len(rows) > 1:
        rows.append(["all", *(sum(column) for column in list(zip(*rows, strict=True))[1:])])
    table(["Format", *(name.replace("_", " ").capitalize() for name in OUTCOMES)], rows)
    for heading, counts in (("Dead letters", reasons), ("Findings", findings)):
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        table(
            [heading, "Rows", "What to do"], ([code, count, ADVICE.get(code, "")] for code, count in ranked)
        )


def usage(rows: int, overview: Overview) -> None:
    """The tokens and cost of a folder, how much of it they cover, and its blocked threads."""
    from threadshift.telemetry.blockers import describe_blocked  # `--help` does not wait for Arrow.

    tokens = [
        f"{count:,} {name.removesuffix('_tokens').replace('_', ' ')}"
        for name in TOKEN_COLUMNS
        if (count := overview.tokens.get(name))
    ]
    size = f"{counted(rows, 'row')} in {counted(overview.threads, 'thread')}"
    say(f"{size}. Tokens: {', '.join(tokens) or 'none reported'}.")
    if answers := overview.assistant_messages:
        cost = "" if overview.cost_usd is None else f"Estimated cost: {dollars(overview.cost_usd)}. "
        say(
            f"{cost}Of {counted(answers, 'assistant message')}, "
            f"{percent(overview.messages_with_usage, answers)} had usage "
            f"and {percent(overview.messages_with_price, answers)} a price."
        )
    unpriced = [
        model["model_id"]
        for model in overview.by_model
        if model["cost_usd"] is None and model["model_id"] and model["input_tokens"]
    ]
    if unpriced:
        names = ", ".join(unpriced[:3]) + (" and others" if unpriced[3:] else "")
        say(f"No price for {names}. --prices FILE adds prices.")
    for line in describe_blocked(overview.blocked, overview.threads) if overview.blocked else ():
        say(line)


@contextmanager
def progress_bar(total_bytes: int, counter: Any) -> Iterator[None]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield
        return
    stop = threading.Event()
    columns = ("{task.description}", BarColumn(), DownloadColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("Reading", total=total_bytes)

        def follow() -> None:
            while not stop.wait(0.2):
                bar.update(task, completed=counter.get_obj().value, refresh=True)

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

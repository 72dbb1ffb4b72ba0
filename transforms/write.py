"""Packs converted messages into their rows again, and writes them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from threadshift.job import Job
from threadshift.model.counts import total
from threadshift.state.ledger import Entry
from threadshift.state.writer import Writer
from threadshift.steps.options import OutputOptions
from threadshift.steps.pack import Packed, pack
from transforms import progress
from transforms.coders import TaskReceipts
from transforms.step import Step, of_type


class Pack(Step[OutputOptions]):
    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        return of_type(Packed, blocks | "Rows" >> beam.Map(partial(pack, options=self.options)))


class _Write(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._writer = Writer(self._job)

    def process(self, block: Packed) -> list[TaskReceipts]:
        return _counted(self._writer.add(block))

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, _counted(self._writer.flush()))


def _counted(entries: list[Entry]) -> list[TaskReceipts]:
    if entries:
        progress.add_rows(total(entry.receipts[0].counts for entry in entries))
    return [TaskReceipts(entries)] if entries else []


class Write(Step[Job]):
    """Writes messages, dead letters and stats under one receipt, so that they count together."""

    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        return blocks | "Files" >> beam.ParDo(_Write(self.options))

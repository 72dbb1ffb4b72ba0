"""Reads segments of input files as blocks, and takes the messages out of their rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import apache_beam as beam

from threadshift.files.reading import read_task
from threadshift.files.source import Task
from threadshift.job import Job
from threadshift.state import failures, work
from threadshift.steps.block import Block, unpack_block
from threadshift.steps.options import OutputOptions
from threadshift.tables.raw_block import RawBlock
from transforms import progress
from transforms.step import Step, of_type


def _read(given: Task | work.FileGroup, job: Job) -> Iterator[RawBlock]:
    for task in [given] if isinstance(given, Task) else work.tasks(given, job):
        yield from read_task(task, partial(failures.record, job))
        progress.add_bytes(sum(segments.size for segments in task.segments))


class Read(Step[Job]):
    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        return of_type(RawBlock, tasks | "Blocks" >> beam.FlatMap(_read, self.options).with_input_types(Any))


class Unpack(Step[OutputOptions]):
    def expand(self, raw_blocks: beam.PCollection) -> beam.PCollection:
        return of_type(
            Block, raw_blocks | "Messages" >> beam.Map(partial(unpack_block, shape=self.options.shape))
        )

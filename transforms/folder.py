"""The steps that work on the output folder as a whole, before and after the rows."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam

from threadshift.files.source import Task
from threadshift.files.storage import is_remote
from threadshift.job import Job
from threadshift.state import plan, work
from threadshift.state.commit import commit, write_bucket
from threadshift.state.folder import Folder
from threadshift.state.ledger import row_count, saved_stats
from threadshift.state.update import update_ledger
from threadshift.telemetry.buckets import buckets_for
from transforms.coders import TaskReceipts
from transforms.stats import GroupStats, Request
from transforms.step import Step


class ListInputs(Step[Job]):
    """Takes the folder, and gives the plan of what is left to do."""

    def expand(self, pipeline: beam.Pipeline) -> beam.PCollection:
        job = self.options
        return pipeline | "Start" >> beam.Impulse() | "Plan" >> beam.Map(lambda _: plan.begin(job))


class PlanTasks(Step[Job]):
    """A plan to tasks: the segments that one worker reads together."""

    def expand(self, plans: beam.PCollection) -> beam.PCollection:
        return (
            plans
            | "Files" >> beam.FlatMap(work.file_groups, self.options)
            | "SpreadFiles" >> beam.Reshuffle()
            | "Segments" >> beam.FlatMap(_tasks, self.options).with_output_types(Any)
            | "SpreadTasks" >> beam.Reshuffle()
        )


def _tasks(group: work.FileGroup, job: Job) -> Iterable[Task | work.FileGroup]:
    """Small files are probed by the worker that converts them, which then reads each only once."""
    return [group] if group.is_small else work.tasks(group, job)


class UpdateLedger(Step[Job]):
    """The plan and every receipt, in one list, to the stats that the folder now has."""

    def expand(self, gathered: beam.PCollection) -> beam.PCollection:
        return gathered | "Update" >> beam.Map(_update_ledger, self.options).with_input_types(Any)


def _update_ledger(gathered: list[plan.Plan | TaskReceipts], job: Job) -> Request:
    (planned,) = (item for item in gathered if isinstance(item, plan.Plan))
    entries = [entry for item in gathered if isinstance(item, TaskReceipts) for entry in item.entries]
    receipts = update_ledger(job, planned, entries).receipts()
    return buckets_for(row_count(receipts)), saved_stats(receipts, Folder(job.output))


class Telemetry(Step[Job]):
    """Writes `threads/`, and gives a report for each bucket of threads."""

    def expand(self, requests: beam.PCollection) -> beam.PCollection:
        job = self.options
        return (
            requests
            | "GroupStats" >> GroupStats(is_remote(job.output))
            | "WriteThreads" >> beam.MapTuple(lambda bucket, stats: write_bucket(job, bucket, stats))
        )


class Commit(Step[Job]):
    """Writes the manifest, and then fails the job if it says so."""

    def expand(self, reports: beam.PCollection) -> beam.PCollection:
        job = self.options
        return (
            reports
            | "WriteManifest" >> beam.Map(lambda gathered: commit(job, gathered))
            | "CheckDeadLetterRate"
            >> beam.Map(lambda manifest: manifest.check_dead_letter_rate(job.max_dead_letter_rate))
        )

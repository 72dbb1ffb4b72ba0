"""The steps of `verify`. Each but the last gives evidence, or what a later step needs to."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import apache_beam as beam
from msgspec import Struct

from threadshift.files.storage import FileInfo
from threadshift.model.own_json import dumps
from threadshift.state.folder import STATE, Folder
from threadshift.state.ledger import Ledger, load_ledger
from threadshift.state.manifest import Manifest, load_manifest
from threadshift.state.vouched import load_vouched
from threadshift.steps.group import bucket_count
from threadshift.telemetry.buckets import Bucket, SavedStats
from threadshift.telemetry.stats import shard_of
from threadshift.verify import inputs, totals
from threadshift.verify.evidence import Evidence
from threadshift.verify.folds import check_threads
from threadshift.verify.outcome import conclude
from transforms import progress
from transforms.coders import PickledList
from transforms.stats import SortIntoBuckets

RESULT = f"{STATE}/verify.json"


class Check(Struct, frozen=True, kw_only=True):
    folder: str
    result_folder: str  # Where the job leaves its RESULT for the command.
    owner: str  # Names this job, so that no worker keeps an earlier one's manifest.
    readers: int  # How many workers may share one stream.
    candidates: tuple[FileInfo, ...] = ()  # Where inputs may have moved to.
    again: bool = False  # Whether to compare what an earlier check vouched for.
    accept_unchecked: bool = False  # Whether to vouch for the output of inputs that cannot be found.


class Compared(NamedTuple):
    evidence: beam.PCollection
    thread_rows: beam.PCollection
    stats: beam.PCollection


class _CheckStep(beam.PTransform):
    def __init__(self, check: Check) -> None:
        super().__init__()
        self._check = check


@lru_cache(maxsize=1)
def _load_manifest(folder: str, owner: str) -> Manifest:
    return load_manifest(Folder(folder))


def _manifest(check: Check) -> Manifest:
    return _load_manifest(check.folder, check.owner)


def _ledger(check: Check) -> Ledger:
    return load_ledger(Folder(check.folder)) or Ledger(_manifest(check).settings)


def _batches(_: bytes, check: Check) -> Iterator[list[inputs.Migrated]]:
    yield []  # Its task has no stats, which makes every bucket of threads appear.
    yield from map(PickledList, inputs.batches(_ledger(check), load_vouched(Folder(check.folder))))


def _tasks(batch: list[inputs.Migrated], check: Check) -> Iterable[list[inputs.Migrated]]:
    if not batch:
        return [[]]
    tasks = inputs.tasks(batch, Folder(check.folder), check.candidates, check.readers, check.again)
    return (PickledList(task) for task in tasks if task)


class PlanChecks(_CheckStep):
    """The ledger to tasks: segments of inputs to compare, and output files that were vouched for."""

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            start
            | "Start" >> beam.Impulse()
            | "Batch" >> beam.FlatMap(_batches, self._check)
            | "SpreadFiles" >> beam.Reshuffle()
            | "FindInputs" >> beam.FlatMap(_tasks, self._check)
            | "SpreadTasks" >> beam.Reshuffle()
        )


def _compare_rows(task: list[inputs.Migrated], check: Check) -> Iterator[Any]:
    manifest = _manifest(check)
    checked = inputs.check_task(task, Folder(check.folder), manifest.settings, check.accept_unchecked)
    progress.add_bytes(sum(migrated.segments.size for migrated in task if migrated.segments))
    yield checked.evidence
    if checked.stats or not task:
        yield beam.pvalue.TaggedOutput("stats", (totals.bucket_count(manifest), checked.stats))
    if checked.thread_rows:
        count, by_bucket = (
            bucket_count(2 * sum(source["bytes"] for source in manifest.inputs)),
            defaultdict(list),
        )
        for row in checked.thread_rows:
            by_bucket[shard_of(row[0]) % count].append(row)
        for bucket, rows in by_bucket.items():  # A shuffle costs much for each object.
            yield beam.pvalue.TaggedOutput(
                "thread_rows", (bucket, pickle.dumps(rows, pickle.HIGHEST_PROTOCOL))
            )


class CompareRows(_CheckStep):
    def expand(self, tasks: beam.PCollection) -> Compared:
        compare = beam.FlatMap(_compare_rows, self._check).with_outputs(
            "thread_rows", "stats", main="evidence"
        )
        outputs = tasks | "Compare" >> compare
        return Compared(evidence=outputs.evidence, thread_rows=outputs.thread_rows, stats=outputs.stats)


def _compare_threads(bucket: int, batches: Iterable[bytes], check: Check) -> Evidence:
    return check_threads(chain.from_iterable(map(pickle.loads, batches)), _manifest(check).settings)


class CompareThreads(_CheckStep):
    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        check = self._check
        return (
            rows
            | "ByThread" >> beam.GroupByKey()
            | "Compare" >> beam.MapTuple(lambda bucket, batches: _compare_threads(bucket, batches, check))
        )


def _compare_totals(bucket: Bucket, stats: list[SavedStats], check: Check) -> Evidence:
    return totals.check_bucket(Folder(check.folder), _manifest(check), bucket, stats)


class CompareTotals(_CheckStep):
    def expand(self, stats: beam.PCollection) -> beam.PCollection:
        check = self._check
        return (
            stats
            | "ByBucket" >> SortIntoBuckets()
            | "Compare" >> beam.MapTuple(lambda bucket, saved: _compare_totals(bucket, saved, check))
        )


def _conclude(parts: list[Evidence], check: Check) -> None:
    outcome = conclude(parts, Folder(check.folder), _manifest(check), _ledger(check))
    Folder(check.result_folder).write(RESULT, dumps(outcome))


class Conclude(_CheckStep):
    def expand(self, evidence: beam.PCollection) -> beam.PCollection:
        return evidence | "Conclude" >> beam.Map(_conclude, self._check)

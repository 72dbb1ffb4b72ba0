"""Cuts what is left to do into tasks for the workers."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from threadshift.conversion.thread import placeholder
from threadshift.files.listing import in_batches
from threadshift.files.probe import Probed, probe
from threadshift.files.reading import segments_of
from threadshift.files.source import InputFile, Task
from threadshift.job import Job, Settings
from threadshift.model.errors import JobError, UsageError
from threadshift.model.rawjson import NULL, decode_fields, encode
from threadshift.state.failures import failure_of, note
from threadshift.state.plan import Plan
from threadshift.state.refusals import check_input_options
from threadshift.steps.group import bucket_count
from threadshift.tables.columns import InputOptions, resolve


class FileGroup(Struct):
    """Files that one worker looks at, and the segments of each that are done."""

    files: list[tuple[InputFile, frozenset[int]]]
    input_options: InputOptions  # The folder's.
    run: int
    buckets: int
    forgotten: frozenset[str]
    is_small: bool  # Whether each file is one block, which is not worth passing to another worker.


def file_groups(plan: Plan, job: Job) -> Iterator[FileGroup]:
    done: defaultdict[str, set[int]] = defaultdict(set)
    for entry in plan.finished:
        done[entry.source.file.path].update(receipt.segment for receipt in entry.receipts)
    ledger, buckets = plan.ledger, bucket_count(sum(file.size for file in plan.files))
    for is_small in (False, True):  # The long tasks come first, so that workers finish together.
        alike = (file for file in plan.files if (file.size <= job.sizes.block_bytes) == is_small)
        for files in in_batches(alike, lambda file: file.size, job.sizes.segment_bytes):
            yield FileGroup(
                files=[(file, frozenset(done[file.path])) for file in files],
                input_options=ledger.settings.input_options,
                run=ledger.run + 1,
                buckets=buckets,
                forgotten=ledger.forgotten,
                is_small=is_small,
            )


def probe_for(job: Job, file: InputFile, stored: InputOptions, run: int) -> Probed | None:
    """Dead letters may be replayed with other --from and --column flags. Nothing else may."""
    asked = job.settings.input_options
    if (probed := probe(file, asked, job.backslashes, job.sizes, run)) is None:
        return None
    source = probed.source
    if source.layout.dead_letters:
        options = InputOptions(asked.source_format or stored.source_format, asked.columns or stored.columns)
        return Probed(replace(source, input_options=options))
    check_input_options(job, stored)
    if source.layout.is_whole and (job.settings.shape, job.settings.output_format) == ("same", "parquet"):
        raise UsageError("is a JSON document, which cannot come back as Parquet; add --shape rows", file.path)
    columns = {*source.layout.keys, *dict(file.partitions)}
    names = resolve(source.layout.keys, stored.columns)
    missing = [name for name in job.settings.group_by if name not in columns]
    if missing and "messages" not in names:  # A thread's array may hold rows with more columns.
        raise UsageError(f"has no column {missing[0]} for --group-by", file.path)
    if "parts" in names and not _has_parts(job.settings):
        raise UsageError(
            f"spreads messages over role and parts columns, which cannot hold {job.settings.to}", file.path
        )
    return probed


def _has_parts(settings: Settings) -> bool:
    return "parts" in decode_fields(encode(placeholder(NULL, "", settings.output_options.conversion)))


def tasks(group: FileGroup, job: Job) -> Iterator[Task]:
    shared = Task([])
    for file, done in group.files:
        try:
            if (probed := probe_for(job, file, group.input_options, group.run)) is None:
                continue
            left = [
                replace(segments, done=done, buckets=group.buckets, forgotten=group.forgotten)
                for segments in segments_of(probed.source, job.readers)
            ]
        except JobError as error:
            note(job, failure_of(job, file.path, error))
            continue
        if probed.source.layout.seekable_lines:
            left = [segments for segments in left if segments.first_segment not in done]
        if len(left) == 1:
            shared.segments += left
        else:
            yield from (Task([segments]) for segments in left)
        if probed.whole and group.is_small:
            shared.wholes[file.path] = probed.whole
    if shared.segments:
        yield shared

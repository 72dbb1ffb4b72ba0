"""The job that checks an output folder against its inputs."""

import apache_beam as beam

from transforms.collect import Collect
from transforms.verify import Check, CompareRows, CompareThreads, CompareTotals, Conclude, PlanChecks


def build(pipeline: beam.Pipeline, check: Check) -> None:
    rows = (
        pipeline
        | "PlanChecks" >> PlanChecks(check)  # What was vouched for needs only its checksum.
        | "CompareRows" >> CompareRows(check)  # Order, columns, validity, meaning and values.
    )
    threads = rows.thread_rows | "CompareThreads" >> CompareThreads(check)  # Rows that need their thread.
    totals = rows.stats | "CompareTotals" >> CompareTotals(check)  # threads/ and usage/.
    _ = (
        (rows.evidence, threads, totals)
        | "Evidence" >> beam.Flatten()
        | "AwaitEvidence" >> Collect()
        | "Conclude" >> Conclude(check)  # The manifest, and the record of what is vouched for.
    )

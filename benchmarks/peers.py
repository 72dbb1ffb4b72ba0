"""Python programs to time beside the command: python -m benchmarks.peers NAME INPUT OUTPUT."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

_RANGE_BYTES = 32 << 20


def _ranges(path):
    return [(path, start) for start in range(0, os.path.getsize(path), _RANGE_BYTES)]


def _lines(path, start):
    with open(path, "rb") as file:
        file.seek(max(0, start - 1))
        position = start - 1 + len(file.readline()) if start else 0
        for line in file:
            if position >= start + _RANGE_BYTES:
                return
            position += len(line)
            yield line


def _converted(row):
    from threadshift import ConversionError, convert

    try:
        return row | {"format": "ai-sdk/v6", "content": convert(row["content"], row["format"])}
    except ConversionError:
        return row


def _on_beam(source, output, convert):
    """An element for each row, on the same local runner and cores as the command. It sums no usage."""
    import apache_beam as beam
    import msgspec

    from pipelines.runners.local import run_locally

    class Write(beam.DoFn):
        def start_bundle(self):
            self._file = open(f"{output}/{os.urandom(8).hex()}.jsonl", "wb")  # noqa: SIM115

        def process(self, row):
            self._file.write(msgspec.json.encode(row) + b"\n")

        def finish_bundle(self):
            self._file.close()

    def build(pipeline):
        ranges = pipeline | beam.Create(_ranges(source), reshuffle=True)
        rows = (
            ranges
            | beam.FlatMap(lambda span: _lines(*span))
            | beam.Map(lambda line: msgspec.json.decode(line))
        )
        _ = convert(rows) | beam.ParDo(Write())

    run_locally(build, os.process_cpu_count(), [])


def per_row_beam(source, output):
    import apache_beam as beam

    _on_beam(source, output, lambda rows: rows | beam.Map(_converted))


def convert_messages(source, output):
    from transforms import ConvertMessages

    _on_beam(source, output, lambda rows: (rows | ConvertMessages()).converted)


def thread_telemetry(source, output):
    import apache_beam as beam

    from transforms import ThreadTelemetry

    _on_beam(
        source, output, lambda rows: rows | ThreadTelemetry() | beam.Map(lambda thread: thread["thread_id"])
    )


def convert_loop(source, output):
    with open(source, "rb") as lines, open(f"{output}/messages.jsonl", "w") as file:
        file.writelines(json.dumps(_converted(json.loads(line))) + "\n" for line in lines)


def json_loop(source, output):
    with open(source, "rb") as lines, open(f"{output}/messages.jsonl", "w") as file:
        file.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)


def rewrite_parquet(source, output):
    import pyarrow.parquet as pq

    def rewrite(group):
        pq.write_table(pq.ParquetFile(source).read_row_group(group), f"{output}/{group}.parquet")

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        list(pool.map(rewrite, range(pq.ParquetFile(source).num_row_groups)))


if __name__ == "__main__":
    name, source, output = sys.argv[1:]
    os.makedirs(output, exist_ok=True)
    globals()[name](source, output)

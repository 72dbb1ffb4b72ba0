"""Progress, as Beam counters and, in a local run, as a number that the command can watch."""

from multiprocessing.sharedctypes import Synchronized

from apache_beam.metrics import Metrics

from threadshift.model.counts import Counts

_watched: Synchronized[int] | None = None


def report_to(counter: Synchronized[int] | None) -> None:
    global _watched
    _watched = counter


def add_bytes(count: int) -> None:
    Metrics.counter("threadshift", "input_bytes").inc(count)
    if _watched is not None:
        with _watched.get_lock():
            _watched.value += count


def add_rows(counts: Counts) -> None:
    for outcome, count in counts.by_outcome().items():
        Metrics.counter("threadshift", outcome).inc(count)

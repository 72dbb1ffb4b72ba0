"""Checks the flags that are meant for Beam, which would ignore a mistyped one."""

import argparse
import os
import re
import sys
from typing import NamedTuple

from threadshift.files.storage import is_remote
from threadshift.model.errors import UsageError

_LOCAL_RUNNERS = ("direct", "fnapi", "switchingdirect")
_DATAFLOW_ONLY = "--dry_run and --template_location need --runner=DataflowRunner; try `threadshift inspect`"
_IN_PROCESS_BYTES = 4 << 20
IMAGE_PYTHON = "3.14"  # What deploy/Dockerfile builds by default.
_PYTHON_IN_NAME = re.compile(r"(?<![a-z])py(?:thon)?[-_]?3\.?([0-9]{1,2})(?![0-9])", re.IGNORECASE)


class Runner(NamedTuple):
    flags: list[str]
    name: str | None = None  # None for our local runner.
    workers: int | None = None
    only_builds: bool = False  # The job is not run, or is run by a template's launcher.

    def local_workers(self, size: int) -> int:
        cores = os.process_cpu_count() or 1
        return self.workers or (1 if size < _IN_PROCESS_BYTES else cores)

    def check_reach(self, *paths: str) -> None:
        if "dataflow" in (self.name or "").lower() and not all(map(is_remote, paths)):
            raise UsageError(
                "Dataflow's workers cannot see this machine's files; use gs:// for inputs and output"
            )


def choose_runner(flags: list[str], workers: int | None) -> Runner:
    if not flags:
        return Runner([], None, workers)
    from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

    parser = _BeamArgumentParser(
        allow_abbrev=False, add_help=False, exit_on_error=False, conflict_handler="resolve"
    )
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    try:
        known, unknown = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise UsageError(str(error)) from None
    if unknown:
        raise UsageError(f"unrecognized arguments: {' '.join(unknown)} (see the command's --help)")
    is_dataflow = "dataflow" in (known.runner or "").lower()
    only_builds = bool(known.dry_run or known.template_location)
    if only_builds and not is_dataflow:
        raise UsageError(_DATAFLOW_ONLY)
    if is_dataflow:
        _check_dataflow(known, workers)
    if known.runner and known.runner.lower().rpartition(".")[2].removesuffix("runner") not in _LOCAL_RUNNERS:
        return Runner(flags, known.runner, None, only_builds)
    if known.direct_running_mode != "in_memory" or known.direct_num_workers != 1:
        raise UsageError("use --workers N in place of --direct_num_workers and --direct_running_mode")
    return Runner(flags, None, workers)


def _check_dataflow(known: argparse.Namespace, workers: int | None) -> None:
    if workers:
        raise UsageError("--workers is for local runs; Dataflow takes --num_workers and --max_num_workers")
    # Beam would otherwise ask gcloud for a region, and create a bucket of its own.
    location = known.temp_location or known.staging_location or ""
    given = {
        "--project": known.project,
        "--region": known.region,
        "--temp_location=gs://...": location.startswith("gs://"),
    }
    if missing := [flag for flag, value in given.items() if not value]:
        raise UsageError(f"Dataflow needs {', '.join(missing)}")
    if image := known.sdk_container_image:
        _check_python(image, in_launcher=bool(known.template_location))


def _check_python(image: str, in_launcher: bool) -> None:
    """Workers load the job as pickled code, which only the same minor version of Python can do."""
    ours, named = f"3.{sys.version_info[1]}", _PYTHON_IN_NAME.findall(image)
    # A template's launcher runs in the image itself.
    theirs = f"3.{named[-1]}" if named else ours if in_launcher else IMAGE_PYTHON
    if theirs != ours:
        raise UsageError(
            f"{'has' if named else 'names no Python, so it is taken to have'} Python {theirs}, and this is "
            f"{ours}; submit from Python {theirs}, or build it with --build-arg PYTHON_VERSION={ours} "
            f"and a tag that ends in -py{ours}",
            image,
        )

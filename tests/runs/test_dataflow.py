"""The real Dataflow job, built and staged offline. No test here reaches Google."""

import itertools
import json
import os
import subprocess
import sys
import time
import uuid
import venv
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import msgspec
import pytest

from pipelines.runners import remote
from pipelines.runners.flags import choose_runner
from pipelines.runners.worker_package import pack_wheel
from tests.runs import loopback_only
from tests.runs.dataflow_server import DROP, dataflow_server
from tests.runs.faults import Run
from tests.runs.samples import SMALL_SPLITS, assert_one_line, write_export
from tests.support import COMMAND, ROOT, Result, message_row, migrate, run
from threadshift.model.errors import CheckError, JobError, UsageError

HERE = Path(__file__).parent
DATAFLOW = ("--runner=DataflowRunner", "--project=offline", "--region=us-central1", "--no_auth")


def offline(python, script, *arguments, cwd):
    command = [python, HERE / "loopback_only.py", script, *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, cwd=cwd)
    return Result(done.returncode, done.stdout, done.stderr)


def environment_with(wheel, folder):
    """A new environment that borrows our dependencies and gets our code from the wheel alone."""
    venv.create(folder, symlinks=True)
    python, packages = folder / "bin/python", next(folder.glob("lib/*/site-packages"))
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--no-compile", wheel], check=True, capture_output=True)
    (packages / "dependencies.pth").write_text("\n".join(p for p in sys.path if p.endswith("site-packages")))
    return python


def staged(bucket, name):
    (file,) = bucket.download("temp").path.rglob(name)
    return file


def test_a_submitted_job_runs_from_its_staged_package(bucket, tmp_path, out):
    export = write_export(tmp_path / "in", 200)
    workers = []

    def run_job(job):
        python = environment_with(staged(bucket, "threadshift-*.whl"), tmp_path / "worker")
        workers.append(offline(python, HERE / "staged_job.py", staged(bucket, "pipeline.pb"), cwd=tmp_path))
        return workers[0].err if workers[0].status else None

    with dataflow_server(run_job) as endpoint:
        flags = (
            *DATAFLOW,
            f"--temp_location={bucket.url}/temp",
            f"--dataflow_endpoint={endpoint}",
            *SMALL_SPLITS,
        )
        command = (
            "migrate",
            bucket.upload(export),
            "--output",
            f"{bucket.url}/out",
            "--max-dead-letter-rate=1",
            *flags,
        )
        result = offline(sys.executable, COMMAND, *command, cwd=tmp_path)
    assert (result.status, result.err) == (0, "")
    assert "Dataflow job job-1 has started" in result.out
    assert "204 rows in" in result.out

    on_dataflow, local, worker = (
        bucket.download("out"),
        migrate(export, out, *SMALL_SPLITS),
        json.loads(workers[0].out),
    )
    assert (on_dataflow.rows(), on_dataflow.rows("threads")) == (local.rows(), local.rows("threads"))
    assert all(file.startswith(str(tmp_path / "worker")) for file in worker["code"])
    input_bytes = sum(file.stat().st_size for file in export.iterdir())
    outcomes = ("read", "converted", "unchanged", "folded", "dead_letters")
    counts = {name: local.manifest["counts"][name] for name in outcomes}
    assert worker["counters"] == counts | {"input_bytes": input_bytes}


def test_the_template_launches_from_an_installed_package(bucket, tmp_path):
    python = environment_with(pack_wheel(tmp_path), tmp_path / "launcher")
    bucket.upload(write_export(tmp_path / "in", 10))
    flags = (
        f"--inputs={bucket.url}/in/a.jsonl,{bucket.url}/in/b*",
        f"--output={bucket.url}/out",
        "--titles=true",
        *DATAFLOW,
        "--dataflow_endpoint=" + bucket.server.url.replace("127.0.0.1", "localhost"),
        "--job_name=nightly",
        '--labels={"team":"chat"}',
        f"--temp_location={bucket.url}/temp",
        f"--staging_location={bucket.url}/temp",
        f"--template_location={bucket.url}/temp/job_object",
    )
    result = offline(python, ROOT / "deploy/launch.py", *flags, cwd=tmp_path)
    assert (result.status, result.out, result.err) == (0, "The job was handed over.\n", "")
    assert json.loads(staged(bucket, "job_object").read_bytes())["name"] == "nightly"
    with ZipFile(staged(bucket, "threadshift-*.whl")) as wheel:
        assert {"pipelines/migrate.py", "transforms/read.py", "threadshift/job.py"} < set(wheel.namelist())
        assert f"Requires-Dist: msgspec=={msgspec.__version__}" in wheel.read(wheel.namelist()[-3]).decode()
    assert not bucket.generations("out")


def test_a_dry_run_builds_a_graph_that_does_not_grow_with_the_input(bucket, tmp_path):
    script = tmp_path / "measure.py"
    script.write_text(
        "import sys\n"
        "from apache_beam.runners.dataflow.internal.apiclient import Job\n"
        "from pipelines.cli.main import main\n"
        "make = Job.__init__\n"
        "Job.__init__ = lambda job, options, graph: print(graph.ByteSize()) or make(job, options, graph)\n"
        "sys.exit(sum(main(['migrate', source, *sys.argv[3:]]) for source in sys.argv[1:3]))\n"
    )
    for name in ("one/0", *(f"all/{uuid.uuid4()}" for _ in range(100))):
        bucket.put(f"{name}.jsonl", json.dumps(message_row(name)).encode())
    before = bucket.server.generations("")
    flags = (
        "--output",
        f"{bucket.url}/out",
        *DATAFLOW,
        f"--temp_location={bucket.url}/temp",
        "--dry_run=True",
    )
    result = offline(sys.executable, script, f"{bucket.url}/one", f"{bucket.url}/all", *flags, cwd=tmp_path)
    assert (result.status, result.err) == (0, "")
    one_file, note, many_files, _ = result.out.splitlines()
    assert note == "The job was built, and not submitted."
    assert int(many_files) - int(one_file) < 500  # The names alone would take 1,600 bytes, compressed.
    assert bucket.server.generations("") == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--runner=DataflowRunner"], "Dataflow needs --project, --region, --temp_location"),
        ([*DATAFLOW, "--temp_location=gs://chats/temp"], "use gs:// for inputs and output"),
        ([*DATAFLOW, "--temp_location=gs://chats/temp", "--workers=2"], "--num_workers"),
        (["--runner=DataflowRunner", "--projcet=offline"], "unrecognized arguments: --projcet"),
        (["--dry_run=True"], "need --runner=DataflowRunner"),
        (["--direct_num_workers=2"], "use --workers N"),
        (["--runner=Nonsense"], "Unexpected pipeline runner"),
    ],
)
def test_what_is_missing_is_said_before_any_work(tmp_path, out, flags, message):
    assert_one_line(run("migrate", write_export(tmp_path / "in", 4), "--output", out, *flags), 2, message)
    assert not list(out.rglob("*"))


@pytest.mark.parametrize(
    ("last_line", "kind", "message"),
    [
        ("threadshift.model.errors.CheckError: too many", CheckError, "too many"),
        ("threadshift.model.errors.UsageError: gs://b/a: no id", JobError, "gs://b/a: no id"),
        ("MemoryError", JobError, "DataflowRunner failed: State: FAILED, Error: MemoryError"),
    ],
)
def test_a_workers_traceback_becomes_one_line(last_line, kind, message):
    error = remote._failure(
        "DataflowRunner", RuntimeError(f"State: FAILED, Error:\nTraceback\n  File x\n{last_line}\n")
    )
    assert (type(error), str(error)) == (kind, message)


@pytest.fixture
def submit(bucket, tmp_path):
    """Submits a job that takes the lease, as its first step would, and then does no more."""
    source = bucket.upload(write_export(tmp_path / "in", 4))

    def prepare(patience):
        sys.addaudithook(loopback_only.check)
        time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.01))  # Beam polls slowly.
        remote._PATIENCE_SECONDS = patience
        os.urandom = bytes  # So that the run's name is known.

    def run(error=None, patience=60, **behaviour):
        def run_job(job):
            lease = {"owner": bytes(8).hex(), "expires": time.time() + 600, "process": None}
            bucket.put("out/_state/lease.json", json.dumps(lease).encode())
            return error

        with dataflow_server(run_job, **behaviour) as url:
            flags = (*DATAFLOW, f"--temp_location={bucket.url}/temp", f"--dataflow_endpoint={url}")
            return Run(
                ["migrate", source, "--output", f"{bucket.url}/out", *flags],
                prepare=lambda: prepare(patience),
            ).finish()

    return run


def holds_the_lease(bucket):
    return (
        json.loads((bucket.download("out").path / "_state/lease.json").read_bytes())["expires"] > time.time()
    )


def test_the_wait_outlasts_failed_polls_and_ends_with_the_job(submit, bucket):
    polls = ["PENDING", 429, 429, "RUNNING", 401, 403, 503, *[DROP] * 10, "UNKNOWN", "RUNNING"]
    result = submit("Traceback\n  File x\nthreadshift.model.errors.JobError: a: is cut short", polls=polls)
    assert_one_line(result, 1, "threadshift: a: is cut short")
    assert not holds_the_lease(bucket)


@pytest.mark.parametrize(
    ("polls", "state"), [(["CANCELLING"] * 80 + ["CANCELLED"], "CANCELLED"), ([], "FAILED")]
)
def test_a_job_whose_log_cannot_be_read_has_still_ended(submit, bucket, polls, state):
    assert_one_line(submit("unseen", polls=polls, has_log=False), 1, f"job job-1 ended as {state}")
    assert not holds_the_lease(bucket)


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"polls": itertools.repeat(403)}, "cannot tell whether job job-1 has ended"),
        ({"error": DROP}, "cannot tell whether the job started"),
    ],
)
def test_a_job_that_may_be_running_keeps_its_lease(submit, bucket, behaviour, message):
    assert_one_line(submit(patience=0.2, **behaviour), 1, message)
    assert holds_the_lease(bucket)


@pytest.mark.parametrize(
    ("python", "flags", "refusal"),
    [
        (14, "--sdk_container_image=r.dev/p/threadshift:0.3.0", None),
        (
            15,
            "--sdk_container_image=r.dev/p/threadshift:0.3.0",
            "taken to have Python 3.14, and this is 3.15",
        ),
        (15, "--sdk_container_image=r.dev/happy314/threadshift:0.3.0-py3.15", None),
        (14, "--sdk_container_image=r.dev/p/threadshift:0.3.0-py315", "has Python 3.15, and this is 3.14"),
        (14, "--sdk_container_image=apache/beam_python3.11_sdk:2.79.0", "has Python 3.11"),
        (15, "--sdk_container_image=r.dev/p/threadshift --template_location=gs://chats/job", None),
        (15, "--num_workers=2", None),
    ],
)
def test_the_images_python_must_be_ours(python, flags, refusal, monkeypatch):
    monkeypatch.setattr("pipelines.runners.flags.sys", SimpleNamespace(version_info=(3, python)))
    with pytest.raises(UsageError, match=refusal) if refusal else nullcontext():
        choose_runner([*DATAFLOW, "--temp_location=gs://chats/temp", *flags.split()], None)

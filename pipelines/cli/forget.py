"""`threadshift forget`: removes threads from an output folder."""

import argparse
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from pipelines.cli import display
from threadshift.databases.export_folder import forget_threads
from threadshift.files.storage import is_remote, normalise
from threadshift.job import Job, Settings
from threadshift.model.errors import JobError, UsageError
from threadshift.state.folder import Folder
from threadshift.state.forget import check_intact, forget
from threadshift.state.ledger import LEDGER, load_ledger
from threadshift.state.lock import Lease, local_lock, this_process
from threadshift.state.manifest import find_manifest

_KINDS = {"messages": "message", "folded": "folded row", "dead_letters": "dead letter"}


def run(options: argparse.Namespace) -> None:
    if not all((options.folder, *options.threads)):
        raise UsageError("the folder or a thread id is an empty string")
    folder, threads = Folder(normalise(options.folder)), frozenset(options.threads)
    if not folder.stat(LEDGER):
        raise UsageError("is not an output folder", folder.root)
    job = Job(inputs=(), output=folder.root, settings=Settings(), process=this_process())
    with local_lock(folder.root):
        Lease(job).acquire()
        try:
            removed = _forget(job, folder, threads)
        finally:
            with suppress(JobError, OSError):
                Lease(job).release()
    if options.json:
        return display.as_json({"threads": sorted(threads), **{kind: removed[kind] for kind in _KINDS}})
    found = ", ".join(display.counted(removed[kind], noun) for kind, noun in _KINDS.items() if removed[kind])
    return display.say(
        f"Removed {found}." if found else "The folder had no message of these threads.",
        f"Later runs leave out {display.counted(len(threads), 'thread')}. Your own exports are unchanged.",
    )


def _forget(job: Job, folder: Folder, threads: frozenset[str]) -> Counter[str]:
    ledger = load_ledger(folder)
    if ledger is None:
        raise UsageError("is not an output folder", folder.root)
    check_intact(folder, ledger)
    if manifest := find_manifest(folder):  # Format version 1 kept prices and the rate nowhere else.
        ledger.prices, ledger.max_dead_letter_rate = manifest.prices, manifest.max_dead_letter_rate
    if not is_remote(folder.root):
        forget_threads(folder.root, threads)
    job = replace(
        job, settings=ledger.settings, prices=ledger.prices, max_dead_letter_rate=ledger.max_dead_letter_rate
    )
    return forget(job, ledger, threads)

"""How elements are encoded, where a runner does not fuse the steps that pass them on."""

import copyreg
import pickle
from typing import Any

import apache_beam as beam
from msgspec import Raw, Struct, msgpack

from threadshift.files.source import Sizes
from threadshift.model.rawjson import ABSENT
from threadshift.state.ledger import Entry
from threadshift.state.plan import Plan
from threadshift.state.work import FileGroup
from threadshift.steps.block import Block
from threadshift.steps.pack import Packed
from threadshift.tables.raw_block import RawBlock


class PickledList[T](list[T]):
    """Beam pickles a plain list item by item, which is slow for one with a record for each of many files."""


class TaskReceipts(Struct):
    """A task's receipts, which travel as one element."""

    entries: list[Entry]


class BlockCoder(beam.coders.Coder):
    def encode(self, value: Any) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Any) -> int:
        # Beam samples sizes even between fused steps, and by default it encodes the element to do so.
        return Sizes().block_bytes


def _restore_raw(text: bytes) -> Raw:
    """An absent field is known by its identity, which a plain copy would lose."""
    return Raw(text) if text else ABSENT


def _restore_record(kind: type, data: bytes) -> Any:
    return msgpack.decode(data, type=kind)


# These hold several structs for each input file, and pickle is slow at structs.
for _record in (Plan, FileGroup, TaskReceipts):
    copyreg.pickle(_record, lambda value: (_restore_record, (type(value), msgpack.encode(value))))
copyreg.pickle(Raw, lambda value: (_restore_raw, (bytes(value),)))
for _kind in (RawBlock, Block, Packed):
    beam.coders.registry.register_coder(_kind, BlockCoder)

"""However a file is shared among workers, each row is read once, into the same segment."""

import gzip
import json

import pytest

from tests.inputs.samples import as_csv, as_table, save, save_parquet
from tests.support import message_row
from threadshift.files.listing import list_inputs
from threadshift.files.probe import probe
from threadshift.files.reading import read_segments, segments_of
from threadshift.files.source import Sizes
from threadshift.steps.block import unpack_block
from threadshift.tables.columns import InputOptions

ROWS = [message_row(f"m{n}", "é\n" * (n * 37 % 300)) for n in range(100)]
TEXT = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FORMS = {
    "lines": lambda path: save(path, TEXT),
    "gzip": lambda path: save(path, gzip.compress(TEXT.encode())),
    "utf-16": lambda path: save(path, TEXT.encode("utf-16")),
    "csv": lambda path: save(path, as_csv(ROWS)),
    "array": lambda path: save(path, json.dumps(ROWS)),
    "one row group": lambda path: save_parquet(path, as_table(ROWS)),
    "many row groups": lambda path: save_parquet(path, as_table(ROWS), row_group_size=3),
}


def placed_rows(source, workers):
    raw_blocks = (
        raw_block for segments in segments_of(source, workers) for raw_block in read_segments(segments)
    )
    return sorted(
        (raw_block.place.segment, position, row_id)
        for raw_block in raw_blocks
        for position, row_id in zip(
            raw_block.origins().positions, unpack_block(raw_block).shape.ids, strict=True
        )
    )


@pytest.mark.parametrize("form", FORMS)
def test_each_row_is_read_once_in_order(form, tmp_path):
    (file,) = list_inputs([str(FORMS[form](tmp_path / "in"))]).files
    first_line = len(TEXT.encode().splitlines(keepends=True)[0])
    for sizes in (Sizes(1, first_line), Sizes(700, 5000), Sizes(9000, 4000)):
        source = probe(file, InputOptions(), "auto", sizes, 1).source
        alone = placed_rows(source, 1)
        assert [row_id for _, _, row_id in alone] == [row["id"] for row in ROWS]
        assert alone[-1][0] > 0
        assert placed_rows(source, 3) == alone

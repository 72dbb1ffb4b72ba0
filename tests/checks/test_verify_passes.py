"""`verify` accepts whatever a migration rightly wrote."""

import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.checks.verdict import named, verify
from tests.formats.samples import TARGETS
from tests.support import EXPORTS, Output, corpus, message_row, migrate, read_jsonl, spawn, write_jsonl
from tests.tables import generated_rows, tanstack_thread_rows

SMALL_SEGMENTS = ("--block-bytes=20000", "--segment-bytes=100000")
FORMS = (
    "clean.jsonl", "content-text.jsonl", "content-twice.jsonl", "drizzle.jsonl", "array.json",
    "psql-t.jsonl", "copy-text.jsonl", "postgres.csv", "bigquery.jsonl", "mongo.jsonl", "cloud-threads.jsonl",
    "struct.parquet",
)  # fmt: skip


@pytest.mark.parametrize("output_format", ["jsonl", "parquet"])
@pytest.mark.parametrize("name", FORMS)
def test_every_export_form(tmp_path, name, output_format):
    verdict = verify(migrate(EXPORTS / name, tmp_path / "out", "--output-format", output_format))
    assert (verdict["faults"], verdict["rows"]["messages"]) == ({}, 4)


@pytest.mark.parametrize("repairs", [(), ("--close-open-calls", "--placeholders"), ("--repair",)])
@pytest.mark.parametrize("to", TARGETS)
def test_every_format_and_target(tmp_path, to, repairs):
    rows = generated_rows()
    random.Random(1).shuffle(rows)
    output = migrate(
        write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", "--to", to, *SMALL_SEGMENTS, *repairs
    )
    verdict = verify(output)
    assert verdict["faults"] == {}
    assert verdict["hidden_parts"] == output.manifest["counts"]["hidden_parts"] > 0
    assert verdict["rows"]["folded"] == output.manifest["counts"]["folded"] > 0
    assert verdict["rows"]["dead_letters"] == output.manifest["counts"]["dead_letters"] > 0


@pytest.mark.parametrize("output_format", ["jsonl", "parquet"])
def test_a_thread_in_each_row(tmp_path, output_format):
    source = write_jsonl(tmp_path / "in.jsonl", tanstack_thread_rows())
    verdict = verify(migrate(source, tmp_path / "out", "--output-format", output_format))
    assert verdict["faults"] == {}
    assert verdict["rows"]["folded"] > 0


def test_files_that_are_each_a_thread(tmp_path):
    for name in "ab":
        message = {"role": "user", "parts": [{"type": "text", "text": name}]}
        write_jsonl(tmp_path / f"in/{name}.jsonl", [{"id": "1", "message": json.dumps(message)}])
    verdict = verify(migrate(tmp_path / "in", tmp_path / "out"))
    assert (verdict["faults"], verdict["remarks"]) == ({}, {})


@pytest.mark.parametrize("output_format", ["jsonl", "parquet"])
def test_parquet_with_several_workers(tmp_path, output_format):
    rows = [row | {"content": json.dumps(row["content"])} for row in corpus(3000)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet", row_group_size=700)
    output = migrate(
        tmp_path / "in.parquet", tmp_path / "out", "--output-format", output_format, "--segment-bytes=400000"
    )
    result = spawn("verify", output.path, "--workers=2")
    assert result.status == 0, result.out + result.err
    assert "Verified" in result.out


def test_on_another_runner(tmp_path):
    output = migrate(write_jsonl(tmp_path / "in.jsonl", generated_rows(12)), tmp_path / "out")
    result = spawn("verify", output.path, "--json", "--runner=BundleBasedDirectRunner")
    assert (result.status, json.loads(result.out)) == (0, verify(output, "--all"))


def test_a_copy_of_the_folder_and_touched_inputs(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", corpus(50))
    migrate(source, tmp_path / "out")
    source.write_bytes(source.read_bytes())
    assert verify(Output(shutil.move(tmp_path / "out", tmp_path / "moved")))["faults"] == {}


@pytest.mark.parametrize("flags", [(), ("--placeholders",)])
def test_replayed_dead_letters(tmp_path, flags):
    rows = [message_row("a"), message_row("b", format="aui/v00", parent_id="a"), message_row("c", content=5)]
    output = migrate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", *flags)
    (letters,) = (output.path / "dead_letters").iterdir()
    write_jsonl(letters, [row | {"raw": row["raw"].replace("v00", "v0")} for row in read_jsonl(letters)])
    verdict = verify(migrate(output.path / "dead_letters", output.path, *flags))
    assert verdict["faults"] == {}
    assert (verdict["rows"]["messages"], verdict["rows"]["dead_letters"]) == (2, 1)


def test_repeated_ids_and_hidden_branches_are_listed_and_do_not_fail_it(tmp_path):
    rows = [
        message_row("root", parent_id=None),
        message_row("broken", parent_id="root", content={}),
        message_row("child", parent_id="broken"),
        message_row("grandchild", parent_id="child"),
        message_row("sibling", parent_id="root"),
    ]
    write_jsonl(tmp_path / "in/1.jsonl", rows)
    write_jsonl(tmp_path / "in/2.jsonl", rows[-1:])
    verdict = verify(migrate(tmp_path / "in", tmp_path / "out"))
    assert verdict["ok"]
    assert named(verdict, "hidden_message") == ["child", "grandchild"]
    assert named(verdict, "repeated_id") == ["sibling"]
    assert (
        named(verify(migrate(tmp_path / "in", tmp_path / "mended", "--placeholders")), "hidden_message") == []
    )


def test_a_spaced_cell_with_a_number_too_long_to_parse(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [message_row("a", extra="HERE")])
    source.write_text(source.read_text().replace('"HERE"', f'{{"n": {"9" * 5000}}}'))
    assert verify(migrate(source, tmp_path / "out", "--output-format=parquet"))["faults"] == {}

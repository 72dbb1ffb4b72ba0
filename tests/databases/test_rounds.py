"""migrate, apply and undo on assistant-ui's table, in each kind of database."""

import json

from tests.databases.app import ASSISTANT_UI, AWKWARD, migrated, tool_thread
from tests.support import message_row, run, write_jsonl
from threadshift.databases.postgres import Postgres

CURRENT = message_row(
    "current", format="ai-sdk/v6", content={"role": "user", "parts": [{"type": "text", "text": "Hi"}]}
)
DEAD = message_row("dead", content={"role": "nobody"})


def test_a_round_trip_over_two_rounds(app):
    app.create(ASSISTANT_UI)
    names = ("awkward", "edited", "deleted", "noted", "liked")
    app.insert(
        [*(message_row(name, AWKWARD) for name in names), message_row("untagged", format=None), CURRENT, DEAD]
    )
    exported = app.rows()
    assert "Exported 8 rows of messages" in app.migrate("--table=messages", "--placeholders").err
    app.verify()
    assert app.rows() == exported

    app.edit("edited", "Newer")
    app.set("noted", note="Only another column")
    app.sql("DELETE FROM messages WHERE id = 'deleted'")
    app.insert([message_row("new")])
    before, parsed = app.rows(), app.parsed()
    rest = {"deleted": 1, "unchanged": 1, "dead_letter": 1}
    assert app.apply("--dry-run") == rest | {"applied": 3, "changed": 2}
    assert app.rows() == before
    assert app.apply() == rest | {"applied": 3, "changed": 2}
    done = migrated({name: parsed[name] for name in ("awkward", "liked", "untagged")})
    assert app.parsed() == parsed | done
    assert done["awkward"]["content"]["parts"][0]["text"] == AWKWARD
    assert app.apply() == rest | {"already_applied": 3, "changed": 2}

    assert "Exported 3 new or changed rows" in app.migrate("--placeholders").err
    app.verify()
    assert app.apply() == rest | {"applied": 3, "already_applied": 3}
    assert app.parsed() == migrated({k: row for k, row in parsed.items() if k != "dead"}) | {
        "dead": parsed["dead"]
    }
    assert "Nothing new" in app.migrate("--placeholders").out

    app.set("liked", content=done["liked"]["content"] | {"metadata": {"liked": True}})
    app.set("awkward", note="Kept")
    liked, rest = app.rows()["liked"], {"changed": 1, "deleted": 1, "unchanged": 2}
    assert app.undo("--dry-run") == rest | {"restored": 5}
    assert app.undo() == rest | {"restored": 5}
    assert app.undo() == rest | {"not_applied": 5}
    assert app.rows() == before | {"liked": liked, "awkward": before["awkward"] | {"note": "Kept"}}


def test_a_row_that_changes_back_is_exported_again(sqlite):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1", "First")])
    for text in ("Second", "First"):
        sqlite.migrate()
        sqlite.edit("m1", text)
    before = sqlite.parsed()
    assert "Exported 1 new" in sqlite.migrate().err
    assert sqlite.apply() == {"applied": 1}
    assert sqlite.parsed() == migrated(before)
    assert sqlite.undo() == {"restored": 1}
    assert sqlite.parsed() == before


def test_a_forgotten_thread_is_left_alone(app):
    app.create(ASSISTANT_UI)
    app.insert(
        [message_row("kept"), *(message_row(name, "Secret", thread_id=name) for name in ("early", "late"))]
    )
    before = app.rows()
    app.migrate()
    assert run("forget", app.folder, "--thread", "early").status == 0
    assert app.apply() == {"applied": 2}
    assert run("forget", app.folder, "--thread", "late").status == 0
    app.insert([message_row("more", "Secret", thread_id="early")])
    applied = app.rows()
    assert "Nothing new" in app.migrate().out
    app.verify()
    assert app.files_holding("Secret") == []
    assert app.undo() == {"restored": 1}
    assert app.rows() == applied | {"kept": before["kept"]}
    assert applied["early"] == before["early"]


def test_a_replayed_dead_letter_is_applied(sqlite):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1"), message_row("typo", format="other/v1")])
    before = sqlite.rows()
    sqlite.migrate("--placeholders")
    (letters,) = (sqlite.folder / "dead_letters").iterdir()
    letter = json.loads(letters.read_text())
    letters.write_text("")
    assert sqlite.apply() == {"applied": 1, "dead_letter": 1}
    assert sqlite.rows()["typo"] == before["typo"]
    letters.write_text(json.dumps(letter | {"raw": letter["raw"].replace("other/v1", "aui/v0")}) + "\n")
    assert run("migrate", letters.parent, "--output", sqlite.folder, "--placeholders").status == 0
    assert sqlite.apply() == {"applied": 1, "already_applied": 1}
    assert sqlite.parsed()["typo"]["content"]["parts"] == [{"type": "text", "text": "Hi"}]
    assert sqlite.undo() == {"restored": 2}
    assert sqlite.rows() == before


def test_nothing_is_written_without_a_whole_backup(sqlite):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1")])
    before = sqlite.rows()
    sqlite.migrate()
    (file,) = (sqlite.folder / "export").glob("*.jsonl")
    whole = file.read_bytes()
    file.write_bytes(whole.replace(b"Hi", b"Ho"))
    assert "only backup" in sqlite.command("apply", status=1).err
    file.unlink()
    assert "only backup" in sqlite.command("apply", status=1).err
    assert sqlite.rows() == before
    file.write_bytes(whole)
    assert sqlite.apply() == {"applied": 1}
    assert "only backup" in sqlite.migrate("--overwrite", status=2).err
    assert sqlite.undo() == {"restored": 1}


def test_a_folder_can_be_started_again_until_it_is_applied(sqlite):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1")])
    sqlite.migrate()
    sqlite.insert([message_row("m2")])
    assert "--to" in sqlite.migrate("--to=ai-sdk/v5", status=2).err
    assert sqlite.apply("--dry-run") == {"applied": 1}
    assert "Exported 2 rows" in sqlite.migrate("--to=ai-sdk/v5", "--overwrite").err
    assert sqlite.apply() == {"applied": 2}
    assert {row["format"] for row in sqlite.rows().values()} == {"ai-sdk/v5"}


def test_lost_output_is_made_again_from_the_export(sqlite):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1")])
    before = sqlite.rows()
    sqlite.migrate()
    sqlite.apply()
    next((sqlite.folder / "messages").iterdir()).unlink()
    assert "missing or altered" in sqlite.command("undo", status=1).err
    assert "Finishing the last run" in sqlite.migrate().err
    assert sqlite.undo() == {"restored": 1}
    assert sqlite.rows() == before


def test_a_moved_folder_still_undoes(sqlite):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1"), DEAD])
    before = sqlite.rows()
    sqlite.migrate()
    sqlite.apply()
    sqlite.folder = sqlite.folder.rename(sqlite.folder.with_name("moved"))
    assert sqlite.undo() == {"restored": 1, "unchanged": 1}
    assert sqlite.rows() == before


def test_inspect_reads_a_table(app):
    app.create(ASSISTANT_UI)
    app.insert([message_row("m1", AWKWARD), DEAD])
    found = json.loads(run("inspect", app.address, "--json").out)
    assert (found["counts"]["converted"], found["counts"]["dead_letters"]) == (1, 1)
    assert found["tables"][0]["other_columns"] == ["note"]
    assert "--table messages --output" in found["command"]
    assert str(app.url.password) not in found["command"]
    shown = json.loads(run("inspect", app.address, "--table=messages", "--show=m1", "--json").out)
    assert shown["after"]["parts"][0]["text"] == AWKWARD


def test_apply_after_undoing_several_rounds_leaves_no_old_row(sqlite):
    sqlite.create(ASSISTANT_UI)
    for rows in (tool_thread(), [message_row("more", thread_id="t1")]):
        sqlite.insert(rows)
        sqlite.migrate()
        sqlite.apply()
    done = sqlite.rows()
    sqlite.undo()
    assert "run `migrate`" in sqlite.command("apply", status=2).err
    sqlite.migrate()
    sqlite.apply()
    assert sqlite.rows() == done


def test_files_cannot_overwrite_the_backup(sqlite, tmp_path):
    sqlite.create(ASSISTANT_UI)
    sqlite.insert([message_row("m1")])
    sqlite.migrate()
    sqlite.apply()
    other = write_jsonl(tmp_path / "other.jsonl", [message_row("m2")])
    assert "only backup" in run("migrate", other, "--output", sqlite.folder, "--overwrite").err
    assert sqlite.undo() == {"restored": 1}


def test_postgres_reads_back_only_the_rows_that_others_wrote_since(postgres, monkeypatch):
    postgres.create(ASSISTANT_UI)
    postgres.insert([message_row(name) for name in ("left", "noted", "edited")])
    before = postgres.rows()
    postgres.migrate()
    assert postgres.apply() == {"applied": 3}
    postgres.set("noted", note="Kept")
    postgres.edit("edited", "Newer")
    edited, wanted, read = postgres.rows()["edited"], [], Postgres.read
    monkeypatch.setattr(Postgres, "read", lambda *given: wanted.extend(given[4]) or read(*given))
    assert postgres.undo() == {"restored": 2, "changed": 1}
    assert sorted(wanted) == [("edited",), ("noted",)]
    assert postgres.rows() == before | {"noted": before["noted"] | {"note": "Kept"}, "edited": edited}


def test_a_row_that_only_got_a_new_parent_is_not_taken_for_applied(postgres):
    postgres.create(ASSISTANT_UI.replace("parent_id ID", "parent_id ID REFERENCES messages"))
    postgres.insert(tool_thread())
    postgres.migrate()
    postgres.edit("t1-3-thanks", "Newer")
    assert postgres.apply() == {"applied": 3, "changed": 1}
    assert postgres.rows()["t1-3-thanks"]["parent_id"] == "t1-1-call"
    assert "Exported 1 new or changed" in postgres.migrate().err
    postgres.apply()
    assert postgres.parsed()["t1-3-thanks"]["content"]["parts"] == [{"type": "text", "text": "Newer"}]

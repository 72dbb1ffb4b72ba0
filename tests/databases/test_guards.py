"""What a real server's rules, and a wrong command, must not spoil."""

import json
import secrets
import subprocess
import sys

import pytest

from tests.databases import servers
from tests.databases.app import ASSISTANT_UI, App, tool_thread
from tests.support import Result, message_row, run


def filled(app, *names, schema=ASSISTANT_UI):
    app.create(schema)
    app.insert([message_row(name) for name in names or ("m1",)])
    return app


def test_row_level_security_is_an_error(postgres):
    role, password = f"app_{secrets.token_hex(4)}", secrets.token_hex()
    filled(postgres, "seen", "hidden").create(f"""
        CREATE ROLE {role} LOGIN PASSWORD '{password}'; GRANT ALL ON messages TO {role};
        GRANT USAGE ON SCHEMA public TO {role};
        ALTER TABLE messages ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON messages USING (id = 'seen')""")
    limited = App(postgres.url.set(username=role, password=password), postgres.folder)
    assert "row-level security" in limited.migrate(status=1).err
    assert not (postgres.folder / "manifest.json").exists()
    postgres.migrate()
    assert "row-level security" in limited.command("apply", status=1).err
    assert {row["format"] for row in postgres.rows().values()} == {"aui/v0"}


def test_a_pooler_keeps_nothing_of_ours(postgres, monkeypatch):
    monkeypatch.setattr("threadshift.databases.postgres._STRETCH_BYTES", 1)
    filled(postgres, *(f"m{number}" for number in range(300))).insert(tool_thread("tools"))
    before = postgres.rows()
    with servers.pgbouncer(postgres.url) as url:
        pooled = App(url, postgres.folder)
        left = """SELECT (SELECT count(*) FROM pg_class WHERE relpersistence = 't'),
            (SELECT count(*) FROM pg_cursors WHERE name <> '') AS cursors, pg_backend_pid(),
            (SELECT count(*) FROM pg_prepared_statements) AS prepared,
            ARRAY(SELECT (name, setting)::text FROM pg_settings) AS settings"""
        clean = pooled.sql(left)
        pooled.migrate()
        assert pooled.apply() == {"applied": 304}
        assert pooled.undo() == {"restored": 304}
        assert pooled.sql(left) == clean
        pooled.engine.dispose()
    assert postgres.rows() == before


@pytest.mark.parametrize("compares", [False, True])
def test_an_insert_that_refers_to_a_row_does_not_stand_in_the_way(postgres, compares):
    filled(postgres).create("CREATE TABLE votes (id text REFERENCES messages)")
    postgres.migrate()
    if compares:
        postgres.sql("UPDATE messages SET note = note")
    with postgres.engine.connect() as voter:
        voter.exec_driver_sql("BEGIN; INSERT INTO votes VALUES ('m1')")
        assert postgres.apply() == {"applied": 1}
        assert postgres.undo() == {"restored": 1}
        voter.exec_driver_sql("COMMIT")


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_locked_row_holds_back_no_other(kind, request, monkeypatch):
    monkeypatch.setattr("threadshift.databases.writer._RETRY_SECONDS", (0,))
    app = filled(request.getfixturevalue(kind), "m1", "m2", "m3")
    app.migrate()
    with app.engine.connect() as editor:
        editor.exec_driver_sql("BEGIN")
        editor.exec_driver_sql("UPDATE messages SET note = 'Meanwhile' WHERE id = 'm2'")
        assert app.apply(status=3) == {"applied": 2, "busy": 1}
        editor.exec_driver_sql("COMMIT")
    assert app.apply() == {"already_applied": 2, "changed": 1}


def test_marks_count_for_nothing_in_another_table(postgres):
    """Two tables that one transaction filled have rows with the same key, place and `xmin`."""
    postgres.create(f"{ASSISTANT_UI}; {ASSISTANT_UI.replace('messages', 'other')}")
    postgres.sql(
        """WITH first AS (INSERT INTO messages VALUES ('m1', 't', NULL, 'aui/v0', ?))
        INSERT INTO other VALUES ('m1', 't', NULL, 'aui/v0', ?)""",
        tuple(json.dumps(message_row("m1", text)["content"]) for text in ("One", "Another")),
    )
    postgres.migrate("--table=messages")
    postgres.create("DROP TABLE messages; ALTER TABLE other RENAME TO messages")
    assert postgres.apply() == {"changed": 1}


def test_a_trigger_is_announced_with_what_it_changed(app):
    filled(app, "m1", "mangled")
    body = "NEW.note = 'touched'; IF NEW.id = 'mangled' THEN {}NEW.format = 'other'; END IF;"
    if app.kind == "postgresql":
        body = f"BEGIN {body.format('')} RETURN NEW; END"
        app.sql(f"CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        app.sql("CREATE TRIGGER touch BEFORE UPDATE ON messages FOR EACH ROW EXECUTE FUNCTION touch()")
    elif app.kind == "mysql":
        app.sql(
            f"CREATE TRIGGER touch BEFORE UPDATE ON messages FOR EACH ROW BEGIN SET {body.format('SET ')} END"
        )
    else:
        app.sql("""CREATE TRIGGER touch AFTER UPDATE OF content ON messages BEGIN
            UPDATE messages SET note = 'touched', format = iif(id = 'mangled', 'other', format)
            WHERE id = NEW.id; END""")
    before = app.rows()
    app.migrate()
    assert "The trigger touch on messages" in app.command("apply", "--dry-run").err
    result = app.command("apply", status=3)
    assert "The trigger touch on messages" in result.err
    assert "Triggers also changed note." in result.out
    assert app.rows()["mangled"] == before["mangled"]
    assert "Nothing new" in app.migrate().out
    assert app.undo() == {"restored": 1, "not_applied": 1}
    assert app.rows()["m1"] == before["m1"] | {"note": "touched"}


def test_mysql_keeps_an_automatic_updated_at(mysql):
    stamp = "updated_at timestamp DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP"
    filled(mysql, schema=ASSISTANT_UI.replace("note text", stamp)).migrate()
    assert mysql.apply() == {"applied": 1}
    assert mysql.rows()["m1"]["updated_at"].year == 2020


def test_mysql_without_transactions_is_refused(mysql):
    filled(mysql, schema=f"{ASSISTANT_UI} ENGINE = MyISAM").migrate()
    assert "InnoDB" in mysql.command("apply", status=2).err


def test_a_value_that_jsonb_refuses_holds_back_only_its_row(postgres):
    filled(postgres, *(f"m{number}" for number in range(9)))
    text = json.dumps(message_row("", "Secret\0")["content"])
    call = {
        "type": "tool-call",
        "toolCallId": "c",
        "toolName": "t",
        "argsText": '{"a": 1e999999}',
        "result": 1,
    }
    postgres.insert([message_row("vast", content={"role": "assistant", "content": [call]})])
    postgres.create(ASSISTANT_UI.replace("messages", "texts").replace("JSONB", "text"))
    postgres.insert([message_row("nul", content=text), message_row("fine")], "texts")
    postgres.migrate("--table=messages")
    assert postgres.apply(status=3) == {"applied": 9, "refused": 1}

    postgres.folder = postgres.folder.with_name("texts")
    postgres.migrate("--table=texts")
    result = postgres.command("apply", "--into=messages", status=3)
    assert "UntranslatableCharacter" in result.out and "Secret" not in result.out + result.err
    assert postgres.rows().keys() & {"nul", "fine"} == {"fine"}


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_no_value_is_cut_short(kind, request):
    app = filled(
        request.getfixturevalue(kind), schema=ASSISTANT_UI.replace("format text", "format varchar(6)")
    )
    before = app.rows()
    app.migrate()
    assert app.apply(status=3) == {"refused": 1}
    assert app.rows() == before


def test_a_check_holds_back_only_its_row(app):
    filled(
        app, "m1", "m2", "m3", schema=ASSISTANT_UI[:-1] + ", CHECK (id <> 'm2' OR format = 'aui/v0'))"
    ).migrate()
    summary = json.loads(app.command("apply", "--json", status=3).out)
    assert (summary["counts"], summary["examples"]) == ({"applied": 2, "refused": 1}, {"refused": ["m2"]})


@pytest.mark.parametrize(("kind", "variable"), [("postgres", "PGPASSWORD"), ("mysql", "MYSQL_PWD")])
def test_the_password_stays_out_of_sight(kind, variable, request, monkeypatch):
    app = filled(request.getfixturevalue(kind))
    password, address = app.url.password, app.address
    results = [
        app.migrate(),
        app.command("apply"),
        app.migrate("--table=absent", status=2),
        run("inspect", address),
        run("verify", address),
        run("apply", address, app.folder),
        run("undo", app.folder, address, address),
        run("inspect", address.replace(password, f"{password}0")),
        run("inspect", address.replace(password, f"x@{password}")),
        run("inspect", address.replace("://", "x://", 1)),
    ]
    assert [result.status for result in results] == [0, 0, 2, 0, 2, 2, 2, 1, 2, 2]
    assert [result for result in results if password in result.out + result.err] == []
    assert app.files_holding(password) == []
    monkeypatch.setenv(variable, password)
    assert run("undo", app.folder, address.replace(f":{password}", "")).status == 0


def test_wrong_commands_say_what_to_do(sqlite, tmp_path):
    filled(sqlite).create(
        "CREATE TABLE keyless (content text); CREATE TABLE users (id text PRIMARY KEY);"
        "CREATE TABLE empty (id text PRIMARY KEY, content text)"
    )
    for flags, advice in {
        (): "could be one of: empty, keyless, messages",
        ("--table=absent",): "the tables are empty, keyless, messages, users",
        ("--table=keyless",): "no primary key",
        ("--table=users",): "--column content=NAME",
        ("--table=empty",): "has no rows",
        ("--table=messages", "--column=content=body"): "has no column body",
        ("--table=messages", "--output-format=parquet"): "JSONL",
        ("--table=messages", "--watch=1"): "schedule",
    }.items():
        assert advice in sqlite.migrate(*flags, status=2).err
    sqlite.migrate("--table=messages")
    assert "another folder" in sqlite.migrate("--table=empty", status=2).err
    (damaged := tmp_path / "damaged").write_bytes(b"SQLite format 3\0")
    assert run("inspect", damaged) == Result(2, "", f"threadshift: {damaged}: file is not a database\n")
    assert "no such file" in run("apply", sqlite.folder, f"sqlite:///{tmp_path}/absent.db").err
    assert "no manifest.json" in run("apply", tmp_path / "absent", sqlite.address).err
    assert not list(tmp_path.glob("absent*"))


def test_a_missing_driver_names_its_extra(tmp_path, monkeypatch):
    for module, driver, extra in (("postgres", "psycopg", "postgres"), ("mysql", "pymysql", "mysql")):
        monkeypatch.delitem(sys.modules, f"threadshift.databases.{module}", raising=False)
        monkeypatch.setitem(sys.modules, driver, None)
        result = run(
            "migrate", f"{module}:///app?host={tmp_path}&unix_socket={tmp_path}/absent", "--output", tmp_path
        )
        assert (result.status, f"'threadshift[{extra}]'" in result.err) == (2, True)


def test_commands_on_files_do_not_import_sqlalchemy():
    code = "import sys, pipelines.cli.migrate, pipelines.cli.inspect; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_marks_count_for_nothing_once_columns_have_swapped_names(postgres):
    postgres.create(ASSISTANT_UI.replace("note text", "other JSONB"))
    postgres.insert([message_row("m1", other=message_row("m1", "Other")["content"])])
    postgres.migrate()
    assert postgres.apply() == {"applied": 1}
    for old, new in (("content", "spare"), ("other", "content"), ("spare", "other")):
        postgres.sql(f"ALTER TABLE messages RENAME {old} TO {new}")
    swapped = postgres.rows()
    assert postgres.undo() == {"changed": 1}
    assert postgres.rows() == swapped
    assert "Exported 1 new or changed" in postgres.migrate().err


def test_messages_in_bytea_are_refused(postgres):
    postgres.create("CREATE TABLE messages (id ID PRIMARY KEY, thread_id ID, content BYTES)")
    assert "as bytea; change its type" in postgres.migrate(status=2).err

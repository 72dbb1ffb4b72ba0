"""Opens a database, and turns its driver's errors into one line without the password."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import sqlalchemy as sa

from threadshift.databases.address import is_url, kind_of
from threadshift.databases.database import Database
from threadshift.model.errors import JobError, UsageError

_EXTRAS = {"postgresql": "postgres", "mysql": "mysql"}
_EXPECTED = "a postgresql:// or mysql:// URL, or the path of a SQLite file"


def _parse(name: str) -> sa.URL:
    """Never quotes the URL, since in a wrong one the password could be anywhere."""
    try:
        url = sa.make_url(name)
    except sa.exc.ArgumentError, ValueError:
        url = None
    if url is None or (url.password and re.search("@", f"{url.host}{url.database}")):
        raise UsageError("the database's URL cannot be read; in a password, write @ as %40 and % as %25")
    return url


def _open(name: str, writes: bool) -> Database:
    kind = kind_of(name)
    if kind is None:
        raise UsageError(f"the database must be {_EXPECTED}")
    if kind == "sqlite":
        from threadshift.databases.sqlite import Sqlite

        return Sqlite((_parse(name).database or "") if is_url(name) else name, writes)
    try:
        if kind == "postgresql":
            from threadshift.databases.postgres import Postgres

            return Postgres(_parse(name))
        from threadshift.databases.mysql import MySql

        return MySql(_parse(name))
    except ImportError:
        raise UsageError(f"{kind} needs its driver: pip install 'threadshift[{_EXTRAS[kind]}]'") from None


@contextmanager
def connect(name: str, writes: bool = False) -> Iterator[Database]:
    database = _open(name, writes)
    url, driver = database.engine.url, database.engine.dialect.loaded_dbapi
    try:
        yield database
    except (sa.exc.DBAPIError, driver.Error, sqlite3.Error) as error:
        # Later lines, and SQLAlchemy's own text, quote rows.
        message = str(getattr(error, "orig", error)).partition("\n")[0]
        if url.password:
            spellings = "|".join(map(re.escape, {url.password, quote(url.password, safe="")}))
            message = re.sub(rf"(?<!\w)(?:{spellings})(?!\w)", "***", message)
        if "row-level security" in message:
            message += "; connect as a role that sees every row"
        is_damaged = type(getattr(error, "orig", error)) is sqlite3.DatabaseError
        source = name if database.kind == "sqlite" else database.kind
        raise (UsageError if is_damaged else JobError)(message, source) from None
    finally:
        database.engine.dispose()

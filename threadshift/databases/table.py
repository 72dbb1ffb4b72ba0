"""What is known of a table's columns."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from threadshift.model.errors import UsageError
from threadshift.tables.columns import Names, Overrides, plain_name, resolve

# `json` keeps the text that it is given. `jsonb` keeps only its meaning, as MySQL's JSON does.
Kind = Literal["json", "jsonb", "jsonb[]", "integer", "other"]

_HOLDER_ROLES = ("parts", "content", "messages")
_MESSAGE_ROLES = (*_HOLDER_ROLES, "format", "role", "metadata", "attachments")


class Column(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    type: str
    kind: Kind = "other"
    nullable: bool = True
    has_default: bool = False
    generated: bool = False
    stamped: bool = False  # MySQL's ON UPDATE CURRENT_TIMESTAMP.


class Table(Struct, frozen=True, kw_only=True):
    schema: str | None
    name: str
    columns: dict[str, Column]
    key: tuple[str, ...]  # Empty if the table has none.
    roles: Names = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @property
    def holder(self) -> str | None:
        """The column that holds the message, its parts, or the thread's array."""
        return next((self.roles[role] for role in _HOLDER_ROLES if role in self.roles), None)

    @property
    def message_columns(self) -> list[str]:
        """Those that a conversion may change."""
        return [self.roles[role] for role in _MESSAGE_ROLES if role in self.roles]

    def only(self, names: Iterable[str]) -> dict[str, Column]:
        return {name: self.columns[name] for name in names}

    def column_like(self, name: str) -> str | None:
        alike = (other for other in self.columns if plain_name(other) == plain_name(name))
        return name if name in self.columns else next(alike, None)


class Reference(Struct, frozen=True, kw_only=True):
    """A foreign key of `table`."""

    table: Table
    columns: tuple[str, ...]
    referred: tuple[str, ...]


def roles_of(names: Iterable[str], overrides: Overrides) -> Names:
    return dict(resolve(tuple(names), overrides))


def check_usable(table: Table) -> None:
    if table.holder is None:
        listed = ", ".join(table.columns)
        advice = f"name it with --column content=NAME (columns: {listed})"
        raise UsageError(f"has no content column; {advice}", table.label)
    if table.columns[table.holder].type == "bytea":
        advice = "change its type to text, json or jsonb first"
        raise UsageError(f"holds its messages in {table.holder} as bytea; {advice}", table.label)
    if not table.key:
        raise UsageError("has no primary key, so its rows could not be found again; add one", table.label)

"""What became of each message of a block, as columns."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from threadshift.model.conversion import Conversion
from threadshift.model.errors import ConversionError
from threadshift.model.findings import Finding
from threadshift.model.rawjson import encode
from threadshift.steps.options import OutputOptions
from threadshift.telemetry.runs import run_report
from threadshift.telemetry.titles import title_candidate
from threadshift.telemetry.usage import assistant_usage


class Results(Struct):
    """A list has a value or None for each message, and a dict holds the few that have one."""

    contents: list[Any]  # To store.
    roles: list[str | None]
    usages: list[Any]
    traces: list[str | None]
    findings: dict[int, tuple[Finding, ...]] = field(default_factory=dict)
    errors: dict[int, ConversionError] = field(default_factory=dict)
    detected: dict[int, str] = field(default_factory=dict)  # The formats of messages without a tag.
    folded: dict[int, Any] = field(default_factory=dict)  # The id of the message that absorbed each.
    parents: dict[int, Any] = field(default_factory=dict)  # New parent ids.
    titles: dict[int, str | None] = field(default_factory=dict)
    runs: dict[int, bytes] = field(default_factory=dict)

    @classmethod
    def blank(cls, count: int) -> Results:
        return cls([None] * count, [None] * count, [None] * count, [None] * count)

    def copy(self) -> Results:
        return Results(*[column.copy() for column in astuple(self)])

    def record(self, indexes: Iterable[int], conversions: list[Conversion], options: OutputOptions) -> None:
        contents, roles, usages, traces = self.contents, self.roles, self.usages, self.traces
        makes_text = options.titles or options.runs
        for index, conversion in zip(indexes, conversions, strict=True):
            if not conversion.is_tagged:
                self.detected[index] = conversion.tag
            if conversion.folded_into:
                self.folded[index] = conversion.folded_into.row_id
            elif message := conversion.message:
                contents[index] = conversion.content
                traces[index] = conversion.trace
                roles[index] = role = message.role
                if role == "assistant":
                    usages[index] = assistant_usage(message, conversion)
                if conversion.findings:
                    self.findings[index] = conversion.findings
                if conversion.is_adopted:
                    self.parents[index] = conversion.adopter_id
                if makes_text:
                    self._record_text(index, conversion, options)
            elif conversion.error:
                self.errors[index] = conversion.error

    def _record_text(self, index: int, conversion: Conversion, options: OutputOptions) -> None:
        if conversion.message and options.titles:
            self.titles[index] = title_candidate(conversion.message)
        if (
            conversion.message
            and options.runs
            and (run := run_report([(conversion.row_id, conversion.message)]))
        ):
            self.runs[index] = encode(run)

    def cut(self, start: int, stop: int) -> Results:
        """The results of a range of messages, counted from its start."""

        def part(column: Any) -> Any:
            if isinstance(column, list):
                return column[start:stop]
            if len(column) < stop - start:
                return {index - start: value for index, value in column.items() if start <= index < stop}
            return {index - start: column[index] for index in range(start, stop) if index in column}

        return Results(*map(part, astuple(self)))

    def put(self, indexes: Sequence[int], others: Results) -> None:
        """Takes each of `others` as the result of the message at its place in `indexes`."""
        for own, column in zip(astuple(self), astuple(others), strict=True):
            if isinstance(column, list):
                for index, value in zip(indexes, column, strict=True):
                    own[index] = value
            else:
                own.update(zip(map(indexes.__getitem__, column), column.values(), strict=True))

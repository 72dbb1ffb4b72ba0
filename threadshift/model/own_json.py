"""JSON that we make ourselves: manifests, ledgers and summaries. Users' values go through `rawjson`."""

from msgspec import json


def dumps(value: object, *, indent: bool = False) -> bytes:
    """An indented document is for people, so its keys are sorted and it ends in a line feed."""
    return json.format(json.encode(value, order="sorted"), indent=2) + b"\n" if indent else json.encode(value)

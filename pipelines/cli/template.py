"""The Flex Template's entry point. Its launcher passes every parameter as `--name=value`."""

import sys

from pipelines.cli.main import main as command

SWITCHES = ("titles", "runs", "close_open_calls", "placeholders", "repair", "usage", "overwrite")
VALUES = ("output", "to", "from", "shape", "output_format", "backslashes", "prices", "max_dead_letter_rate")
LISTS = ("inputs", "columns", "group_by")


def command_line(launcher_flags: list[str]) -> list[str]:
    """The template's parameters become flags of `migrate`. Beam's flags stay as they are."""
    inputs, flags = [], []
    for flag in launcher_flags:
        name, _, value = flag.removeprefix("--").partition("=")
        ours = f"--{name.replace('_', '-')}"
        items = [item.strip() for item in value.split(",") if item.strip()]
        if name == "inputs":
            inputs += items
        elif name in LISTS:
            flags += [f"{ours.removesuffix('s')}={item}" for item in items]
        elif name in SWITCHES and value.lower() in ("true", "false", ""):
            flags += [ours] if value.lower() == "true" else []
        elif name in (*VALUES, *SWITCHES):
            flags += [f"{ours}={value}"] if value else []  # The console sends a blank field too.
        else:
            flags.append(flag)
    return ["migrate", *inputs, *flags]


def main() -> int:
    return command(command_line(sys.argv[1:]))

"""The canonical JSON of spec/vectors/README.md."""

import json
from collections.abc import Iterable

from .schema import Line

COMPACT = (",", ":")


def json_value(line: Line) -> tuple[str, dict[str, int | str]]:
    name, row = line
    return name, {column: value.decode("latin-1") if isinstance(value, bytes) else value
                  for column, value in row.items() if value}


def json_text(lines: Iterable[Line]) -> str:
    return "".join(json.dumps(json_value(line), separators=COMPACT) + "\n" for line in lines)

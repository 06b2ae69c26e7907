"""The canonical JSON of spec/vectors/README.md."""

import json

from .schema import Row


def json_line(name: str, row: Row) -> str:
    fields = {column: value.decode("latin-1") if isinstance(value, bytes) else value
              for column, value in row.items() if value}
    return json.dumps([name, fields], separators=(",", ":")) + "\n"

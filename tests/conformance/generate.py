"""Writes the vectors. In tests/: python3 -m conformance.generate ../spec/vectors"""

import base64
import json
import sys
from pathlib import Path

from .build import Vector
from .canonical import COMPACT, json_value
from .cases import codings, damage, limits, tables, versions

TOPICS = {"tables": tables.vectors, "codings": codings.vectors, "damage": damage.vectors,
          "versions": versions.vectors, "limits": limits.vectors}


def entry(vector: Vector) -> str:
    cause = {"cause": vector.cause} if vector.cause else {}
    return json.dumps({"name": vector.name, **cause,
                       "expected": [json_value(line) for line in vector.lines],
                       "stream": base64.b64encode(vector.stream).decode()},
                      separators=COMPACT) + "\n"


def write(folder: Path) -> None:
    for topic, vectors in TOPICS.items():
        (folder / f"{topic}.jsonl").write_text("".join(map(entry, vectors())))


if __name__ == "__main__":
    write(Path(sys.argv[1]))

"""Something for Python to spend a few seconds on: dictionaries, text, JSON and sorting."""

import collections
import json
import random
import re

random.seed(1)
for _ in range(12):
    rows = [{"id": index, "name": f"user{random.randrange(5000)}",
             "scores": [random.random() for _ in range(5)]} for index in range(30000)]
    text = json.dumps(rows)
    names = collections.Counter(re.findall(r"user\d+", text))
    ranked = sorted(json.loads(text), key=lambda row: (names[row["name"]], sum(row["scores"])))

"""Fixed work under as many distinct callers as the argument says. Prints its own wall time."""
import difflib
import json
import sys
import time


def work():
    for number in range(1000, 1200):
        json.loads(json.dumps({"numbers": list(range(50))}, indent=1))
        difflib.SequenceMatcher(None, str(number) * 20, str(number + 1) * 20).ratio()


outermost = work
for depth in range(int(sys.argv[1])):
    exec(f"def caller{depth}(): callee()", scope := {"callee": outermost})
    outermost = scope[f"caller{depth}"]
start = time.perf_counter()
outermost()
print("elapsed", time.perf_counter() - start, file=sys.stderr)

"""`changed` takes as many CPU seconds as the argument says, and `unchanged` always the same."""
import sys
import time


def changed(end):
    while time.process_time() < end:
        sum(range(5000))


def unchanged(end):
    while time.process_time() < end:
        sum(range(5000))


changed(time.process_time() + float(sys.argv[1]))
unchanged(time.process_time() + 0.1)

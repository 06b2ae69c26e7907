"""Two callers of one function cost 3 to 1. Arguments: CPU seconds, and how much `light` does."""
import sys
import time


def work(count):
    total = 0
    for number in range(count):  # loop
        total += number * number  # sum
    return total


class Job:
    def heavy(self):
        work(60000)  # heavy

    def light(self, count):
        work(count)  # light


def main(seconds, count=20000):
    job, end = Job(), time.process_time() + float(seconds)
    while time.process_time() < end:
        job.heavy()  # calls heavy
        job.light(int(count))  # calls light


if __name__ == "__main__":
    main(*sys.argv[1:])  # start

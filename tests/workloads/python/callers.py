"""Two callers of one function cost 3 to 1. Arguments: CPU seconds, and how much `light` does."""
import sys
import time


def work(count):
    total = 0
    for number in range(count):  # loop
        total += number * number  # sum
    return total


class Job:
    def heavy(self, count):
        work(count)  # heavy

    def light(self, count):
        work(count)  # light


def main(seconds, count=20000):
    job, scale, end = Job(), 1, time.process_time() + float(seconds)
    while time.process_time() < end:
        # Rounds of one length can fall in step with the samples.
        scale = 0.5 + (scale + 0.118) % 1
        job.heavy(int(scale * 60000))  # calls heavy
        job.light(int(scale * int(count)))  # calls light


if __name__ == "__main__":
    main(*sys.argv[1:])  # start

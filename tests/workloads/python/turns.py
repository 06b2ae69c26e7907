"""Two functions take turns every 20 µs, each in a native function of its own."""
import ctypes
import sys
import time

native = ctypes.CDLL(sys.argv[1])


def left():
    native.native_left()


def right():
    native.native_right()


while time.process_time() < float(sys.argv[2]):
    for _ in range(100):
        left()
        right()

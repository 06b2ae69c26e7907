"""Reaches `spin` in many ways. Arguments: the native library, and the functions to run."""
import asyncio
import ctypes
import os
import sys
import threading
import time


def spin(seconds=0.06):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass
    return 0


def called_back():
    return spin()


def through_native():
    ctypes.CDLL(sys.argv[1]).native_bridge(ctypes.CFUNCTYPE(ctypes.c_int)(called_back))


def inner_generator():
    yield spin()


def outer_generator():
    yield from inner_generator()


def generators():
    list(outer_generator())


async def awaited():
    await asyncio.sleep(0)
    spin()


async def task():
    await awaited()


def coroutines():
    asyncio.run(task())


class Made:
    def __init__(self):
        spin(0.002)


def constructor():
    for _ in range(30):
        Made()


def größe_測():
    spin()


def recurse(depth):
    return recurse(depth - 1) if depth else spin()


def recursion():
    recurse(40)


def beyond_limits():
    sys.setrecursionlimit(5000)
    recurse(2500)


def red():
    spin()


def blue():
    spin()


def threads():
    """Each prints its function and its id."""
    started = [threading.Thread(target=target) for target in (red, blue, red, blue)]
    for thread, name in zip(started, ["red", "blue"] * 2):
        thread.start()
        print(name, thread.native_id)
    for thread in started:
        thread.join()


def worker():
    spin()
    os._exit(0)


def forked():
    if not os.fork():
        worker()
    os.wait()


def generated():
    """Code is made and freed in turn, at the same few addresses. Only `even` calls native_left."""
    library, end = ctypes.CDLL(sys.argv[1]), time.process_time() + 0.4
    for number in range(10**6):
        name, call = [("even", library.native_left), ("odd_", library.native_right)][number % 2]
        scope = {}
        source = f"def {name}{number:06}(call):\n for _ in range(20): call()"
        exec(compile(source, f"{name}{number:06}.py", "exec"), scope)
        scope.popitem()[1](call)
        if time.process_time() > end:
            break


def far_lines():
    """Calls on lines 3, 400 and 5000, with a step back and much code between them."""
    lines = {1: "def far():", 2: " while (", 3: "  not spin()):", 4: "  x = 0;" * 300, 5: "  max(",
             400: "spin(), 0)", 5000: "  return spin()"}
    exec("\n".join(lines.get(number, "") for number in range(1, 5001)), scope := {"spin": spin})
    scope["far"]()


def sleeper():
    time.sleep(0.9)  # sleep


def naps():
    print(os.getpid(), flush=True)
    while True:
        time.sleep(0.00001)


def read():
    threading.Event().wait(0.3)


def secret():
    password = "correct-horse-" + str(2**40)
    spin()
    return password


def undumpable():
    ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE


def becomes_shell():
    spin()
    os.execv("/bin/sh", ["sh", "-c", "grep TracerPid /proc/$$/status"])


def when_told():
    print(os.getpid(), flush=True)
    sys.stdin.readline()
    spin(0.2)


for function in sys.argv[2:]:
    globals()[function]()

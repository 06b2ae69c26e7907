"""With --strict-skips, a skip fails unless it is listed here and this machine bears its reason out.

A missing program that .packaging/packages lists is no excuse, nor is anything that pk did.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import CORPUS, is_sanitized, kernel_address, paranoid_level, run, text

DEVICES = Path("/sys/bus/event_source/devices")
CAP_SYS_ADMIN = 1 << 21
FIRST_PID_NAMESPACE = 0xeffffffc


def read(path):
    return Path(path).read_text()


def is_confined():
    """An ordinary user, or root in a container."""
    capabilities = int(re.search(r"CapEff:\s*(\w+)", read("/proc/self/status"))[1], 16)
    return (not capabilities & CAP_SYS_ADMIN
            or os.stat("/proc/self/ns/pid").st_ino != FIRST_PID_NAMESPACE)


def has_pmu():
    return any(DEVICES.glob("cpu*")) or any(DEVICES.glob("armv*"))


def is_not_x86():
    return os.uname().machine != "x86_64"


def is_not_debian_12():
    return not read("/etc/debian_version").startswith("12.")


def lacks_node_20():
    return not shutil.which("node") or int(text("node", "--version")[1:].split(".")[0]) < 20


# A pattern for the reason, and when it is true.
EXPECTED = {
    "runs on a build without sanitizers": is_sanitized,
    "PK_CORPUS": lambda: CORPUS is None,
    "needs root": lambda: os.geteuid() != 0,
    "perf_event_open is not allowed": lambda: os.geteuid() != 0 and paranoid_level() > 2,
    "perf_event_paranoid is not 2": lambda: paranoid_level() != 2,
    "mount namespace|PID namespace|cannot make a cgroup|ptrace is not allowed": is_confined,
    "needs tracefs": lambda: is_confined() or not kernel_address("ftrace_syscall_enter"),
    "the kernel hides its addresses": lambda: not kernel_address("kernel_clone"),
    "not on a unified hierarchy":
        lambda: "perf_event" in read("/proc/self/cgroup") or "cgroup2" not in read("/proc/mounts"),
    "mounted nosuid": lambda: os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOSUID,
    "on no block device": lambda: not os.major(os.stat(tempfile.gettempdir()).st_dev),
    "before Linux 6.0": lambda: int(os.uname().release.split(".")[0]) < 6,
    "real-time priority is refused": lambda: run("chrt", "-f", 90, "true", status=None).returncode,
    "needs two CPUs": lambda: len(os.sched_getaffinity(0)) < 2,
    "x86-64": is_not_x86,
    "this machine has branch records|on a hybrid CPU": has_pmu,
    "no hardware breakpoints": lambda: not (DEVICES / "breakpoint").exists(),
    "Debian 12 does": is_not_debian_12,
    "Node.js before 20": lacks_node_20,
    "Java before 21": lambda: True,  # the test has asked the JVM
    # No list installs Rust, and the corpus has files that are newer than any one perf.
    "rustc is not installed": lambda: True,
    "this perf cannot read the file": lambda: CORPUS is not None,
}


def is_expected(reason):
    return any(re.search(pattern, reason) and holds() for pattern, holds in EXPECTED.items())


def judge(report, config):
    if report.skipped and config.getoption("--strict-skips"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
        if not is_expected(reason):
            report.outcome = "failed"
            report.longrepr = f"tests/skips.py does not expect this on this machine: {reason}"


def pytest_addoption(parser):
    parser.addoption("--strict-skips", action="store_true", help=__doc__.splitlines()[0])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    judge((yield).get_result(), item.config)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    judge((yield).get_result(), collector.config)

"""Boots a Debian kernel under QEMU's emulator, with no network, to run tracing scenarios."""

import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, compile_workload, run, shell, text
from tracing.outcomes import SCENARIOS

PACKAGES = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
KERNELS = ROOT / "build" / "guest-kernels"


def module_of(kernel):
    """The module of RAM disks, which needs no other."""
    return kernel.with_name(f"{kernel.name}.ko")


def fetch_kernel(version):
    """Downloads the kernel's package, without installing it, unless an earlier run has."""
    kernel = KERNELS / f"vmlinuz-{version}"
    if kernel.exists() and module_of(kernel).exists():
        return kernel
    depends = text("apt-cache", "depends", PACKAGES[version], status=None)
    package = re.search(rf"linux-image-{re.escape(version)}\.\S+", depends)
    if not package:
        pytest.skip(f"apt offers no Linux {version} as {PACKAGES[version]}; Debian 12 does")
    KERNELS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=KERNELS) as folder:
        run("apt-get", "download", package.group(), cwd=folder, timeout=900)
        shell("dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards ./boot '*/brd.ko*'",
              cwd=folder, timeout=900)
        module = next(Path(folder).rglob("brd.ko*"))
        module_of(kernel).write_bytes(run("xz", "-dcf", module).stdout)
        next(Path(folder).glob("boot/vmlinuz-*")).rename(kernel)
    return kernel


def install(program, root):
    """Copies a program into the guest's /bin, with the libraries that it needs."""
    shutil.copy(program, root / "bin")
    for library in re.findall(r"(/\S+) \(0x", text("ldd", program, status=None)):
        target = root / library.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, target)


def make_initramfs(folder, plan, kernel):
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    workloads = [compile_workload(f"{name}.c", folder / name)
                 for name in ("traced_calls", "handoff", "three_parts", "bpf_loop")]
    workloads.append(compile_workload("probes/calls.c", folder / "calls", "-Wl,--no-as-needed",
                                      "-lZydis"))  # which pkrec loads to read the code
    for program in (shutil.which("busybox"), BUILD / "bin" / "pkrec", *workloads, SCENARIOS):
        install(program, root)
    (root / "bin" / "sh").symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("init"), root)
    shutil.copy(module_of(kernel), root / "brd.ko")
    (root / "plan").write_text("".join(f"{scenario} {method}\n" for scenario, method in plan))
    shell("find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs", cwd=root)
    return folder / "initramfs"


def run_scenarios(kernel, plan, folder, cpus=1, spare_cpu=False):
    """Returns the folder that has a SCENARIO-METHOD folder for each pair in `plan`.

    A spare CPU is off line at first.
    """
    disk = folder / "disk"
    with disk.open("wb") as file:
        file.truncate(256 << 20)
    # The guest's clock follows its instructions. By a busy host's clock, a traced timer interrupt
    # can outlast its own period, and the guest then does nothing else. On that clock Linux 6.1
    # does not boot with a second CPU.
    run("qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=1,sleep=off", "-nic", "none",
        "-smp", cpus + spare_cpu, "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
        "-serial", f"file:{folder / 'console'}",
        "-kernel", kernel, "-initrd", make_initramfs(folder, plan, kernel),
        "-append", f"console=ttyS0 quiet panic=-1 mitigations=off maxcpus={cpus}",
        "-drive", f"file={disk},format=raw,if=none,id=results",
        "-device", "nvme,serial=results,drive=results", timeout=1800)
    with tarfile.open(disk) as archive:
        assert archive.getnames(), (folder / "console").read_text(errors="replace")
        archive.extractall(folder / "results")
    return folder / "results"

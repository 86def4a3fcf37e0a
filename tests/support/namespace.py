"""A private machine made of Linux namespaces: its own processes, network, host name, /etc, /run and cgroups.

Whatever runs inside sees nothing of other tests, and the kernel ends all of it when the namespace closes or
the test run dies. Needs root.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping, Optional, Sequence, Union

from .namespace_cgroups import PrivateCgroups

Argv = Sequence[Union[str, Path]]

JOB_USER = "jobuser"
JOB_UID = 4321
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Process 1 ignores SIGCHLD, so that orphans are reaped, and lives until its standard input closes.
BOOT = f"""
set -e
hostname "$1"
ip link set lo up
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
eval "$2"
for folder in /run /var/spool /usr/local/bin; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount -t tmpfs tmpfs /dev/shm
mkdir -m 1777 /run/tmp
mkdir -p /run/.etc/upper /run/.etc/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/.etc/upper,workdir=/run/.etc/work overlay /etc
rm -rf /etc/hpcvet /etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts
echo '{JOB_USER}:x:{JOB_UID}:{JOB_UID}::/run/tmp:/bin/sh' >>/etc/passwd
echo '{JOB_USER}:x:{JOB_UID}:' >>/etc/group
exec env --ignore-signal=CHLD sh -c 'echo ready; exec cat'
"""

libc = ctypes.CDLL(None, use_errno=True)


def unavailable() -> Optional[str]:
    """Why this machine cannot make a Namespace, or None if it can."""
    probe = subprocess.run(["unshare", "--mount", "--net", "--pid", "--fork", "true"], capture_output=True)
    return "needs root with the right to make namespaces" if probe.returncode else None


def setns(descriptor: int) -> None:
    if libc.setns(descriptor, 0) != 0:
        raise OSError(ctypes.get_errno(), "setns: " + os.strerror(ctypes.get_errno()))


class Namespace:
    """`scratch` is a folder that is the same inside and outside, and that every user may write."""

    def __init__(self, hostname: str = "n1") -> None:
        self.hostname = hostname
        self.env = {"PATH": PATH, "HOME": "/run/tmp", "TMPDIR": "/run/tmp", "LANG": "C.UTF-8"}
        self.env.update({name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")})
        self._children: list[subprocess.Popen[Any]] = []
        with contextlib.ExitStack() as stack:
            self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hpcvet-")))
            self.scratch.chmod(0o1777)
            self._cgroups = stack.enter_context(contextlib.closing(PrivateCgroups(self.scratch.name)))
            self._keeper = subprocess.Popen(
                [*self._cgroups.prefix, "unshare", "--mount", "--net", "--uts", "--ipc", "--cgroup", "--pid",
                 "--fork", "--mount-proc", "sh", "-c", BOOT, "boot", hostname, self._cgroups.mount_script],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": PATH}, start_new_session=True)
            stack.callback(self._stop)
            assert self._keeper.stdout
            if self._keeper.stdout.readline() != b"ready\n":
                raise RuntimeError("could not set up the namespaces; the cause is on standard error")
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Namespace:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def _stop(self) -> None:
        # Process 1 cannot end before every process of its namespace is reaped, and these are ours to reap.
        for child in self._children:
            child.kill()
            child.wait()
        self._keeper.communicate(timeout=120)

    def path(self, inside: Union[str, Path]) -> Path:
        """Where a path of the namespace is reached from outside."""
        return Path(f"/proc/{self._keeper.pid}/root{inside}")

    def write(self, inside: Union[str, Path], text: str, mode: int = 0o644) -> None:
        target = self.path(inside)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
        target.chmod(mode)

    def install(self, program: Union[str, Path]) -> str:
        """Copy a program onto the namespace's PATH, where any user can run it, and give its path there."""
        inside = f"/usr/local/bin/{Path(program).name}"
        shutil.copy(program, self.path(inside))
        return inside

    @contextlib.contextmanager
    def _entered(self, kind: str) -> Iterator[None]:
        with open(f"/proc/thread-self/ns/{kind}") as own, open(f"/proc/{self._keeper.pid}/ns/{kind}") as new:
            setns(new.fileno())
            try:
                yield
            finally:
                setns(own.fileno())

    def network(self) -> contextlib.AbstractContextManager[None]:
        """Sockets that this thread makes within the `with` block belong to the namespace."""
        return self._entered("net")

    def popen(self, argv: Argv, *, user: bool = False, limits: Optional[Mapping[str, object]] = None,
              env: Optional[Mapping[str, str]] = None, **options: Any) -> subprocess.Popen[Any]:
        """Start a program inside, as root or as JOB_USER; the result's `pid` is the program's, seen outside.

        `limits` are prlimit's options, such as {"memlock": "65536:65536"}. `env` adds to a minimal
        environment. Other options are subprocess.Popen's.
        """
        command = [*self._cgroups.prefix, "nsenter", f"--target={self._keeper.pid}", "--mount", "--net",
                   "--uts", "--ipc", "--cgroup", "env", f"--chdir={self.scratch}"]
        if limits:
            command += ["prlimit", *(f"--{name}={value}" for name, value in limits.items())]
        if user:
            command += ["setpriv", f"--reuid={JOB_UID}", f"--regid={JOB_UID}", "--clear-groups"]
        options.setdefault("stdin", subprocess.DEVNULL)
        with self._entered("pid_for_children"):
            child = subprocess.Popen([*command, *map(str, argv)], env={**self.env, **(env or {})}, **options)
        self._children = [other for other in self._children if other.returncode is None] + [child]
        return child

    def run(self, argv: Argv, *, check: bool = True, timeout: float = 120,
            **options: Any) -> subprocess.CompletedProcess[str]:
        """Run a program inside to its end. Takes popen's options."""
        child = self.popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        output, errors = child.communicate(timeout=timeout)
        if check and child.returncode != 0:
            raise RuntimeError(f"{argv} ended with {child.returncode}:\n{output}{errors}")
        return subprocess.CompletedProcess(argv, child.returncode, output, errors)

    def sh(self, script: str, **options: Any) -> str:
        return self.run(["sh", "-ec", script], **options).stdout

    def daemon(self, argv: Argv, log: str, **options: Any) -> subprocess.Popen[Any]:
        """Start a program inside, with its output appended to the file `log` in `scratch`."""
        with open(self.scratch / log, "a") as output:
            return self.popen(argv, stdout=output, stderr=output, **options)

    def sysctl(self, name: str, value: object) -> None:
        if not name.startswith("net."):
            raise ValueError(f"{name} is not private to a network namespace")
        with self.network():
            Path("/proc/sys", name.replace(".", "/")).write_text(f"{value}\n")

    def add_interface(self, name: str, address: str, peer: Optional[Namespace] = None,
                      peer_address: Optional[str] = None) -> None:
        """Add an interface with an address such as 10.1.0.1/24, cabled to one of the same name in `peer`."""
        far = peer or self
        far_name = name if peer else f"{name}-far"
        subprocess.run(["ip", "link", "add", name, "netns", str(self._keeper.pid), "type", "veth",
                        "peer", far_name, "netns", str(far._keeper.pid)], check=True, env={"PATH": PATH})
        self.sh(f"ip address add {address} dev {name}; ip link set {name} up")
        far.sh(f"ip link set {far_name} up")
        if peer_address:
            far.sh(f"ip address add {peer_address} dev {far_name}")

"""Replays incidents against the packaged agent in a VM. Other options go to pytest, such as: -k port"""

import argparse
import signal
import sys

import pytest

from lab.node import boot, running_node
from lab.vm import VM

EXEC_SECONDS = 3600


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lab", description=__doc__, allow_abbrev=False)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--up", action="store_true", help="boot the VM and leave it running for later runs")
    action.add_argument("--down", action="store_true", help="stop the VM that --up left running")
    action.add_argument("--exec", metavar="COMMAND",
                        help="run a shell command in the VM as root, in the checkout (/src, read-only)")
    options, pytest_arguments = parser.parse_known_args()
    # QEMU runs in the background, so a plain death would leave it behind.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)

    vm = VM()
    if options.up:
        if not vm.is_running():
            boot(vm)
    elif options.down:
        vm.stop()
    elif options.exec:
        with running_node():
            result = vm.execute(f"cd /src\n{options.exec}", EXEC_SECONDS)
        sys.stdout.write(result.stdout)
        sys.stderr.write(result.stderr)
        return result.status
    else:
        return pytest.main(["lab", "--verbose", "--tb=short", *pytest_arguments])
    return 0


sys.exit(main())

"""An MPI job in which every rank sends to rank 0. Usage: gather.py FILE

Rank 0 stays outside MPI until FILE exists, as if it were reading its input, so the others' TCP
connections wait in its listen queue.
"""

import sys
import time
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
go = Path(sys.argv[1])

sending = world.isend(world.rank, dest=0) if world.rank else None
print(f"rank {world.rank} started", flush=True)
while not go.exists():
    if sending:
        sending.Test()
    time.sleep(0.5)

if sending:
    sending.wait()
else:
    print(f"gathered {len([world.recv() for _ in range(1, world.size)])} messages", flush=True)

"""Loopback ports for servers that keep them across restarts, while other tests run in other processes."""

import contextlib
import socket

# Below the Java tests' ports, and the range from which the kernel gives ports to others.
BLOCKS = range(10000, 20000, 100)

claims = []
unused = []


def claim_a_block():
    """A port is unbound before its server starts and while that is down, so a probe cannot tell that it is taken.
    Instead each process holds a name for its block, which the kernel frees when the process ends."""
    claim = socket.socket(socket.AF_UNIX)
    for first in BLOCKS:
        with contextlib.suppress(OSError):
            claim.bind(f"\0nyala-test-ports-{first}")
            claims.append(claim)
            return range(first, first + BLOCKS.step)
    claim.close()
    raise AssertionError("all blocks of ports are taken")


def free_ports(count):
    """Consecutive, and never given out twice."""
    while True:
        if len(unused) < count:
            unused[:] = claim_a_block()
        ports = [unused.pop(0) for _ in range(count)]
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            for port in ports:
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return ports


def free_port():
    return free_ports(1)[0]

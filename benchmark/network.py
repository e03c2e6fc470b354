"""Where a generator and its server are: both on loopback, or at the two ends of a veth link."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from .processes import Unavailable, find

# packet_floor.c knows the link's name, and these addresses with their Ethernet ones.
LINK = "tactus-bench"
CLIENT_ADDRESS, SERVER_ADDRESS = "198.18.0.1", "198.18.0.2"
# 65,536 more that are routed to the server's end, where the packet floor answers for all of them.
MORE_ADDRESSES = "198.19.0.0/16"
CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"


def _libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise Unavailable(f"no network namespace: {os.strerror(ctypes.get_errno())}")


@dataclass(frozen=True)
class Host:
    address: str
    namespace: int | None = None  # a descriptor

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets and processes that this block makes are on this host, and stay there."""
        if self.namespace is None:
            yield
            return
        with open(OWN_NAMESPACE) as home:
            _libc("setns", self.namespace, CLONE_NEWNET)
            try:
                yield
            finally:
                _libc("setns", home.fileno(), CLONE_NEWNET)

    def run(self, *command: str, input: str = "") -> None:
        with self.entered():
            done = subprocess.run([find(command[0]), *command[1:]], input=input, text=True,
                                  capture_output=True)
        if done.returncode:
            raise Unavailable(f"{command[0]} failed: {' '.join(done.stderr.split())}")


@contextlib.contextmanager
def _new_host(address: str) -> Iterator[Host]:
    """Its namespace has no name, so it cannot outlive this process and its children."""
    with open(OWN_NAMESPACE) as home:
        _libc("unshare", CLONE_NEWNET)
        with open(OWN_NAMESPACE) as there:
            _libc("setns", home.fileno(), CLONE_NEWNET)
            yield Host(address, there.fileno())


def _steer(host: Host, cpu: int) -> None:
    """On a veth the sender's CPU does the receiver's kernel work, unless it is steered away."""
    mask = f"{1 << cpu % 32:x}" + ",00000000" * (cpu // 32)
    host.run("unshare", "--mount", "sh", "-ec",
             f"mount -t sysfs sysfs /sys; echo {mask} >/sys/class/net/{LINK}/queues/rx-0/rps_cpus")


def _mac(host: Host) -> str:
    return "02:00:00:00:00:0" + host.address[-1]


@contextlib.contextmanager
def loopback() -> Iterator[tuple[Host, Host]]:
    yield Host("127.0.0.1"), Host("127.0.0.1")


@contextlib.contextmanager
def veth(client_cpu: int, server_cpu: int) -> Iterator[tuple[Host, Host]]:
    """A client and a server, each of which does its own kernel work, as two machines would."""
    if os.geteuid() != 0:
        raise Unavailable("needs root")
    with _new_host(CLIENT_ADDRESS) as client, _new_host(SERVER_ADDRESS) as server:
        queues = "numtxqueues 1 numrxqueues 1"
        client.run("ip", "-batch", "-", input=(
            f"link add {LINK} {queues} type veth peer name {LINK} {queues} "
            f"netns /proc/{os.getpid()}/fd/{server.namespace}\n"))
        for host, peer, cpu in (client, server, client_cpu), (server, client, server_cpu):
            host.run("ip", "-batch", "-", input=f"""
                link set lo up
                link set {LINK} address {_mac(host)} up
                address add {host.address}/24 dev {LINK}
                neighbour add {peer.address} lladdr {_mac(peer)} dev {LINK}
            """)
            _steer(host, cpu)
        client.run("ip", "route", "add", MORE_ADDRESSES, "via", server.address)
        yield client, server

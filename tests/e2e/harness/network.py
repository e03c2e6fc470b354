"""Network namespaces of a test's own, a link with faults between two of them, and packet captures.

    @needs_root
    def test_a_lossy_link(cleanup, nginx):
        network = cleanup.enter_context(Network(loss=0.01, delay_s=0.02))
        with network.server.entered():
            nginx(f"listen {network.server.address}:80; return 200;")
        with network.client.capture() as capture:
            run("-n10", f"http://{network.server.address}/", prefix=network.client.prefix)
        assert capture.segments
"""

import contextlib
import ctypes
import dataclasses
import os
import pathlib
import socket
import struct
import subprocess
import sys
import tempfile
from signal import SIGINT

import pytest

from .process import Process, wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces")

CLONE_NEWNET = 0x40000000
FIN, SYN, RST = 0x01, 0x02, 0x04


def _announce(process, words):
    """Waits until a process has written that it is ready."""
    wait_until(lambda: words in process.stdout + process.stderr or not process.running, words)
    assert process.running, f"{process.command}\n{process.stderr}"


class Namespace(Process):
    """An empty network with its loopback up. It lasts as long as the `with` block.

    `prefix` goes before any command to run it there, as in `run(..., prefix=namespace.prefix)`.
    """

    def __init__(self):
        super().__init__("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity")
        _announce(self, "ready")
        self._path = f"/proc/{self.pid}/ns/net"
        self.prefix = ("nsenter", f"--net={self._path}")
        self.command_output("ip", "link", "set", "lo", "up")

    def command_output(self, *command, input=None):
        """Runs a command there to its end, which must be a success, and returns its output."""
        return subprocess.run([*self.prefix, *map(str, command)], input=input, text=True,
                              check=True, stdout=subprocess.PIPE).stdout

    @contextlib.contextmanager
    def entered(self):
        """Sockets, threads and processes that this block makes are there, and stay there."""
        def enter(namespace):
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0

        with open("/proc/thread-self/ns/net") as home, open(self._path) as there:
            enter(there)
            try:
                yield
            finally:
                enter(home)


class Host(Namespace):
    """One end of a Network: the veth `device`, with an IPv4 `address` and a `mac`."""

    device = "eth0"

    def __init__(self, number):
        super().__init__()
        self.address, self.mac = f"10.77.0.{number}", f"02:00:00:00:00:{number:02x}"

    def capture(self):
        return Capture(self)


class Network(contextlib.ExitStack):
    """Two Hosts, `client` and `server`, on a link that carries frames of at most 1,500 bytes.

    In each direction the link loses the share `loss` of the frames, delays each by `delay_s`, and
    lets later frames overtake the share `reordering`. A link with faults carries some 50,000
    frames a second. One without any is a plain veth pair.
    """

    def __init__(self, loss=0, delay_s=0, reordering=0, seed=1):
        super().__init__()
        with contextlib.ExitStack() as stack:
            self.client, self.server = (stack.enter_context(Host(number)) for number in (1, 2))
            if loss or delay_s or reordering:
                middle = stack.enter_context(Namespace())
                _join(self.client, Host.device, middle, "left")
                _join(self.server, Host.device, middle, "right")
                _announce(stack.enter_context(Process(
                    *middle.prefix, sys.executable, pathlib.Path(__file__).with_name("relay.py"),
                    "left", "right", loss, delay_s, reordering, seed)), "ready")
            else:
                _join(self.client, Host.device, self.server, Host.device)
            for host, peer in (self.client, self.server), (self.server, self.client):
                # The neighbour is fixed, because a lost ARP request would stop the link for 1 s.
                host.command_output("ip", "-batch", "-", input=f"""
                    link set {host.device} address {host.mac}
                    address add {host.address}/24 dev {host.device}
                    neighbour add {peer.address} lladdr {peer.mac} dev {host.device}
                """)
            self.push(stack.pop_all())


def _join(one, one_device, other, other_device):
    one.command_output("ip", "link", "add", one_device, "type", "veth",
                       "peer", "name", other_device, "netns", other.pid)
    for namespace, device in (one, one_device), (other, other_device):
        # With offloads a veth passes on frames of 64 KB that have no checksum, as no wire does.
        namespace.command_output("ethtool", "--offload", device, "tx", "off", "gso", "off")
        namespace.command_output("ip", "link", "set", device, "up")


@dataclasses.dataclass
class Segment:
    """A TCP segment over IPv4. `source` and `destination` are pairs of address and port."""
    time_ns: int
    source: tuple
    destination: tuple
    sequence: int
    flags: int
    payload: bytes


class Capture:
    """Runs tcpdump on a Host for a `with` block. After it, `segments` holds the TCP that passed."""

    def __init__(self, host):
        self._host = host
        self.segments = []

    def __enter__(self):
        self._file = tempfile.TemporaryFile()
        self._tcpdump = Process(
            *self._host.prefix, "tcpdump", "--interface", self._host.device, "--immediate-mode",
            "--packet-buffered", "--time-stamp-precision=nano", "--buffer-size=32768",
            "--snapshot-length=1514", "-w", "-", "ip", stdout=self._file)
        wait_until(lambda: "listening on" in self._tcpdump.stderr, "tcpdump")
        return self

    def __exit__(self, *_):
        with self._tcpdump, self._file:
            # tcpdump forgets what it has not yet read when it is stopped, so mark the end and wait.
            mark = os.urandom(16)
            with self._host.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                sender.sendto(mark, ("10.77.0.255", 9))
            wait_until(lambda: mark in self._written(), "the end of the capture")
            assert "\n0 packets dropped by kernel" in self._tcpdump.stop(SIGINT).stderr
            self.segments = sorted(_segments(self._written()), key=lambda each: each.time_ns)

    def _written(self):
        return os.pread(self._file.fileno(), os.fstat(self._file.fileno()).st_size, 0)


def _segments(pcap):
    file_header_size, record_header_size, ethernet_header_size = 24, 16, 14
    offset = file_header_size
    while offset < len(pcap):
        seconds, nanoseconds, size = struct.unpack_from("III", pcap, offset)
        offset += record_header_size
        ip = pcap[offset + ethernet_header_size:offset + size]
        offset += size
        if ip[9] == socket.IPPROTO_TCP:
            tcp = ip[(ip[0] & 15) * 4:int.from_bytes(ip[2:4], "big")]
            source_port, destination_port, sequence = struct.unpack_from("!HHI", tcp)
            yield Segment(seconds * 10**9 + nanoseconds, (socket.inet_ntoa(ip[12:16]), source_port),
                          (socket.inet_ntoa(ip[16:20]), destination_port), sequence, tcp[13],
                          tcp[(tcp[12] >> 4) * 4:])

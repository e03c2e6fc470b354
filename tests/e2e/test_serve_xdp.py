"""`tactus serve --engine xdp`, with clients in another network namespace."""

import os
import re
import socket

import pytest
from harness import causes, run, tactus
from harness.network import Network, needs_root

XDP = ("--engine", "xdp")


@pytest.fixture
def lab(cleanup, serve):
    """lab(options, faults) gives a Network, and a server on its server's side."""
    def start(*options, **faults):
        network = cleanup.enter_context(Network(**faults))
        with network.server.entered():
            return network, serve(*XDP, "--interface", "eth0", *options)
    return start


def curl(network, *args):
    return network.client.command_output("curl", "-skS", "--max-time", 50, *args)


@needs_root
@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("faults", [{}, {"loss": 0.02, "reordering": 0.05, "delay_s": 0.001}])
def test_curl_gets_whole_bodies(lab, tmp_path, tls, faults):
    network, server = lab("-t2", **faults)
    url = server.tls_url if tls else server.url
    assert curl(network, url + "/baseline11?a=13&b=42", url + "/delay/20") == "5520"
    assert curl(network, url + "/bytes/3000000") == "x" * 3000000
    body = os.urandom(500000).hex()
    (tmp_path / "body").write_text(body)
    assert curl(network, "--data-binary", f"@{tmp_path}/body", url + "/echo") == body


@needs_root
@pytest.mark.parametrize("tls", [False, True])
def test_wrk_meets_no_error(lab, tls):
    network, server = lab("-t2")
    report = network.client.command_output(
        "wrk", "-t1", "-c8", "-d2s", "--timeout=30s", server.tls_url if tls else server.url)
    assert re.search(r"[1-9]\d* requests in", report)
    assert "Socket errors" not in report and "Non-2xx" not in report


@needs_root
def test_it_keeps_the_contracts(lab):
    network, server = lab("-t1")
    for profile, url in ("echo-10k", server.tls_url), ("latency-1m", server.url):
        tactus("validate", profile, url, "-k", "-T30s", prefix=network.client.prefix)


@needs_root
@pytest.mark.parametrize("engine", ["sockets", "xdp"])
@pytest.mark.parametrize("path, options", [
    ("/", "--disable-keepalive"), ("/", "--pipeline=8"), ("/ws", "--ws"),
    ("/echo", "--body-random=100k --expect-echo")])
def test_both_engines_load_it(lab, engine, path, options):
    network, server = lab("-t3")
    result = run("--engine", engine, "-c8", "-n200", *options.split(), server.url + path,
                 prefix=network.client.prefix)
    assert result["ledger"]["ok"] == 200, causes(result)


@needs_root
def test_both_sides_hold_more_connections_than_they_have_descriptors(lab):
    network, server = lab("-t1", "--bind=0.0.0.0")
    network.server.command_output("ip", "address", "add", "10.77.0.3/24", "dev", "eth0")
    result = run(*XDP, "-c2", "-n10", "--idle=3000", "--addr-span=2",
                 f"http://{network.server.address}:{server.port}/status/200",
                 prefix=(*network.client.prefix, "prlimit", "--nofile=256"))
    assert result["connections"]["idle"]["open"] == 3000, result["connections"]["idle"]
    assert len(os.listdir(f"/proc/{server.pid}/fd")) < 100


@needs_root
def test_a_refusal_arrives_before_the_close(lab):
    network, server = lab("-t1")
    with network.client.entered():
        client = socket.create_connection((network.server.address, server.port), timeout=30)
    with client:
        client.sendall(b"no request\r\n\r\n" + bytes(1000000))
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 400")


@needs_root
def test_ipv6(cleanup, serve):
    network = cleanup.enter_context(Network())
    for number, host in enumerate([network.client, network.server], 1):
        host.command_output("ip", "address", "add", f"fd77::{number}/64", "dev", "eth0", "nodad")
    with network.server.entered():
        server = serve(*XDP, "--bind", "fd77::2", "-t1")
    assert curl(network, server.url + "/bytes/100000") == "x" * 100000


@needs_root
def test_it_shares_the_link_and_takes_no_port_that_is_in_use(cleanup, serve):
    network = cleanup.enter_context(Network())
    address = network.server.address
    with network.server.entered():
        neighbour = serve("--bind", address, "-t1")
        refusal = tactus("serve", *XDP, "--bind", address, "--port", neighbour.port, code=1)
        assert "in use" in refusal.stderr
        server = serve(*XDP, "--bind", address, "-t1")
        assert "in use" in tactus("serve", "--bind", address, "--port", server.port, code=1).stderr
    assert curl(network, neighbour.url + "/bytes/2", server.url + "/bytes/3") == "xxxxx"
    server.stop()
    assert "xdp" not in network.server.command_output("ip", "link", "show", "eth0")


@pytest.mark.parametrize("options, words", [
    ("--engine=xdp", "cannot serve on loopback"),
    ("--engine=xdp --interface=lo", "cannot serve on loopback"),
    ("--engine=xdp --interface=absent0", "no interface 'absent0'"),
    ("--interface=lo", "--interface needs --engine xdp"),
])
def test_what_it_needs_is_named(options, words):
    assert words in tactus("serve", *options.split(), code=2).stderr

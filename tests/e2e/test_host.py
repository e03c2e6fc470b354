"""The generator's own machine: addresses, descriptors, ports, signals and clocks."""

import os
import re
import select
import signal
import time

import pytest
from harness import answer, causes, free_port, parse_result, run, start, tactus, wait_until


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_localhost_finds_the_server_and_says_where(mock, address):
    server = mock(host=address, port=free_port())
    done = tactus("-n5", f"http://localhost:{server.port}/")
    assert address in done.stdout
    assert [request.headers["host"] for request in server.requests] == [
        f"localhost:{server.port}"] * 5


def test_host_keeps_brackets_and_port(mock):
    server = mock(host="::1")
    run("-n1", server.url)
    assert server.requests[0].headers["host"] == f"[::1]:{server.port}"


def test_address_span_spreads_connections_evenly(mock):
    port = free_port()
    servers = [mock(host=host, port=port) for host in ("127.0.1.255", "127.0.2.0", "127.0.2.1")]
    run("-t2", "-c12", "-n24", "--addr-span", 3, servers[0].url)
    wait_until(lambda: sum(len(server.connections) for server in servers) >= 12)
    assert [len(server.connections) for server in servers] == [4, 4, 4]


def test_sources_and_span_give_every_pair(mock):
    port = free_port()
    servers = [mock(host=host, port=port) for host in ("127.0.0.2", "127.0.0.3")]
    run("-c8", "-n8", "--addr-span", 2, "--bind", "127.0.0.4,127.0.0.5", servers[0].url)
    wait_until(lambda: sum(len(server.connections) for server in servers) >= 8)
    for server in servers:
        sources = sorted(connection.peer[0] for connection in server.connections)
        assert sources == ["127.0.0.4"] * 2 + ["127.0.0.5"] * 2


def test_the_soft_descriptor_limit_is_raised(mock):
    result = run("-c100", "-n100", mock().url, prefix=("prlimit", "--nofile=64:1024"))
    assert result["connections"]["established"] == 100


def test_a_hard_descriptor_limit_is_refused_with_the_number_that_works(mock):
    server = mock()
    done = tactus("-c100", "-n100", server.url, prefix=("prlimit", "--nofile=64"), code=(1, 2))
    assert not server.connections
    needed = max(int(number) for number in re.findall(r"\d+", done.stderr))
    assert 100 < needed < 300
    result = run("-c100", "-n100", server.url, prefix=("prlimit", f"--nofile={needed}"))
    assert result["connections"]["established"] == 100


def test_running_out_of_ports_is_the_generators_limit(mock, shim):
    result = run("--disable-keepalive", "-R100", "-d1s", mock().url, env=shim("few_ports"))
    assert list(causes(result)) == ["local_ports"]
    assert result["verdict"]["limit"] == "generator"
    assert "ports" in result["verdict"]["message"]


def test_a_missing_output_folder_is_refused_before_the_run(mock, tmp_path):
    server = mock()
    done = tactus("-o", tmp_path / "missing/result.json", server.url, code=2)
    assert "missing" in done.stderr
    assert not server.connections


@pytest.mark.threaded
@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_a_partial_result(mock, number, pace):
    server = mock(answer(delay=0.01))
    with start("--format", "json", "-t2", "-c2", "-d1h", *pace, server.url) as process:
        wait_until(lambda: server.requests)
        time.sleep(0.5)
        done = process.stop(number)
    result = parse_result(done.stdout)
    assert done.code == 128 + number
    assert result["interrupted"]
    assert 0.5 <= result["duration_s"] < done.seconds
    assert 0 <= len(server.requests) - result["requests"] <= 2
    if pace:
        assert result["ledger"]["scheduled"] == pytest.approx(100 * result["duration_s"], abs=2)


def test_a_signal_while_connecting_ends_the_run(mock):
    server = mock(on_connect=lambda connection: connection.drain())
    with start("--format", "json", "-kT1h", f"https://127.0.0.1:{server.port}/") as process:
        wait_until(lambda: server.connections)
        done = process.stop(signal.SIGINT)
    assert done.code == 130
    assert parse_result(done.stdout)["interrupted"]


def test_a_closed_pipe_ends_the_run_with_a_partial_result(mock, tmp_path):
    reader, writer = os.pipe()
    with start("-R50", "-d1h", "--interval", "100ms", "--timeseries", "-", "--format", "json",
               "-o", tmp_path / "result.json", mock().url, stdout=writer) as process:
        os.close(writer)
        assert select.select([reader], [], [], 30)[0]
        assert os.read(reader, 1) == b"{"
        os.close(reader)
        done = process.wait(30)
    result = parse_result((tmp_path / "result.json").read_text())
    assert done.code >= 0
    assert 0.1 <= result["duration_s"] < done.seconds


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_pipe_that_nobody_reads_is_no_crash(mock, stream):
    reader, writer = os.pipe()
    os.close(reader)
    done = tactus("-R50", "-d300ms", "--interval", "100ms", mock().url, code=None,
                  **{stream: writer})
    os.close(writer)
    assert done.code >= 0


@pytest.mark.parametrize("stamps", [{}, {"STEP_STAMPS": 1}], ids=["clock", "clock-and-stamps"])
@pytest.mark.parametrize("step_s", [3600, -3600, 1, -1])
def test_a_stepped_wall_clock_changes_no_latency(mock, shim, step_s, stamps):
    server, env = mock(answer(delay=0.02)), shim("clock_step", STEP_S=step_s, **stamps)
    begun = time.monotonic()
    done = tactus("--format", "json", "-c1", "-n40", server.url, env=env)
    result = parse_result(done.stdout)
    assert "the wall clock stepped" in done.stderr
    assert result["ledger"]["ok"] == 40 and 0.8 <= result["duration_s"] < done.seconds
    assert result["service_us"]["min"] >= 19_980
    # On one connection, a request's life lies between the arrivals of its two neighbours.
    times = [begun, *(request.arrived for request in server.requests), time.monotonic()]
    assert result["latency_us"]["max"] < 1e6 * max(b - a for a, b in zip(times, times[2:]))


def test_a_pause_is_in_the_latency_and_booked_as_the_generators(mock):
    server = mock(answer(delay=0.03))
    with start("--format", "json", "-R20", "-c200", "-d1h", server.url) as process:
        wait_until(lambda: len(server.requests) >= 5)
        process.signal(signal.SIGSTOP)
        time.sleep(1)
        before = len(server.requests)
        process.signal(signal.SIGCONT)
        wait_until(lambda: len(server.requests) >= before + 30)
        result = parse_result(process.stop(signal.SIGINT).stdout)
    assert result["service_us"]["min"] >= 29_970
    assert result["latency_us"]["max"] >= result["lag_us"]["max"] >= 900_000
    verdict = result["verdict"]
    assert "generator" in " ".join([verdict["message"], *verdict["notes"]])

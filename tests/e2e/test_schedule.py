"""The load that the server sees: how many requests, and on which connections.

The exact times are tested on the simulator, in tests/unit/test_engine.c.
"""

import time

import pytest
from harness import answer, causes, response, run, wait_until


def sent(result):
    """A generator that is held up at the end of a paced run leaves its last requests unsent."""
    return result["ledger"]["scheduled"] - result["ledger"]["unsent"]


@pytest.mark.parametrize("options, count", [
    ("-t4 -c4 -R1 -d5s", 5), ("-R0.5 -d4s", 2), ("-R3 -d1100ms", 4), ("-n10 -c3", 10),
    ("-n10 -c3 -t3 -R50", 10), ("-n1000 -R10 -d1s", 10), ("-n3 -R10 -d1h", 3), ("-n1 -c8 -t4", 1),
    ("-R0:40 -d1s", 20),
])
def test_the_count_is_exact(mock, options, count):
    server = mock()
    result = run(*options.split(), server.url)
    assert result["ledger"]["scheduled"] == count
    assert result["ledger"]["ok"] == len(server.requests) == sent(result)


@pytest.mark.threaded
def test_threads_send_nothing_before_its_turn(mock):
    server, begun = mock(), time.monotonic()
    result = run("-t10", "-c50", "-R10", "-d2s", server.url)
    assert result["ledger"]["scheduled"] == 20 and len(server.requests) == sent(result)
    assert all(request.arrived >= begun + request.index / 10 for request in server.requests)


@pytest.mark.threaded
@pytest.mark.parametrize("pace", [(), ("-R150",)], ids=["closed", "paced"])
def test_connections_are_exact(mock, pace):
    server = mock(answer(delay=0.005))
    result = run("-t8", "-c15", "-d1s", *pace, server.url)
    wait_until(lambda: len(server.connections) >= 15)
    assert len(server.connections) == result["connections"]["established"] == 15
    assert result["connections"]["answered"] == sum(bool(c.requests) for c in server.connections)


@pytest.mark.parametrize("ramp", ["0:200", "200:0", "50:150"])
def test_a_ramp_keeps_its_connections(mock, ramp):
    server = mock()
    result = run("-c4", "-t2", "-R", ramp, "-d2s", server.url)
    assert result["ledger"]["scheduled"] == 200
    assert len(server.connections) == 4


def test_poisson_arrivals_follow_the_seed_and_not_the_threads(mock):
    def count(seed, threads):
        return run("--arrivals", "poisson", "--seed", seed, "-t", threads, "-R200", "-d1s",
                   mock().url)["ledger"]["scheduled"]

    assert 145 < count(1, 1) == count(1, 3) != count(2, 1) < 255


@pytest.mark.threaded
def test_warm_up_is_sent_and_left_out(mock):
    server = mock()
    result = run("-t2", "-c10", "-R50", "--warmup", "1s", "-d1s", server.url)
    assert result["ledger"]["scheduled"] == 50
    assert result["duration_s"] == pytest.approx(1)
    assert result["statuses"] == {"200": sent(result)}
    assert sent(result) < len(server.requests) <= 100
    assert len(server.connections) == 10


@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
def test_a_count_begins_after_the_warm_up(mock, pace):
    server = mock(answer(delay=0.01))
    result = run("-c2", "--warmup", "1s", "-n10", *pace, server.url)
    assert result["ledger"]["scheduled"] == 10
    assert result["ledger"]["ok"] == sent(result) < len(server.requests)


@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
def test_without_keep_alive_each_request_has_its_own_connection(mock, pace):
    server = mock()
    result = run("--disable-keepalive", "-c4", "-n20", *pace, server.url)
    assert result["ledger"]["scheduled"] == 20 and result["ledger"]["ok"] == sent(result)
    assert [len(each.requests) for each in server.connections if each.requests] == [
        1] * sent(result)
    assert len(server.connections) <= 20


def test_without_keep_alive_the_handshake_is_in_the_latency(mock, certificates):
    context = certificates.server_context()
    context.sni_callback = lambda *_: time.sleep(0.1)
    server = mock(tls=context)
    fresh = run("-k", "--disable-keepalive", "-R5", "-n3", server.url)
    assert fresh["ok_latency_us"]["min"] >= 99_900


@pytest.mark.parametrize("depth", [1, 3])
def test_requests_per_connection(mock, depth):
    server = mock()
    assert run("-c1", "-r5", "-p", depth, "-n20", server.url)["ledger"]["ok"] == 20
    assert [len(each.requests) for each in server.connections if each.requests] == [5] * 4


def test_a_pipeline_has_its_depth(mock):
    def serve(connection):
        while requests := [connection.read_request() for _ in range(4)]:
            for request in requests:
                answer(delay=0.05)(connection, request)

    server = mock(on_connect=serve)
    result = run("-c1", "-p4", "-n4", "-T10s", server.url)
    assert result["ledger"]["ok"] == 4
    assert result["latency_us"]["min"] >= 49_900
    assert result["latency_us"]["max"] >= 199_000


def test_a_pipeline_goes_no_deeper(mock):
    server = mock(lambda *_: None)
    run("-c1", "-p4", "-R100", "-d200ms", "-T1s", server.url, code=1)
    assert len(server.connections[0].requests) <= 4


def test_a_pool_that_connects_in_part_runs_and_says_so(mock, certificates):
    context = certificates.server_context()

    def serve(connection):
        if connection.index < 3:
            connection.socket = context.wrap_socket(connection.socket, server_side=True)
            while connection.read_request():
                connection.send(response())

    server = mock(on_connect=serve)
    result = run("-k", "-t1", "-c8", "-R50", "-d1s", f"https://127.0.0.1:{server.port}/")
    assert result["connections"]["established"] == 3 >= result["connections"]["answered"]
    assert any("3 of" in note for note in result["verdict"]["notes"]), result["verdict"]
    assert causes(result) == {}
    assert result["ledger"]["ok"] == sent(result) > 0

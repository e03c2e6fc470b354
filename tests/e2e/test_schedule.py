"""The load that the server sees: how many requests, when, and on which connections."""

import statistics
import time

import pytest
from harness import answer, causes, patient, response, run, timely


def arrivals(server):
    return [request.arrived - server.requests[0].arrived for request in server.requests]


@pytest.mark.parametrize("options, count", [
    ("-t4 -c4 -R1 -d5s", 5), ("-R0.5 -d4s", 2), ("-R3 -d1100ms", 4), ("-n10 -c3", 10),
    ("-n10 -c3 -t3 -R50", 10), ("-n1000 -R10 -d1s", 10), ("-n3 -R10 -d1h", 3), ("-n1 -c8 -t4", 1),
    ("-R0:40 -d1s", 20),
])
@patient
def test_the_count_is_exact(mock, options, count):
    server = mock()
    result = run(*options.split(), server.url)
    assert result["ledger"]["scheduled"] == count
    assert result["requests"] == len(server.requests)
    timely(result["ledger"]["ok"] == count, result["ledger"])


@pytest.mark.threaded
@patient
def test_threads_share_one_schedule(mock):
    server = mock()
    run("-t10", "-c50", "-R10", "-d2s", server.url)
    timely(arrivals(server) == pytest.approx([n / 10 for n in range(20)], abs=0.04),
           arrivals(server))


@pytest.mark.threaded
@pytest.mark.parametrize("pace", [(), ("-R150",)], ids=["closed", "paced"])
@patient
def test_connections_are_exact_and_all_carry_load(mock, pace):
    server = mock(answer(delay=0.005))
    result = run("-t8", "-c15", "-d1s", *pace, server.url)
    assert len(server.connections) == result["connections"]["established"] == 15
    timely(all(connection.requests for connection in server.connections))
    assert result["connections"]["answered"] == 15


@pytest.mark.parametrize("threads", [1, 8])
@patient
def test_threads_add_no_queue(mock, threads):
    result = run("-t", threads, "-c15", "-R120", "-d2s", mock(answer(delay=0.1)).url)
    assert result["latency_us"]["min"] >= 99_900
    timely(result["latency_us"]["p99"] < 160_000, result["latency_us"])
    timely(result["queue_us"]["p90"] < 10_000, result["queue_us"])


@pytest.mark.parametrize("ramp, in_first_half", [("0:200", 50), ("200:0", 150), ("50:150", 75)])
@patient
def test_a_ramp_keeps_its_connections(mock, ramp, in_first_half):
    server = mock()
    result = run("-c4", "-t2", "-R", ramp, "-d2s", server.url)
    assert result["ledger"]["scheduled"] == 200
    assert len(server.connections) == 4
    seen = sum(arrival < 1 for arrival in arrivals(server))
    timely(abs(seen - in_first_half) <= 12, seen)


@patient
def test_poisson_gaps_are_exponential_and_seeded(mock):
    def arrive(seed, threads):
        server = mock()
        result = run("--arrivals", "poisson", "--seed", seed, "-t", threads, "-R100", "-d2s",
                     server.url)
        assert 145 < result["ledger"]["scheduled"] < 255
        return arrivals(server)

    def apart(one, other):
        return statistics.median(abs(a - b) for a, b in zip(one, other))

    first = arrive(1, 1)
    gaps = [later - earlier for earlier, later in zip(first, first[1:])]
    timely(0.75 < statistics.stdev(gaps) / statistics.mean(gaps) < 1.35, gaps)
    timely(apart(first, arrive(1, 3)) < 0.01)
    assert apart(first, arrive(2, 1)) > 0.005


@pytest.mark.threaded
@patient
def test_warm_up_is_sent_and_left_out(mock):
    server = mock(lambda connection, request: connection.send(
        response(status=500 if request.index < 40 else 200)))
    result = run("-t2", "-c10", "-R50", "--warmup", "1s", "-d1s", server.url)
    assert result["ledger"]["scheduled"] == 50
    assert result["duration_s"] == pytest.approx(1)
    timely(len(server.requests) == 100 and result["statuses"] == {"200": 50}, result["statuses"])
    timely(result["bytes"] == pytest.approx(50 * len(response()), rel=0.05), result["bytes"])
    assert len(server.connections) == 10


@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
@patient
def test_a_count_begins_after_the_warm_up(mock, pace):
    server = mock(answer(delay=0.01))
    result = run("-c2", "--warmup", "300ms", "-n10", *pace, server.url)
    assert result["ledger"]["scheduled"] == 10
    timely(result["ledger"]["ok"] == 10 and len(server.requests) > 20, result["ledger"])


@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
@patient
def test_without_keep_alive_each_request_has_its_own_connection(mock, pace):
    server = mock()
    result = run("--disable-keepalive", "-c4", "-n20", *pace, server.url)
    timely(result["ledger"]["ok"] == 20, result["ledger"])
    assert [len(connection.requests) for connection in server.connections] == [1] * 20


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


def test_a_pipeline_has_its_depth_and_times_each_request(mock):
    def serve(connection):
        while requests := [connection.read_request() for _ in range(4)]:
            for request in requests:
                answer(delay=0.05)(connection, request)

    server = mock(on_connect=serve)
    result = run("-c1", "-p4", "-n4", "-T10s", server.url)
    assert result["ledger"]["ok"] == 4
    assert 49_900 <= result["latency_us"]["min"] < result["latency_us"]["max"]
    assert result["latency_us"]["max"] >= 199_000


def test_a_pipeline_goes_no_deeper(mock):
    server = mock(lambda *_: None)
    run("-c1", "-p4", "-R100", "-d200ms", "-T1s", server.url, code=1)
    assert len(server.connections[0].requests) <= 4


@patient
def test_a_pool_that_connects_in_part_runs_and_says_so(mock, certificates):
    context = certificates.server_context()

    def serve(connection):
        if connection.index < 3:
            connection.socket = context.wrap_socket(connection.socket, server_side=True)
            while connection.read_request():
                connection.send(response())

    server = mock(on_connect=serve)
    result = run("-k", "-t1", "-c8", "-R50", "-d1s", f"https://127.0.0.1:{server.port}/")
    assert result["connections"]["established"] == result["connections"]["answered"] == 3
    assert any("3 of" in note for note in result["verdict"]["notes"]), result["verdict"]
    assert causes(result) == {}
    timely(result["ledger"]["ok"] == 50, result["ledger"])

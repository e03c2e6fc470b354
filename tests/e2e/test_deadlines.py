"""Timeouts, and shedding what is too late."""

import time

from harness import answer, causes, decode_histograms, patient, response, run, timely


def samples(result):
    return decode_histograms(result["latency_histogram"])[-1][1]


def every_other_hangs(connection, request):
    if request.index % 2:
        connection.drain()
    connection.send(response())


@patient
def test_timeouts_are_samples(mock):
    result = run("-c1", "-n6", "-T300ms", mock(every_other_hangs).url)
    timely(causes(result) == {"timeout": 3}, causes(result))
    assert samples(result) == 6
    assert result["latency_us"]["p75"] >= 299_000
    timely(result["latency_us"]["max"] < 400_000, result["latency_us"])


@patient
def test_timeouts_can_be_left_out_of_the_latency_but_not_the_ledger(mock):
    result = run("-c1", "-n6", "-T300ms", "--no-record-timeouts", mock(every_other_hangs).url)
    timely(causes(result) == {"timeout": 3}, causes(result))
    assert samples(result) == 3
    assert result["error_rate"] == 0.5
    timely(result["latency_us"]["max"] < 299_000, result["latency_us"])


def test_a_late_answer_is_never_given_to_the_next_request(mock):
    def handler(connection, request):
        time.sleep(0 if request.index else 1.2)
        connection.send(response(status=200 if request.index else 500))

    result = run("-c1", "-n2", "-T1s", mock(handler).url)
    assert result["statuses"] == {"200": 1}


def test_a_trickle_does_not_put_off_the_timeout(mock):
    def handler(connection, _request):
        for byte in response(bytes(100_000)):
            connection.send(bytes([byte]))
            time.sleep(0.01)

    result = run("-c1", "-n1", "-T700ms", mock(handler).url, code=1, timeout=20)
    assert causes(result) == {"timeout": 1}


def test_the_timeout_bounds_a_handshake(mock):
    server = mock(on_connect=lambda connection: connection.drain())
    result = run("-k", "-c2", "-T200ms", f"https://127.0.0.1:{server.port}/", code=1, timeout=20)
    assert list(causes(result)) == ["connect_timeout"]


@patient
def test_a_deadline_sheds_the_backlog(mock):
    server = mock(answer(delay=0.2))
    result = run("-c1", "-R50", "-d2s", "--deadline", "100ms", server.url)
    ledger = result["ledger"]
    assert ledger["ok"] == len(server.requests) <= 11
    assert ledger["shed"] == result["errors"]["deadline"] >= 80
    assert samples(result) == 100 - ledger["shed"]
    assert not result["verdict"]["valid"]
    timely(result["latency_us"]["max"] < 400_000, result["latency_us"])


@patient
def test_a_deadline_alone_lets_a_request_in_flight_finish(mock):
    result = run("-R10", "-n5", "--deadline", "200ms", mock(answer(delay=0.4)).url)
    timely(result["ledger"]["ok"] == 5, result["ledger"])


def test_deadline_abort_cuts_off_a_request_in_flight(mock):
    server = mock(on_connect=lambda connection: connection.drain())
    result = run("-R10", "-n5", "-T1h", "--deadline", "200ms", "--deadline-abort", server.url,
                 code=1, timeout=20)
    assert causes(result) == {"deadline": result["ledger"]["shed"]}
    assert result["ledger"]["shed"] + result["ledger"]["unsent"] == 5


def test_unsent_requests_are_samples_at_their_age(mock):
    result = run("-c1", "-R100", "-d1s", "-T10s", mock(answer(delay=1.5)).url)
    assert result["ledger"]["unsent"] == 99
    assert samples(result) == 100
    assert result["latency_us"]["p50"] >= 490_000

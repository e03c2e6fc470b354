"""The verdict blames only what the evidence points at."""

import signal
import threading
import time

import pytest
from harness import (answer, causes, free_port, parse_result, patient, response, run, start, timely,
                     wait_until)


def every_fourth(slow, fast=0):
    def handler(connection, request):
        time.sleep(slow if request.index % 4 == 3 else fast)
        connection.send(response())
    return handler


@pytest.mark.parametrize("length", ["-d1s", "-n10"])
@patient
def test_a_short_run_on_a_slow_server_is_not_the_generators_fault(mock, length):
    result = run("-c60", "-R50", length, "-T20s", mock(answer(delay=0.8)).url)
    timely(result["verdict"]["limit"] != "generator", result["verdict"])


@patient
def test_a_ramp_holds_on_a_steady_server_with_some_slow_answers(mock):
    result = run("-c100", "-R0:100", "-d3s", "-T20s", mock(every_fourth(0.8)).url)
    timely(result["verdict"]["valid"], result["verdict"])


@pytest.mark.parametrize("fast", [0, 0.6], ids=["some", "all"])
@patient
def test_answers_cut_off_at_the_deadline_are_the_servers_fault(mock, fast):
    result = run("-c30", "-R40", "-d1s", "--deadline", "300ms", "--deadline-abort",
                 mock(every_fourth(0.6, fast)).url, code=(0, 1))
    verdict = result["verdict"]
    timely(verdict["limit"] == "server" and "deadline" in verdict["message"], verdict)


@patient
def test_varied_service_times_are_not_taken_for_growth(mock):
    result = run("-c10", "-R400", "-d1s", "-T20s", mock(every_fourth(0.2, 0.02)).url)
    timely(result["verdict"]["limit"] == "connections", result["verdict"])


def one_at_a_time(each, first=None):
    turn = threading.Lock()

    def handler(connection, request):
        with turn:
            time.sleep(first if first and not request.index else each)
        connection.send(response())
    return handler


@patient
def test_a_deadline_does_not_turn_queue_into_lag(mock):
    server = mock(answer(delay=0.05))
    with start("--format", "json", "-c2", "-R200", "-d3s", "-T20s", "--deadline", "100ms",
               server.url) as process:
        # One pause stands for the many small delays that add up in a long run.
        wait_until(lambda: len(server.requests) >= 4)
        process.signal(signal.SIGSTOP)
        time.sleep(0.2)
        process.signal(signal.SIGCONT)
        result = parse_result(process.wait().stdout)
    timely(result["verdict"]["limit"] != "generator", result["verdict"])
    timely(result["queue_us"]["p50"] > result["lag_us"]["p50"], result["lag_us"])


@patient
def test_a_stall_that_outlasts_the_run_is_the_servers_fault(mock):
    def handler(connection, request):
        time.sleep(0 if request.index < 6 else 1.4)
        connection.send(response())

    verdict = run("-c4", "-R50", "-d1s", "-T20s", mock(handler).url)["verdict"]
    timely(verdict["limit"] == "server", verdict)


@patient
def test_a_server_overrun_until_requests_time_out_is_the_limit(mock):
    verdict = run("-c99", "-R80", "-d2s", "-T600ms", mock(one_at_a_time(0.025)).url)["verdict"]
    timely(verdict["limit"] == "server", verdict)


def test_a_cold_start_does_not_clear_a_server_that_takes_one_at_a_time(mock):
    server = mock(one_at_a_time(0.01, first=0.4))
    verdict = run("-c10", "-R200", "-d2s", "-T20s", server.url)["verdict"]
    assert not verdict["valid"]
    assert not verdict["message"].startswith("Too few connections")


@pytest.mark.parametrize("pace", ["-R50", "--closed"])
def test_nobody_there_is_named_during_a_warm_up(pace):
    result = run(pace, "-d1s", "--warmup", "1s", "--disable-keepalive",
                 f"http://127.0.0.1:{free_port()}", code=1)
    assert set(causes(result)) == {"refused"}
    assert result["verdict"]["limit"] == "errors"


@patient
def test_a_warm_ups_backlog_does_not_hide_timeouts(mock):
    server = mock(on_connect=lambda connection: connection.drain())
    result = run("-c2", "-R100", "--warmup", "1s", "-d1s", "-T300ms", server.url, code=1)
    timely(result["verdict"]["limit"] == "errors", result["verdict"])


def until_close(connection):
    connection.read_request()
    time.sleep(0.005)
    connection.send(b"HTTP/1.1 200 OK\r\n\r\nok")


@pytest.mark.parametrize("kind", ["keep-alive", "reconnect", "unix", "until-close", "closed"])
@patient
def test_a_starved_generator_blames_itself(mock, tmp_path_factory, kind):
    path = tmp_path_factory.mktemp("unix") / "socket" if kind == "unix" else None
    server = mock(answer(delay=0.005), unix=path,
                  on_connect=until_close if kind == "until-close" else None)
    options = {"reconnect": ("-R300", "-r1"), "unix": ("-R300", "--unix-socket", path),
               "closed": ()}.get(kind, ("-R300",))
    with start("--format", "json", "-c4", "-d1s", "-T20s", *options, server.url) as process:
        wait_until(lambda: server.requests)
        while process.running:
            process.signal(signal.SIGSTOP)
            time.sleep(0.06)
            process.signal(signal.SIGCONT)
            time.sleep(0.003)
        verdict = parse_result(process.wait().stdout)["verdict"]
    timely(verdict["limit"] == "generator", verdict)

"""`tactus validate` passes honest servers, and catches each way of cheating or failing."""

import signal
import urllib.parse

import pytest

from harness import free_port, response, start, strict_json, tactus, wait_until

SIZES = {"1 B", "1 KB", "10 KB", "100 KB"}
CHUNKED = {"chunked 10 KB", "chunked 100 KB"}
NGINX_ECHO = """location = /echo {
    client_body_buffer_size 1m;
    echo_read_request_body;
    echo_request_body;
}"""


def failures(profile, url, *options, code=3):
    """The details of the checks that failed, by name."""
    report = strict_json(
        tactus("validate", profile, url, "--format", "json", *options, code=code).stdout)
    assert report["passed"] == (code == 0) == all(check["passed"] for check in report["checks"])
    return {check["name"]: check["detail"] for check in report["checks"] if not check["passed"]}


def echo(connection, request):
    connection.send(response(request.body))


def total(request, with_body=True):
    query = urllib.parse.parse_qsl(urllib.parse.urlsplit(request.target).query)
    addend = int(request.body or 0) if with_body else 0
    return b"%d" % (sum(int(value) for _, value in query) + addend)


def text(body):
    return response(body, headers={"Content-Type": "Text/Plain; charset=utf-8"})


@pytest.mark.parametrize("profile", ["echo-10k", "latency-1m"])
def test_the_reference_server_passes(serve, profile):
    server = serve()
    assert failures(profile, server.url, code=0) == {}
    *checks, summary = tactus("validate", profile, server.tls_url, "-k").stdout.splitlines()
    assert all(line.startswith("pass ") and "expected" in line for line in checks)
    assert summary == f"All {len(checks)} checks passed."


def test_nginx_echo_passes(nginx, certificates):
    server = nginx(NGINX_ECHO)
    assert failures("echo-10k", server.tls_url, "--cacert", certificates.ca, code=0) == {}


def test_every_body_is_fresh_and_each_size_comes_again(mock):
    server = mock(echo)
    assert failures("echo-10k", server.url, code=0) == {}
    bodies = [request.body for request in server.requests]
    assert len(set(bodies)) == len(bodies)
    assert all([len(body) for body in bodies].count(size) > 1 for size in (1, 1024, 10240, 102400))
    assert {request.target for request in server.requests} == {"/echo"}


def test_a_cache_is_caught(mock):
    cache = {}
    server = mock(lambda connection, request: connection.send(
        response(cache.setdefault(len(request.body), request.body))))
    failed = failures("echo-10k", server.url)
    assert SIZES <= failed.keys()
    assert "at offset 0 (request 2 of 3)" in failed["1 B"]


def test_zeros_are_caught(mock):
    server = mock(lambda connection, request: connection.send(response(bytes(len(request.body)))))
    failed = failures("echo-10k", server.url)
    assert SIZES | CHUNKED <= failed.keys() and "empty body" not in failed


def test_a_wrong_last_byte_is_caught(mock):
    def handler(connection, request):
        body = request.body
        connection.send(response(body[:-1] + bytes([body[-1] ^ 1]) if len(body) > 50000 else body))
    failed = failures("echo-10k", mock(handler).url)
    assert failed.keys() == {"100 KB", "chunked 100 KB"} and "offset 102399" in failed["100 KB"]


def test_ignoring_chunks_is_caught(mock):
    def on_connect(connection):
        while True:
            length = int(connection.read_head().headers.get("content-length", 0))
            connection.send(response(connection.read(length)))
            if not length:
                connection.drain()
    assert failures("echo-10k", mock(on_connect=on_connect).url).keys() == CHUNKED


def test_411_for_an_empty_body_is_caught(mock):
    server = mock(lambda connection, request: connection.send(
        response(request.body, 200 if request.body else 411)))
    assert failures("echo-10k", server.url) == {
        "empty body": "expected 200 and an empty body, got status 411"}


def test_a_hang_on_an_empty_body_is_caught(mock):
    server = mock(lambda connection, request: request.body and echo(connection, request))
    assert "no response within 2" in failures("echo-10k", server.url, "-T", 2)["empty body"]


def test_a_silent_server_is_given_up_on(mock):
    server = mock(lambda connection, request: None)
    failed = failures("echo-10k", server.url, "-T", "300ms")
    assert "no response" in failed["1 B"] and "not tried" in failed["100 KB"]


def test_an_endless_response_is_given_up_on(mock):
    def handler(connection, _request):
        connection.send(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            connection.send(bytes(1 << 16))
    assert "more than 1 MiB" in failures("latency-1m", mock(handler).url)["GET"]


def test_closing_after_each_response_is_caught(mock):
    def handler(connection, request):
        connection.send(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + request.body)
        connection.close()
    assert failures("echo-10k", mock(handler).url).keys() == {"several on one connection"}


def test_a_missing_alpn_is_caught(mock, certificates):
    server = mock(echo, tls=certificates.server_context())
    assert failures("echo-10k", server.url, "-k") == {"ALPN": "expected http/1.1, got none"}


def test_a_constant_sum_is_caught_and_stays_text(mock):
    server = mock(lambda connection, request: connection.send(text(b"3\x1b[2J")))
    output = tactus("validate", "latency-1m", server.url, code=3).stdout
    assert output.startswith("FAIL  GET") and r'got "3\x1b[2J"' in output


def test_ignoring_the_body_and_the_type_are_caught(mock):
    server = mock(lambda connection, request: connection.send(response(total(request, False))))
    assert failures("latency-1m", server.url).keys() == {
        "POST", "chunked POST", "split POST", "lower-case header names", "text/plain"}


def test_header_names_that_must_match_in_case_are_caught(mock):
    server = mock(lambda connection, request: connection.send(
        text(total(request, b"content-length" not in request.head))))
    assert failures("latency-1m", server.url).keys() == {"lower-case header names"}


def test_a_users_profile_gives_the_path_and_the_headers(mock, tmp_path):
    server = mock(lambda connection, request: connection.send(text(total(request))))
    profile = tmp_path / "mine.ini"
    profile.write_text(
        "url = http://localhost/add?a=1\nvalidate = baseline\nrate = 10\nheader = X-Team: blue\n")
    assert failures(profile, server.url, "-H", "X-Run: 7", code=0) == {}
    assert {(request.target[:7], request.headers["x-team"], request.headers["x-run"])
            for request in server.requests} == {("/add?a=", "blue", "7")}


def test_nothing_there_or_nothing_trusted_is_exit_1(serve):
    done = tactus("validate", "echo-10k", f"http://127.0.0.1:{free_port()}", code=1)
    assert "refused" in done.stderr and done.stdout == ""
    complaint = tactus("validate", "echo-10k", serve().tls_url, code=1).stderr
    assert "add -k" in complaint and "--cacert" in complaint


def test_the_wrong_scheme_is_named(serve):
    server = serve()
    done = tactus("validate", "echo-10k", f"https://127.0.0.1:{server.port}", code=1)
    assert "try http://" in done.stderr
    done = tactus("validate", "echo-10k", f"http://127.0.0.1:{server.tls_port}", code=3)
    assert done.stdout.count('status 400 and "this port speaks TLS: use https://"') == 9


def test_an_interrupt_ends_it(mock):
    server = mock(lambda connection, request: None)
    with start("validate", "echo-10k", server.url, "-T", "10m") as process:
        wait_until(lambda: server.requests)
        assert process.stop(signal.SIGINT).code == 130


def test_bad_input(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    (tmp_path / "none.ini").write_text("rate = 10\n")
    for words, named in (([], "PROFILE"), (["no-such", url], "no-such"),
                         ([tmp_path / "none.ini", url], "no contract"),
                         (["echo-10k", url.replace("http", "ws")], "http")):
        done = tactus("validate", *words, code=2)
        assert named in done.stderr and done.stderr.count("\n") == 1

"""What ends a connection, what may be sent again, and what a server may ask of TLS."""

import ssl

import pytest
from harness import answer, causes, response, run, tactus


def requests_on_each_connection(server):
    return [len(connection.requests) for connection in server.connections if connection.requests]


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize("option, name, text", [
    ("-H", None, "Connection: close"),
    ("-H", None, "connection: TE, CLOSE"),
    ("--mix", "a.http", "POST /\nConnection: Close\n\nx\n"),
    ("--raw", "a.txt", "POST / HTTP/1.1\nHost: a\nCONNECTION: close\nContent-Length: 0\n\n"),
    ("--raw", "a.txt", "GET / HTTP/1.0\n\n"),
    ("-s", "a.lua", 'wrk.headers["Connection"] = "close"'),
    ("-s", "a.lua", 'function request() return wrk.format("POST", "/", {connection="close"}) end'),
], ids=["header", "list", "mix", "raw", "http-1.0", "static-script", "script"])
def test_nothing_follows_a_request_that_says_close(mock, tmp_path, option, name, text, depth):
    server = mock()
    if name:
        (tmp_path / name).write_text(text)
    result = run("-c1", "-n8", f"-p{depth}", option, tmp_path / name if name else text, server.url)
    assert result["ledger"]["ok"] == 8
    assert requests_on_each_connection(server) == [1] * 8


def test_a_scripts_pipeline_moves_on_after_a_request_that_says_close(mock, tmp_path):
    server = mock()
    (tmp_path / "a.lua").write_text("""function request()
        return wrk.format("POST", "/last", {Connection="close"}) .. wrk.format("POST", "/next")
    end""")
    result = run("-c1", "-n8", "-s", tmp_path / "a.lua", server.url)
    assert result["ledger"]["ok"] == len(server.requests) == 8
    assert all(request.target == "/next"
               for connection in server.connections for request in connection.requests[:-1])


def test_http_1_0_may_ask_to_keep_its_connection(mock, tmp_path):
    server = mock()
    (tmp_path / "a.txt").write_text("GET / HTTP/1.0\nConnection: Keep-Alive\n\n")
    run("-c1", "-n8", "--raw", tmp_path / "a.txt", server.url)
    assert requests_on_each_connection(server) == [8]


def test_posts_behind_a_response_with_two_framings_are_sent_once(mock):
    server = mock(answer(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n"
                         b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"))
    result = run("-c1", "-n40", "-p8", "-b", "order", server.url)
    assert result["ledger"]["ok"] == len(server.requests) == 40
    assert max(requests_on_each_connection(server)) <= 8


def test_a_2xx_to_connect_ends_with_its_head(mock):
    server = mock(answer(b"HTTP/1.1 200 Connection established\r\n\r\nSSH-2.0-behind\r\n"))
    result = run("-c1", "-n5", "-m", "CONNECT", server.url)
    assert result["ledger"]["ok"] == 5
    assert requests_on_each_connection(server) == [1] * 5


def test_a_folded_length_frames_the_body(mock):
    server = mock(answer(b"HTTP/1.1 200 OK\r\nContent-Length:\r\n 2\r\n\r\nok"))
    assert run("-c1", "-n5", "--expect-body", "ok", server.url)["ledger"]["ok"] == 5
    assert requests_on_each_connection(server) == [5]


def body_without_a_length(notifies):
    def handler(connection, request):
        connection.send(b"HTTP/1.1 200 OK\r\n\r\n" + request.body)
        if notifies:
            connection.socket.unwrap()
        connection.close()
    return handler


@pytest.mark.parametrize("records", ["evp", "libssl"])
@pytest.mark.parametrize("notifies", [True, False])
def test_a_tls_body_without_a_length_needs_close_notify(mock, certificates, records, notifies):
    server = mock(body_without_a_length(notifies), tls=certificates.server_context())
    result = run("-kc1", "-n3", "-b", "x", "--tls-records", records, server.url,
                 code=0 if notifies else 1)
    assert causes(result) == ({} if notifies else {"truncated": 3})


@pytest.mark.parametrize("notifies", [True, False])
def test_validation_needs_close_notify_too(mock, certificates, notifies):
    server = mock(body_without_a_length(notifies), tls=certificates.server_context())
    done = tactus("validate", "echo-10k", "-k", server.url, code=3)
    assert done.stdout.startswith("pass") == notifies


def test_a_server_may_ask_for_the_certificate_after_the_request(mock, certificates):
    context = certificates.server_context()
    context.verify_mode, context.post_handshake_auth = ssl.CERT_REQUIRED, True

    def ask(connection, _request):
        if len(connection.requests) == 1:
            connection.socket.verify_client_post_handshake()
        connection.send(response())
        names.append(connection.socket.getpeercert())

    names = []
    server = mock(ask, tls=context)
    result = run("-kc1", "-n3", "--cert", certificates.client_cert,
                 "--key", certificates.client_key, server.url)
    assert result["ledger"]["ok"] == 3
    assert names[0] is None
    assert names[1]["subject"] == ((("commonName", "client"),),)

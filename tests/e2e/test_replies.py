"""Which whole responses are ok, and what --debug shows of any response."""

import h2.config
import h2.connection
import h2.events
import pytest

from harness import answer, causes, response, run, tactus

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"


def debug(*args):
    return tactus("--debug", *args, code=(0, 1, 3)).stdout


def http2_server(fields, body, trailers):
    """For a mock's on_connect: gives every request this response."""
    def serve(connection):
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        peer.initiate_connection()
        while True:
            for event in peer.receive_data(connection.read_some()):
                if isinstance(event, h2.events.StreamEnded):
                    peer.send_headers(event.stream_id, fields, end_stream=not (body or trailers))
                    if body:
                        peer.send_data(event.stream_id, body, end_stream=not trailers)
                    if trailers:
                        peer.send_headers(event.stream_id, trailers, end_stream=True)
            connection.send(peer.data_to_send())
    return serve


@pytest.mark.parametrize("status, options, ok", [
    (201, [], 3), (304, [], 3), (301, [], 0), (302, [], 0), (307, [], 0),
    (302, ["--expect-status", "2xx,3xx"], 3)])
def test_a_redirect_is_ok_only_when_expected(mock, status, options, ok):
    server = mock(answer(response(b"", status, {"Location": "/login"})))
    result = run("-n3", "-c1", *options, server.url)
    assert (result["ledger"]["ok"], result["ledger"]["bad_response"]) == (ok, 3 - ok)


def test_a_redirect_is_explained_with_its_masked_location(mock):
    server = mock(answer(response(b"", 302, {"location": "https://sso/login?state=sesame"})))
    assert run("-n3", "-c1", server.url)["error_details"] == {
        "status": "a 302 redirect to https://sso/login?state=***; "
                  "--expect-status 2xx,302 accepts it"}


GRPC = [(":status", "200"), ("content-type", "application/grpc+proto")]
MESSAGE = b"\0\0\0\0\0"


@pytest.mark.parametrize("fields, body, trailers, detail", [
    (GRPC, MESSAGE, [("grpc-status", "0")], None),
    (GRPC + [("grpc-status", "0")], b"", [], None),
    ([GRPC[0], ("content-type", "application/grpc-web")], MESSAGE, [], None),
    (GRPC, MESSAGE, [("grpc-status", "14"), ("grpc-message", "try%20later")],
     "grpc-status 14 UNAVAILABLE: try later"),
    (GRPC + [("grpc-status", "12")], b"", [], "grpc-status 12 UNIMPLEMENTED"),
    (GRPC, MESSAGE, [("grpc-status", "256")], "grpc-status 2 UNKNOWN"),
    (GRPC, MESSAGE, [], "the response has no grpc-status"),
])
def test_a_grpc_call_is_ok_only_with_status_zero(mock, fields, body, trailers, detail):
    server = mock(on_connect=http2_server(fields, body, trailers))
    result = run("-n3", "-c1", "--http2", server.url)
    assert causes(result) == ({"grpc_status": 3} if detail else {})
    assert result["error_details"].get("grpc_status") == detail


@pytest.mark.parametrize("code, ok", [(0, 3), (8, 0)])
def test_a_grpc_status_counts_in_the_trailers_of_chunks(mock, code, ok):
    server = mock(answer(CHUNKED + b"Content-Type: application/grpc\r\n\r\n"
                         b"1\r\na\r\n0\r\ngrpc-status: %d\r\n\r\n" % code))
    assert run("-n3", "-c1", server.url)["ledger"]["ok"] == ok


@pytest.mark.parametrize("reply, shown", [
    (b"HTTP/1.1 200 OK\r\nA: b\r\nno colon \x1b here\r\nSet-Cookie: a=b\r\n\r\nrest",
     "< HTTP/1.1 200 OK\n< A: b\n< no colon \\x1b here\n< Set-Cookie: ***\n<\n< rest\n"),
    (b"SSH-2.0-OpenSSH\r\n", "< SSH-2.0-OpenSSH\n"),
    (CHUNKED + b"\r\n2\r\nab\r\nzz\r\n", "<\n< 2\n< ab\n< zz\n"),
    (b"HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + response(b"hi"),
     "< HTTP/1.1 103 Hints\n< Link: </a>\n<\n"
     "< HTTP/1.1 200 Status\n< Content-Length: 2\n<\n< hi\n\n"),
], ids=["malformed line", "not HTTP", "malformed chunk", "interim"])
def test_debug_shows_all_that_arrived(mock, reply, shown):
    assert shown in debug(mock(answer(reply)).url)


@pytest.mark.parametrize("chunks, body", [(b"1\r\na\r\n1\r\nb\r\n", "< ab\n"), (b"", "")])
def test_debug_shows_the_trailers_of_chunks(mock, chunks, body):
    server = mock(answer(CHUNKED + b"\r\n" + chunks + b"0\r\nX-Sum: 7\r\nX-Token: a\r\n\r\n"))
    assert f"chunked\n<\n{body}< X-Sum: 7\n< X-Token: ***\n\n" in debug(server.url)


def test_debug_shows_the_trailers_of_a_stream(mock):
    server = mock(on_connect=http2_server([(":status", "200"), ("a", "b")], b"hi", [("sum", "7")]))
    assert "< HTTP/2 200\n< a: b\n<\n< hi\n< sum: 7\n" in debug("--http2", server.url)


def test_debug_shows_why_a_websocket_was_refused(mock):
    server = mock(answer(response(b"who are you", 403)))
    assert "< HTTP/1.1 403 Status\n< Content-Length: 11\n<\n< who are you\n" in debug(
        server.url.replace("http", "ws"))

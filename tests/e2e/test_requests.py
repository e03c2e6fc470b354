"""What is sent for one request, and the checks of what comes back."""

import json

import pytest

from harness import answer, causes, response, run, tactus


def test_the_default_request_is_minimal(mock):
    server = mock()
    run("-n1", server.url + "/a b?x[0]=1#top")
    assert server.requests[0].head == (
        f"GET /a%20b?x[0]=1 HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n\r\n".encode())


def test_headers_replace_defaults_and_come_from_files(mock, tmp_path):
    server = mock()
    (tmp_path / "h").write_bytes(b"\xef\xbb\xbf# ours\r\nX-A: 1\r\n\r\nX-A:2\r\n")
    run("-n1", "-H", "hOsT: site", "-H", f"@{tmp_path}/h", "-m", "PUT",
        server.url.replace("//", "//me:p%40ss@"))
    assert server.requests[0].fields == [
        ("Host", "site"), ("X-A", "1"), ("X-A", "2"), ("Authorization", "Basic bWU6cEBzcw=="),
        ("Content-Length", "0")]


@pytest.mark.parametrize("options, body", [
    (["-b", "@@x"], b"@x"),
    (["-b", "abc", "-H", "content-length: 3"], b"abc"),
    (["-b", "abc", "-H", "Transfer-Encoding: chunked"], b"abc"),
    (["-b", "{SEQ:1000}", "-H", "Content-Length: 1"], b"1000"),
])
def test_a_body_is_posted_with_one_true_framing(mock, options, body):
    server = mock()
    run("-n1", *options, server.url)
    [request] = server.requests
    assert (request.method, request.body, len(request.fields)) == ("POST", body, 2)


@pytest.mark.parametrize("options, words", [
    (["-H", "Cookie: hunter2\r\nX: y"], "line break"),
    (["-H", "Authorization hunter2"], "Name: value"),
    (["-m", "GET /"], "not a method"),
    (["-b", "abc", "-H", "Content-Length: 5"], "3 bytes"),
    (["-b", "abc", "-H", "Transfer-Encoding: gzip"], "chunked"),
    (["-b", "@/no/such/file"], "/no/such/file"),
    (["-b", "{RAND:9:1}"], "min is greater"),
    (["-b", "{CSV:user}"], "--data"),
    (["--expect-status", "20"], "'20'"),
    (["--expect-echo"], "needs a body"),
    (["--http2", "-H", "Upgrade: x"], "--http2"),
])
def test_bad_input_is_one_line_before_any_load(mock, options, words):
    server = mock()
    done = tactus(*options, server.url, code=2)
    assert words in done.stderr and done.stderr.count("\n") == 1 and "hunter2" not in done.stderr
    assert not server.connections


def test_credentials_appear_in_no_output(mock):
    server = mock(answer(response(b'{"token":"hunter2"}', headers={"Set-Cookie": "s=hunter2"})))
    options = ["-H", "X-Api-Key: hunter2", "-b", '{"password":"hunter2"}',
               server.url.replace("//", "//me:hunter2@") + "/?access_token=hunter2"]
    for form in (["--debug"], ["-n1"], ["-n1", "--format", "json"]):
        done = tactus(*form, *options)
        assert "hunter2" not in done.stdout + done.stderr and "bWU6" not in done.stdout


def test_debug_masks_a_credential_that_the_server_repeats(mock):
    server = mock(answer(response(b"no such key hunter2!", headers={"X-Seen": "hunter2"})))
    shown = tactus("--debug", "-H", "Authorization: Bearer hunter2", server.url).stdout
    assert "no such key ***!" in shown and "hunter2" not in shown


@pytest.mark.parametrize("option", ["-R", "-T", "--format", "-s", "--mix", "--expect-status"])
def test_a_url_that_an_option_takes_for_its_value_is_quoted_masked(mock, option):
    url = mock().url
    done = tactus(url, option, url.replace("//", "//me:hunter2@") + "/?token=hunter2", code=2)
    assert "hunter2" not in done.stderr


def test_a_token_without_a_header_name_is_not_quoted(mock):
    assert "hunter2" not in tactus("-H", "hunter2", mock().url, code=2).stderr


@pytest.mark.parametrize("text, options", [
    ("p\n%s\n", ["-b", '{"password": "{CSV:p}"}', "--data"]),
    ("p\n%s\n", ["-b", "a=b&token={CSV:p}", "--data"]),
    ("password=%s", ["-b"]),
    ("wrk.headers['Authorization'] = 'Bearer %s'", ["-s"]),
])
def test_no_digest_depends_on_a_credential(mock, tmp_path, text, options):
    def described(secret):
        (tmp_path / "f").write_text(text % secret)
        value = "@f" if options == ["-b"] else "f"
        return run("-n1", "-c1", *options, value, mock().url, cwd=tmp_path)["config"]["request"]
    assert described("one") == described("another")


@pytest.mark.parametrize("options, ok", [
    ([], 0), (["--expect-status", "200,4xx"], 4),
    (["--expect-status", "404", "--expect-body", "not here"], 4),
    (["--expect-status", "404", "--expect-body", "not her"], 0),
    (["--expect-status", "404", "--expect-contains", "t h"], 4),
    (["--expect-status", "404", "--expect-contains", "there"], 0),
])
def test_checks_see_through_chunks(mock, options, ok):
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in b"not here")
    head = b"HTTP/1.1 404 x\r\nTransfer-Encoding: chunked\r\n\r\n"
    server = mock(answer(head + chunks + b"0\r\n\r\n"))
    assert run("-n4", "-c2", *options, server.url)["ledger"]["ok"] == ok


def cached(request):
    return response(request.connection.requests[0].body)


def zeros(request):
    return response(bytes(len(request.body)))


def rarely_corrupt(request):
    body = bytearray(request.body)
    body[7777] ^= request.index % 1000 == 500
    return response(bytes(body))


@pytest.mark.threaded
@pytest.mark.parametrize("reply, count, wrong, words", [
    (cached, 50, 48, "offset"), (zeros, 50, 50, "offset"),
    (rarely_corrupt, 2000, 2, "offset 7777"),
])
def test_a_false_echo_is_caught_under_load(mock, reply, count, wrong, words):
    server = mock(lambda connection, request: connection.send(reply(request)))
    result = run("-n", count, "-c2", "-t2", "-T20", "--body-random", "10KiB", "--expect-echo",
                 server.url)
    if reply is cached:
        wrong = count - sum(1 for connection in server.connections if connection.requests)
    assert causes(result) == {"mismatch": wrong} and result["errors"]["mismatch"] == wrong
    assert words in json.dumps(result)
    assert len({request.body for request in server.requests}) == count


def test_random_bodies_differ_between_runs_unless_seeded(mock):
    server = mock()
    for seed in ([], [], ["--seed", 7], ["--seed", 7]):
        run("-n1", "--body-random", 64, *seed, server.url)
    bodies = [request.body for request in server.requests]
    assert len(set(bodies)) == 3 and bodies[2] == bodies[3]


def test_the_echo_of_nginx_passes(nginx):
    server = nginx("location /echo { client_body_buffer_size 64k; echo_read_request_body;"
                   " echo_request_body; }")
    result = run("-n300", "-c4", "-T20", "-k", "--body-random", "10KiB", "--expect-echo",
                 server.tls_url + "/echo")
    assert result["ledger"]["ok"] == 300

"""Checks of JSON and headers, compressed bodies, and --follow, for a run without a journey."""

import gzip
import json
import random
import zlib

import brotli
import pytest
import zstandard

from harness import answer, causes, response, run, tactus

BODY = json.dumps({"status": "ok", "id": 12345678901234567890123, "items": [{"n": 1.5}, {"n": 2}],
                   "pad": random.Random(1).randbytes(40_000).hex(), "last": "é"}).encode()
CODINGS = {
    "gzip": gzip.compress, "X-GZIP": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "deflate": zlib.compress, "Deflate": lambda data: zlib.compress(data)[2:-4],
    "br": lambda data: brotli.compress(data, quality=1), "identity, zstd": zstandard.compress}


def detail(result):
    (words,) = filter(None, result["error_details"].values())
    return words


def encoded(coding, data):
    return answer(response(data, headers={"Content-Encoding": coding}))


def test_checks_of_json_and_headers(mock):
    server = mock(answer(response(BODY, headers={"X-Cache": "HIT from edge", "x-cache": "MISS"})))
    passing = ["--expect-json", "$.status == ok", "--expect-json", "$.items[-1].n >= 2",
               "--expect-header", "x-CACHE: MISS", "--expect-header", "X-Cache contains HIT"]
    assert run("-n3", *passing, server.url)["ledger"]["ok"] == 3
    for option, check, words in [
        ("--expect-json", "$.id == 12345678901234567890124", "$.id: the value is not as expected"),
        ("--expect-json", "$.nothing != 1", "$.nothing: the body has no such value"),
        ("--expect-header", "X-Cache: HIT", "X-Cache: the value is not as expected"),
        ("--expect-header", "ETag", "ETag: the response has no such header"),
    ]:
        result = run("-n3", *passing, option, check, server.url)
        assert causes(result) == {"mismatch": 3} and detail(result) == words


def test_json_that_breaks_off_after_the_value_fails(mock):
    result = run("-n2", "--expect-json=$.status==ok", mock(answer(response(BODY[:99]))).url)
    assert causes(result) == {"mismatch": 2} and "not JSON" in detail(result)


def test_a_check_is_part_of_the_load_but_its_value_is_not_stored(mock):
    server = mock(answer(response(BODY)))
    one, other = (run("-n1", "--expect-json", f"$.status != {word}", server.url)
                  for word in ("marmalade", "porridge"))
    assert one["config"] != other["config"] and "marmalade" not in json.dumps(one)


@pytest.mark.parametrize("option, check, words", [
    ("--expect-json", "status == 1", "must begin with '$'"),
    ("--expect-json", "$.a = 1", "$.path == VALUE"),
    ("--expect-json", "$.a == {RAND:1:9}", "journey"),
    ("--expect-header", "X-A = 1", "Name: VALUE"),
])
def test_a_bad_check_is_refused_before_any_load(mock, option, check, words):
    server = mock()
    done = tactus("-n1", option, check, server.url, code=2)
    assert option in done.stderr and words in done.stderr and not server.connections


@pytest.mark.parametrize("coding", CODINGS)
def test_a_compressed_body_is_checked(mock, tmp_path, coding):
    (tmp_path / "body").write_bytes(BODY)
    data = CODINGS[coding](BODY)
    server = mock(lambda connection, request: encoded(
        coding, data[:-3] if request.index == 1 else data)(connection, request))
    result = run("-n4", "-c1", "--expect-json=$.last == é", f"--expect-body=@{tmp_path}/body",
                 server.url)
    assert causes(result) == {"mismatch": 1}
    assert detail(result) == "the compressed body is cut short"
    assert result["bytes"] < 4 * len(BODY)


@pytest.mark.parametrize("coding", ["gzip", "br", "identity, zstd"])
def test_a_body_that_inflates_past_the_limit_fails_only_if_it_is_read(mock, coding):
    server = mock(encoded(coding, CODINGS[coding](bytes(17 << 20))))
    assert causes(run("-n1", "--expect-contains=x", server.url)) == {"too_large": 1}
    assert run("-n1", "--expect-header=Content-Encoding", server.url)["ledger"]["ok"] == 1


@pytest.mark.parametrize("header, coding", [
    ("Content-Encoding", "compress"), ("Content-Encoding", "gzip, gzip"),
    ("Transfer-Encoding", "gzip, chunked")])
def test_a_body_in_another_coding_is_never_passed_unread(mock, header, coding):
    chunked = "" if "chunked" in coding else "Transfer-Encoding: chunked\r\n"
    server = mock(answer(
        f"HTTP/1.1 200 OK\r\n{header}: {coding}\r\n{chunked}\r\n2\r\nok\r\n0\r\n\r\n".encode()))
    result = run("-n1", "--expect-body=ok", server.url)
    assert causes(result) == {"mismatch": 1} and "cannot be checked" in detail(result)


@pytest.mark.parametrize("protocol", [[], ["--http2"]], ids=["http1", "http2"])
def test_nginx_compresses_and_redirects(nginx, protocol):
    server = nginx("""
        location = /old { return 301 /new; }
        location = /new {
            gzip on; gzip_types *; gzip_min_length 1; gzip_http_version 1.0;
            return 200 '{"host": "$host"}'; }""", listen="http2")
    result = run("-R500", "-n20", "-k", "--follow", "--compressed", "-HHost: shop.example",
                 "--expect-json=$.host == shop.example", "--expect-header=Content-Encoding: gzip",
                 *protocol, server.tls_url + "/old", "-T60")
    assert result["ledger"]["ok"] == result["connections"]["redirects"] == 20


def redirect_to(location, status=302):
    return response(b"moved", status, {"Location": location})


@pytest.mark.parametrize("status, method, then", [
    (301, "PUT", "PUT"), (302, "DELETE", "DELETE"), (303, "PUT", "GET"), (307, "POST", "POST")])
def test_a_redirect_keeps_or_drops_the_method_and_body(mock, status, method, then):
    server = mock(lambda connection, request: connection.send(
        redirect_to("/b", status) if request.target == "/a" else response()))
    run("-n2", "-c1", "--follow", "--chunked", "-m", method, "-b", "n={SEQ:1}", "--expect-body=ok",
        server.url + "/a")
    assert [(request.method, request.body) for request in server.requests] == [
        pair for body in (b"n=1", b"n=2")
        for pair in [(method, body), (then, body if then == method else b"")]]


def test_redirects_have_a_limit(mock):
    server = mock(answer(redirect_to("again")))
    result = run("-n2", "--follow", server.url)
    assert causes(result) == {"redirect": 2} and len(server.requests) == 2 * 21
    assert "limit of 20" in detail(result)


def test_a_redirect_takes_no_load_to_an_origin_that_the_run_does_not_name(mock):
    other = mock()
    for location, words in [
        (f"{other.url}/?ticket=s3cr3t-ticket", "does not name that origin"),
        (f"//127.0.0.1:{{port}}@127.0.0.1:{other.port}/", "does not name that origin"),
        ("https://127.0.0.1:{port}/", "does not name that origin"),
        ("ftp://127.0.0.1:{port}/", "not an http"),
    ]:
        server = mock(lambda connection, _, location=location: connection.send(
            redirect_to(location.format(port=connection.local[1]))))
        result = run("-n2", "--follow", server.url)
        assert causes(result) == {"redirect": 2} and words in detail(result)
        assert len(server.requests) == 2 and "s3cr3t" not in json.dumps(result)
    assert not other.connections


def test_debug_shows_each_hop_and_the_inflated_body(mock):
    server = mock(lambda connection, request: connection.send(
        redirect_to("/b") if request.target == "/a" else
        response(gzip.compress(b"plain words"), headers={"Content-Encoding": "gzip"})))
    shown = tactus("--debug", "--follow", server.url + "/a").stdout
    places = [shown.index(text) for text in ("> GET /a", "< moved", "Redirect 1", "> GET /b",
                                             "< plain words")]
    assert places == sorted(places)

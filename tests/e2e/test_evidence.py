"""Single requests: `slowest` and `failures`, --trace, --save-failures and --log."""

import collections
import datetime
import gzip
import json
import os
import re
import stat
import time

import pytest
from grpc_server import GrpcServer
from harness import (ROOT, answer, free_port, parse_result, response, run, strict_json, tactus)
from harness.quic import Caddy
from test_http2 import END_STREAM, fields, scripted

PARENT = re.compile(r"00-([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-01")


def every_third_fails(connection, request):
    connection.send(response(status=503 if request.index % 3 == 2 else 200))


def lines_of(path):
    return [strict_json(line) for line in path.read_text().splitlines()]


def id_in(pairs):
    (value,) = [value for name, value in pairs if name.lower() == "traceparent"]
    return PARENT.fullmatch(value)[1]


def saved_texts(folder):
    return [path.read_text() for path in sorted(folder.iterdir())]


# The lists.

def test_the_lists_name_the_requests_that_the_server_held_up_or_failed(mock, tmp_path):
    def handler(connection, request):
        if request.index == 4:
            connection.drain()
        every_third_fails(connection, request)

    server, saved, began = mock(handler), tmp_path / "run.json", time.time()
    tactus("-n30", "-c1", "-T1s", "--trace", "-o", saved, server.url)
    result, ids = parse_result(saved.read_text()), [id_in(each.fields) for each in server.requests]
    first = result["slowest"][0]
    assert (first["cause"], first["status"], first["trace_id"]) == ("timeout", None, ids[4])
    assert first["latency_us"] == result["latency_us"]["max"] and len(result["slowest"]) == 10
    assert began <= datetime.datetime.fromisoformat(first["time"]).timestamp() <= time.time()
    assert [(each["trace_id"], each["status"]) for each in result["failures"]] == [
        (ids[index], None if index == 4 else 503) for index in (2, 4, 5, 8, 11, 14)]
    text = tactus("report", saved).stdout
    assert re.search(r"Slowest +1.00 s at \S+ s: timed out", text) and ids[4] in text
    assert re.search(r"First bad +at \S+ s: 503, unexpected status", text)


def test_a_result_from_before_the_lists_has_none():
    shards = (ROOT / "tests/fixtures/schema-1").glob("shard-*.json")
    merged = strict_json(tactus("merge", "--format", "json", *shards).stdout)
    assert (merged["slowest"], merged["failures"], merged["log"]) == ([], [], None)


@pytest.mark.threaded
def test_shards_and_threads_merge_and_never_share_an_id(mock, tmp_path):
    server = mock(every_third_fails)
    for index in range(2):
        tactus("-n60", "-c4", "-t2", "--seed=1", "--trace", "--shard", f"{index}/2", "-o",
               tmp_path / "{shard}.json", "--log", tmp_path / "{shard}.jsonl",
               "--save-failures", tmp_path / "failures-{shard}", server.url)
        assert len(saved_texts(tmp_path / f"failures-{index}")) == 5
    merged = strict_json(
        tactus("merge", "--format", "json", *tmp_path.glob("*.json"), code=None).stdout)
    lines = lines_of(tmp_path / "0.jsonl") + lines_of(tmp_path / "1.jsonl")
    ids = {id_in(request.fields) for request in server.requests}
    assert len(ids) == 60 and {line["trace_id"] for line in lines} == ids
    assert merged["log"] == {"lines": 60, "dropped": 0}
    assert all(each in lines for each in merged["slowest"] + merged["failures"])
    assert [each["latency_us"] for each in merged["slowest"]] == sorted(
        (line["latency_us"] for line in lines), reverse=True)[:10]
    assert [each["at_s"] for each in merged["failures"]] == sorted(
        line["at_s"] for line in lines if line["cause"])[:5]


# --trace

FILES = {
    "mix.http": "GET /a\nTraceParent: mine\n\n###\nPOST /b\n\n{SEQ:1}\n",
    "request.raw": "GET / HTTP/1.1\r\nHost: a\r\ntraceparent: mine\r\n\r\n",
    "script.lua": 'request = function() return wrk.format("POST", "/", {traceparent="x"}, "b") end',
    "access.log": '1.2.3.4 - - [10/Oct/2020:13:55:36 +0000] "GET /a HTTP/1.1" 200 5\n' * 6,
}


@pytest.mark.parametrize("words", [
    "-n6 -c1 -p3", "-n6 -R1000 -c6 --chunked -b text", "-n6 -H traceparent:mine",
    "-n6 --mix mix.http", "-n3 --journey mix.http", "-n6 --raw request.raw", "-n6 -s script.lua",
    "--replay access.log --speed 100 -H traceparent:mine", "-n6 --proxy {url}"])
def test_each_workload_sends_one_traceparent_and_reports_its_id(mock, tmp_path, words):
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())
    server = mock()
    result = run("--trace", *words.format(url=server.url).split(), server.url, cwd=tmp_path)
    ids = [id_in(request.fields) for request in server.requests]
    assert len(set(ids)) == len(ids) == result["ledger"]["ok"] > 0
    assert {each["trace_id"] for each in result["slowest"]} - {None} == set(ids)
    assert all(request.body for request in server.requests if request.method == "POST")


def test_a_redirect_keeps_the_id_and_the_users_cookies(mock, tmp_path):
    def handler(connection, request):
        headers = {"Set-Cookie": f"a={request.index}", "Location": "/end"}
        connection.send(response(status=302 if request.target == "/go" else 200, headers=headers))

    (tmp_path / "j.http").write_text("GET /\n\n###\nGET /go\ntraceparent: mine\nX-After: 1\n")
    server = mock(handler)
    run("--trace", "-n1", "--journey", tmp_path / "j.http", server.url)
    first, second, hop = server.requests
    assert id_in(first.fields) != id_in(second.fields) == id_in(hop.fields)
    assert sorted(hop.fields) == sorted(
        (name, "a=1" if name == "Cookie" else value) for name, value in second.fields)


def test_http2_carries_the_id(mock):
    server = scripted(mock, lambda _, stream: fields(stream.id, (":status", "200"),
                                                     flags=END_STREAM))
    result = run("--trace", "--http2", "-n8", "-c1", "--streams=4", server.url)
    assert sorted(each["trace_id"] for each in result["slowest"]) == sorted(
        id_in(stream.fields) for stream in server.streams)


def test_http3_carries_the_id(mock, certificates, tmp_path):
    server = mock()
    proxy = {"handler": "reverse_proxy", "upstreams": [{"dial": f"127.0.0.1:{server.port}"}]}
    with Caddy(tmp_path, certificates, proxy) as caddy:
        result = run("--trace", "--http3", "-k", "-n4", "-c1", "-b", "text", caddy.url)
    assert [request.body for request in server.requests] == [b"text"] * 4
    assert sorted(each["trace_id"] for each in result["slowest"]) == sorted(
        id_in(request.fields) for request in server.requests)


def test_debug_shows_the_id_and_writes_no_file(mock, tmp_path):
    server = mock(answer(response(status=500)))
    done = tactus("--debug", "--trace", "--log=log", "--save-failures=failures", server.url,
                  cwd=tmp_path, code=3)
    assert f"> traceparent: {server.requests[0].headers['traceparent']}\n" in done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words, complaint", [
    ("--trace --ws", "--trace cannot be used with a WebSocket"),
    ("--log-only failed", "--log-only needs --log"),
    ("--log x --log-only slower=soon", "neither failed nor slower=T"),
    ("--log x -o x", "both name x"),
    ("--save-failures /dev/null", "--save-failures: cannot write in /dev/null"),
    ("find --log x", "--log"), ("bench latency-10k --log x", "--log")])
def test_what_cannot_work_is_refused_by_name(mock, tmp_path, words, complaint):
    server = mock()
    assert complaint in tactus(*words.split(), server.url, cwd=tmp_path, code=2).stderr
    assert not server.connections


# --save-failures

def test_saved_failures_are_masked_and_no_body_enters_a_result(mock, tmp_path):
    def handler(connection, request):
        if request.target == "/login":
            return connection.send(response(b'{"ticket": "plain words"}',
                                            headers={"Set-Cookie": "crumb=biscuit"}))
        body = b"out of stock \x1b[2J shortbread " + request.head + request.body
        connection.send(response(gzip.compress(body), 500, {
            "Content-Encoding": "gzip", "Set-Cookie": "next=shortbread", "X-Why": "busy"}))

    (tmp_path / "rows.csv").write_text("who\nalice & co\n")
    (tmp_path / "j.http").write_text(
        "# @capture ticket json $.ticket\nGET /login\n\n###\n# @name ../../order\n"
        "POST /u/{CSV:who}/{{shop}}?key=opensesame\nAuthorization: Bearer letmein\n"
        'Content-Type: application/json\n\n{"password": "hunter2", "a": "{{ticket}}", "n": 7}\n')
    server = mock(handler)
    tactus("-n1", "--journey=j.http", "--data=rows.csv", "--var=shop=corner", "--trace", "-o",
           "run.json", "--html=run.html", "--log=log", "--save-failures=failures", server.url,
           cwd=tmp_path)
    (path,) = (tmp_path / "failures").iterdir()
    assert re.fullmatch(r"\d{8}T\d{6}Z-status-1\.txt", path.name)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    text = path.read_text()
    for shown in ("> POST /u/{CSV:who}/{{shop}}?key=*** ", '"n": 7', "< HTTP/1.1 500 Status",
                  "< X-Why: busy", r"< out of stock \x1b[2J", "../../order", "line 2",
                  "> traceparent: " + server.requests[1].headers["traceparent"]):
        assert shown in text
    others = "".join((tmp_path / name).read_text() for name in ("run.json", "run.html", "log"))
    for secret in ("alice", "corner", "opensesame", "letmein", "hunter2", "plain words", "biscuit",
                   "shortbread"):
        assert secret not in text + others
    assert "out of stock" not in others


@pytest.mark.parametrize("sent, cause, shown", [
    (b"HTTP/1.1 200 OK\r\nno colon here\r\n\r\n", "malformed", "< no colon here"),
    (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf", "truncated", "< half"),
    (response(b"word " * 200_000, 500), "status", "1,000,000 bytes in all"),
    (b"", "closed", "> GET /")], ids=lambda value: str(value)[:9])
def test_a_file_holds_what_came_up_to_a_limit(mock, tmp_path, sent, cause, shown):
    def handler(connection, _request):
        connection.send(sent)
        connection.close()

    run("-n1", "--save-failures", tmp_path, mock(handler).url, code=None)
    (path,) = tmp_path.iterdir()
    assert f"-{cause}-" in path.name and shown in path.read_text()
    assert path.stat().st_size < 20_000


def test_each_file_has_its_own_response_and_replaces_no_other(mock, tmp_path):
    def handler(connection, request):
        connection.send(response(b"answer to " + request.target.encode(), 500))

    server, start = mock(handler), int(time.time())
    taken = tmp_path / time.strftime("%Y%m%dT%H%M%SZ-status-1.txt", time.gmtime(start))
    for second in range(start, start + 60):
        name = time.strftime("%Y%m%dT%H%M%SZ-status-1.txt", time.gmtime(second))
        (tmp_path / name).symlink_to(taken) if second > start else taken.write_text("mine")
    run("-n40", "-c2", "-p4", "--save-failures", tmp_path, server.url + "/{SEQ:1}")
    texts = [text for text in saved_texts(tmp_path) if text != "mine"]
    assert len(texts) == 5 and taken.read_text() == "mine"
    for text in texts:
        assert re.search(r"> GET (/\d+) .*< answer to \1\n", text, re.DOTALL)


def test_a_grpc_call_is_saved_as_json(tmp_path):
    with GrpcServer() as server:
        result = run("--grpc", "kinds.Mirror/Say", "-b", '{"text": "hi"}', "--trace", "-n1",
                     "--expect-contains", "bye", "--save-failures", tmp_path, server.url)
    (text,), (failure,) = saved_texts(tmp_path), result["failures"]
    assert '> {"text":"hi","count":0}' in text and '< {"text":"hi","count":0}' in text
    assert failure["grpc_status"] == "OK"
    assert failure["trace_id"] == id_in(server.calls[0].metadata.items())


# --log

@pytest.mark.parametrize("only, counts", [
    ((), {200: 8, 503: 4}), (("failed",), {503: 4}), (("slower=1h",), {}),
    (("slower=1h", "FAILED"), {503: 4}), (("slower=0",), {200: 8, 503: 4})])
def test_the_log_has_a_line_for_each_request_that_is_asked_for(mock, tmp_path, only, counts):
    (tmp_path / "mix.http").write_text('# @name say "hi" \\\nGET /\n\n###\nGET /b\n')
    result = run("-n12", "-c1", "--mix", tmp_path / "mix.http", "--log", tmp_path / "log",
                 *(f"--log-only={word}" for word in only), mock(every_third_fails).url)
    lines = lines_of(tmp_path / "log")
    assert collections.Counter(line["status"] for line in lines) == counts
    assert result["log"] == {"lines": len(lines), "dropped": 0}
    assert {line["entry"] for line in lines} <= {entry["name"] for entry in result["entries"]}


def test_requests_that_were_never_sent_are_logged_too(mock):
    done = tactus("-R1000", "-d0.1s", "-c1", "-T0.5s", "--trace", "--log=-",
                  mock(lambda connection, _: connection.drain()).url, code=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(line["at_s"] for line in lines) == [n / 1000 for n in range(100)]
    unsent = [line for line in lines if line["outcome"] == "unsent"]
    assert len(unsent) >= 99 and {line["trace_id"] for line in unsent} == {None}
    assert re.search(r"Log +100 lines\n", done.stderr)


@pytest.mark.threaded
def test_a_reader_that_takes_nothing_loses_lines_and_nothing_else(serve, cleanup, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    cleanup.callback(os.close, reader)
    done = tactus("-n2000", "--json", "--log", tmp_path / "pipe", serve().url)
    result = parse_result(done.stdout)
    lines = [json.loads(line) for line in os.read(reader, 1 << 22).splitlines()]
    assert result["ledger"]["ok"] == 2000 > len(lines) > 0
    assert result["log"] == {"lines": len(lines), "dropped": 2000 - len(lines)}
    assert f"{2000 - len(lines):,} of 2,000 lines were dropped" in done.stderr


def test_a_reader_that_leaves_does_not_end_the_run(serve, spawn, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    spawn("head", "-n1", tmp_path / "pipe")
    result = run("-n2000", "--log", tmp_path / "pipe", serve().url)
    assert result["ledger"]["ok"] == sum(result["log"].values()) == 2000
    assert result["log"]["dropped"] > 0


def test_a_full_disk_leaves_whole_lines_and_the_result(serve, tmp_path):
    done = tactus("-n2000", "--json", "--log", tmp_path / "log", serve().url, code=1,
                  prefix=("prlimit", "--fsize=100000"))
    result, lines = parse_result(done.stdout), lines_of(tmp_path / "log")
    assert result["ledger"]["ok"] == 2000 and "cannot write" in done.stderr
    assert result["log"] == {"lines": len(lines), "dropped": 2000 - len(lines)}


def test_a_run_without_a_server_leaves_an_older_log(tmp_path):
    (tmp_path / "log").write_text("older")
    tactus("--log", tmp_path / "log", f"http://127.0.0.1:{free_port()}/", code=1)
    assert (tmp_path / "log").read_text() == "older"

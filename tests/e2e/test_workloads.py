"""Lists, mixes, raw files, data and placeholders, as a server sees them."""

import collections
import json
import os
import subprocess
import time
import urllib.parse

import pytest

from harness import ROOT, TACTUS, parse_result, response, run, tactus

AS_SAVED = pytest.mark.parametrize("save", [
    lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
    lambda text: text.replace("\n", "\r")], ids=["clean", "windows", "mac"])


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name
    return write


def scheduled_by_entry(result):
    return {entry["name"]: entry["ledger"]["scheduled"] for entry in result["entries"]}


@pytest.mark.threaded
@pytest.mark.parametrize("pace", [[], ["-R", 400]], ids=["closed", "paced"])
def test_a_mix_is_exact_and_its_numbers_unique_across_threads(mock, file, pace):
    def one_slow_endpoint(connection, request):
        time.sleep(0.01 * (request.target == "/c"))
        connection.send(response())

    server = mock(one_slow_endpoint)
    mix = file("m.http", "# @name a\n# @weight 70\nGET /a\n"
                         "### b\n# @weight 20\nPOST /b\n\n{SEQ:90}\n"
                         "###\n# @weight 10\nPOST /c\n\n{SEQ:90}\n")
    result = run("-n400", "-t4", "-c32", "-T20", *pace, "--mix", mix, server.url)
    assert scheduled_by_entry(result) == {"a": 280, "b": 80, "POST /c": 40}
    if not result["ledger"]["unsent"]:
        assert collections.Counter(r.target for r in server.requests) == {
            "/a": 280, "/b": 80, "/c": 40}
    numbers = sorted(int(r.body) for r in server.requests if r.body)
    assert numbers and numbers == list(range(90, 90 + len(numbers)))


@AS_SAVED
def test_a_mix_as_editors_write_it(mock, file, save):
    server = mock()
    file("part.bin", b"\0\r\n\xff")
    mix = file("m.http", save(f"""@host = {server.url}
@base = {{{{host}}}}/v1
// @name search
{{{{base}}}}/search
    ?q=a b
    &n={{{{ n }}}} HTTP/1.1
# a comment
Authorization: Basic me secret

### upload ###
# @expect 201
# @no-redirect
post {{{{base}}}}/upload HTTP/1.1
Content-Type: multipart/form-data; boundary=x
Content-Length: 1

--x

< ./part.bin
--x--

# the end
@n = 2
###
# @expect contains no
PUT /json

{{"a": {{"n": {{{{n}}}}}},
 "b": 1}}
###
POST /form
Content-Type: application/x-www-form-urlencoded

a=1
  &b=2
###
"""))
    result = run("-n4", "-c1", "--mix", mix)
    assert [(r.method, r.target, r.body) for r in server.requests] == [
        ("GET", "/v1/search?q=a%20b&n=2", b""),
        ("POST", "/v1/upload", b"--x\r\n\r\n\0\r\n\xff\r\n--x--\r\n"),
        ("PUT", "/json", b'{"a": {"n": 2},\n "b": 1}'),
        ("POST", "/form", b"a=1&b=2")]
    assert server.requests[0].headers["authorization"] == "Basic bWU6c2VjcmV0"
    assert [(entry["name"], entry["ledger"]["ok"]) for entry in result["entries"]] == [
        ("search", 1), ("upload", 0), ("PUT /json", 0), ("POST /form", 1)]


@AS_SAVED
def test_a_list_goes_round_in_order(mock, file, save):
    server = mock()
    urls = file("u.txt", save(f"# pages\n/a\n\n  {server.url}/b?n={{SEQ:9}} \n/a\n"))
    result = run("-n6", "-c1", "--urls", urls)
    assert [r.target for r in server.requests] == ["/a", "/b?n=9", "/a", "/a", "/b?n=10", "/a"]
    assert scheduled_by_entry(result) == {"/a": 4, "/b?n={SEQ:9}": 2}


def test_a_long_list_has_a_bounded_number_of_rows(mock, file):
    urls = file("u.txt", "".join(f"/page{i % 900}\n" for i in range(4500)))
    rows = scheduled_by_entry(run("-n100", "--urls", urls, mock().url))
    assert len(rows) == 64 and rows["other"] == 37


@AS_SAVED
def test_raw_files_are_sent_untouched_but_for_line_ends_and_length(mock, file, save):
    server = mock()
    files = [file("a.raw", save("# first\nGET /a HTTP/1.1\nhost:  odd \n")),
             file("b.raw", save("POST /b HTTP/1.1\nContent-Length: 2\n\nhi\n")),
             file("c.raw", save("POST /{RAND:7:007} HTTP/1.1\ncontent-length: 1\n\n{SEQ:9}\n"))]
    result = run("-n6", "-c1", "--raw", ",".join(map(str, files)), server.url)
    fixed = [b"GET /a HTTP/1.1\r\nhost:  odd \r\n\r\n",
             b"POST /b HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"]
    assert [r.head + r.body for r in server.requests] == [
        *fixed, b"POST /007 HTTP/1.1\r\ncontent-length: 1\r\n\r\n9",
        *fixed, b"POST /007 HTTP/1.1\r\ncontent-length: 2\r\n\r\n10"]
    assert scheduled_by_entry(result) == {"a.raw": 2, "b.raw": 2, "c.raw": 2}


@pytest.mark.parametrize("rows", [
    'id,full name\n1,"é ""a""/b&c\\;,"\n2,\n',
    '\ufeff;;\r\nID; Full Name ;\r\n1;"é ""a""/b&c\\;,";\r\n;;\r\n\r\n2;;\r\n',
    'sep=\t\nid\tfull name\n1\t"é ""a""/b&c\\;,"\n2\t'])
def test_data_is_escaped_for_where_it_lands(mock, file, rows):
    server = mock()
    run("-n3", "-c1", "--data", file("d.csv", rows), "-H", "X-Name: {CSV:full name}",
        "-b", '{"id": {CSV:id}, "name": "{CSV:full name}"}', server.url + "/{CSV:full name}")
    first = (1, 'é "a"/b&c\\;,')
    for request, (number, name) in zip(server.requests, [first, (2, ""), first], strict=True):
        assert request.target == "/" + urllib.parse.quote(name, safe="")
        assert request.headers["x-name"].encode("latin-1").decode() == name
        assert json.loads(request.body) == {"id": number, "name": name}


@pytest.mark.parametrize("options, text, words", [
    (["--urls"], "/a\n\nindex.html\n", "f:3: expected a path"),
    (["--urls"], "/a\n/{SEQ:x}\n", "f:2: {SEQ:x}"),
    (["--urls"], "# none\n", "no URL"),
    (["--mix"], "POST /a\n\n1\n{RAND:1}\n", "f:4: {RAND:1}"),
    (["--mix"], "# @wieght 2\nGET /a\n", "f:1: @wieght"),
    (["--mix"], "# @weight -1\nGET /a\n", "f:1: @weight"),
    (["--mix"], "GET /a\nX: {{nope}}\n", "f:2: {{nope}} is not defined"),
    (["--mix"], "@a = {{a}}\nGET /{{a}}\n", "f:2: a variable refers to itself"),
    (["--mix"], "GET /a\n\n> {% client.log(1) %}\n", "f:3: this JavaScript"),
    (["--mix"], "POST /a\n\n< ./missing\n", "f:3: cannot read"),
    (["--mix"], "GET /a\n\nGET /b\n", "f:1: another request"),
    (["--raw"], "GET /a HTTP/1.1\n\nGET /b HTTP/1.1\n\n", "several requests"),
    (["--raw"], "POST /a HTTP/1.1\n\n\n{SEQ}", "f:4: {SEQ}"),
    (["--http2", "--raw"], "GET /a HTTP/1.1\nno colon\n\n", "malformed"),
    (["-b", "{CSV:c}", "--data"], "a,b\n1,2\n", "no column 'c'; its first row names: a, b"),
    (["-b", "{CSV:a}", "--data"], "a,b\n1,2\n3\n", "f:3: the row has 1"),
    (["-b", "{CSV:a}", "--data"], b"a\n\xe9\n", "f:2: the text is not UTF-8"),
    (["-H", "X: {CSV:a}", "--data"], 'a\n"1\r\nY: 2"\n', "f:3: the value of 'a' holds a line"),
])
def test_a_bad_file_is_named_before_any_load(mock, file, options, text, words):
    server = mock()
    done = tactus(*options, file("f", text), server.url, code=2)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert not server.connections


def test_the_login_recipe(mock, tmp_path):
    def service(connection, request):
        if request.target == "/login":
            user = json.loads(request.body)["user"]
            connection.send(response(json.dumps({"token": f"secret-of,{user}"}).encode()))
        elif request.headers["authorization"] != "Bearer secret-of," + request.target.split("/")[2]:
            connection.send(response(status=403))
        else:
            connection.send(response(status=201 if request.method == "POST" else 200))

    server = mock(service)
    done = subprocess.run(
        [ROOT / "examples/login/run.sh", server.url, "-n100", "-T20", "--format", "json"],
        cwd=tmp_path, env={**os.environ, "TACTUS": TACTUS, "no_proxy": "*"}, capture_output=True,
        text=True, check=True)
    assert parse_result(done.stdout)["ledger"]["ok"] == 100 and "secret-of" not in done.stdout
    assert len((tmp_path / "tokens.csv").read_text().splitlines()) == 6
    assert collections.Counter((r.method, r.target) for r in server.requests[5:]) == {
        (method, f"/users/user{n}/notes"): count
        for n in range(1, 6) for method, count in (("GET", 16), ("POST", 4))}


def test_a_raw_files_host_stands_in_for_the_url(mock, file):
    server = mock()
    raw = file("a.raw", f"GET /{{SEQ:1}} HTTP/1.1\nhost: 127.0.0.1:{server.port}\n")
    run("-n2", "-c1", "--raw", f"{raw},{raw}")
    assert [request.target for request in server.requests] == ["/1", "/2"]
    assert "add a URL" in tactus("--raw", file("b.raw", "GET / HTTP/1.0\n"), code=2).stderr


@pytest.mark.parametrize("text, options", [
    ('{"SEQ":{"RAND":[{}]},"a":"{id}{{x}}{SEQUENCE:1}{rand:1:2}${CSV_PATH}"}', []),
    ("{SEQ:1}{RAND}{CSV:a", ["--no-placeholders"]),
])
def test_other_braces_are_sent_as_typed(mock, text, options):
    server = mock()
    run("-n1", "-c1", *options, "-H", "X: " + text, "-b", text, f"{server.url}/{text}")
    request = server.requests[0]
    assert request.target[1:] == request.headers["x"] == request.body.decode() == text


@pytest.mark.parametrize("request_text", ["GET {{host}}/a\n", "GET /a HTTP/1.1\nhost: {{host}}\n"])
def test_a_mix_may_name_its_server_without_a_scheme(mock, file, request_text):
    server = mock()
    run("-n1", "-c1", "--mix", file("m.http", f"@host = 127.0.0.1:{server.port}\n{request_text}"))
    assert server.requests[0].target == "/a"

"""tactus import: the file that it writes sends what was recorded, and holds no credential."""

import json
import random
import re
import subprocess

import pytest

from harness import response, run, tactus
from recordings import har, har_entry

CURLS_OWN = {"user-agent"}
BOUNDARY = r"-{24}\w{16,}|tactus-7\w+"
HOSTILE = ["\n", "\n", "\r\n", "\n\n", " ", "\t", "#", "###", "# @think 9s", "//", "< ./x",
           "> {% x %}", ">> out", "@a = b", "{{base}}", "{{$processEnv HOME}}", "{", "}", "{SEQ:1}",
           "{CSV:a}", "GET /x", "A: b", "--b", "--b--", "%", "%&", "&", "=", "+", "é", "\0", "\x85",
           "<@ ./x", "\\", '"', "***", "a", "password=", '"token": "', "<b>"]
TYPES = ["text/plain", "application/json", "application/x-www-form-urlencoded", "application/xml",
         "multipart/form-data; boundary=b", "application/x-ndjson",
         "text/plain; charset=latin1", ""]


def walk(tmp_path, *options, **more):
    return run("--journey", tmp_path / "out.http", "-n1", "-c1", *options, **more)


def import_har(tmp_path, entries, *options):
    (tmp_path / "in.har").write_text(har(entries))
    return tactus("import", tmp_path / "in.har", "-o", tmp_path / "out.http", *options)


def test_a_recorded_session_becomes_a_journey(mock, tmp_path):
    def shop(connection, request):
        is_login = request.target == "/login"
        connection.send(response(b"", 302, {"Location": "/me", "Set-Cookie": "sid=fresh"})
                        if is_login else response())

    form = [("Content-Type", "application/x-www-form-urlencoded"), (":authority", "shop.test"),
            ("Cookie", "consent=hunter1"), ("Content-Length", "99")]
    later = [("Cookie", "consent=hunter1; sid=hunter3"), ("Authorization", "Bearer hunter4")]
    done = import_har(tmp_path, [
        har_entry(0, "https://shop.test/login", "POST", form, "user=ann&password=hunter2", 302,
                  [("Set-Cookie", "sid=hunter3; Path=/")]),
        har_entry(.25, "https://shop.test/items/7?access_token=hunter4&n=1", headers=later),
        har_entry(.03, "https://shop.test/me", headers=later),
        har_entry(.04, "https://tracker.test/pixel")])
    text = (tmp_path / "out.http").read_text()
    assert "hunter" not in text + done.stderr and "tracker" not in text
    assert re.findall("@think (.*)", text) == ["200ms"]
    assert "1 for another host" in done.stderr
    assert "TACTUS_COOKIE, TACTUS_PASSWORD, TACTUS_TOKEN" in done.stderr

    server = mock(shop)
    result = walk(tmp_path, "--var", f"base={server.url}", "--var", "token=t",
                  env={"TACTUS_COOKIE": "consent=c", "TACTUS_PASSWORD": "p"})
    assert result["journeys"]["completed"] == 1
    login, me, item = server.requests
    assert (login.body, me.target, item.target) == (
        b"user=ann&password=p", "/me", "/items/7?access_token=t&n=1")
    assert set(item.headers["cookie"].split("; ")) == {"consent=c", "sid=fresh"}
    assert item.headers["authorization"] == "Bearer t"
    assert result["entries"][2]["name"] == "GET /items/:id"


@pytest.mark.parametrize("seed", range(4))
def test_recorded_text_stays_text(mock, tmp_path, seed):
    draw, server, cases = random.Random(seed), mock(), []

    def text(banned=""):
        return "".join(draw.choices([word for word in HOSTILE if not set(word) & set(banned)],
                                    k=draw.randint(1, 8)))

    for _ in range(60):
        kind = draw.choice(TYPES)
        end = "\r\n" if "multipart" in kind else "\n" if "ndjson" in kind else ""
        headers = [("Content-Type", kind)] * bool(kind) + [
            (draw.choice(["X-A", "X-Request-Type", "Authorization"]),
             text("\r\n\0\x85").strip(" \t") or "GraphQL")]
        cases.append((draw.choice(["GET", "POST"]), "/" + text("\r\n\0\t #é\x85"), headers,
                      text() + end))
    import_har(tmp_path, [har_entry(0, server.url + target, method, headers, body)
                          for method, target, headers, body in cases], "--keep-credentials")
    walk(tmp_path)
    assert len(server.requests) == len(cases)
    for request, (method, target, headers, body) in zip(server.requests, cases):
        assert (request.method, request.target, request.body) == (method, target, body.encode())
        assert request.fields[1:-1] == [(name, value.encode().decode("latin-1"))
                                        for name, value in headers]


@pytest.mark.parametrize("command", [
    "curl 'URL/a?b=\\[1\\]' \\\n  -H 'accept: */*' \\\n  -b 'a=1; b=2' -H 'X-Empty;' --insecure",
    "curl URL -H 'content-type: application/json' "
    "--data-raw $'{\"a\":\"it\\'s \\u00e9\\u0021\\\\n\"}'",
    "curl -X PUT \"URL\" -H \"X-A: \\\"\\$1\\\"\" --data-binary $'# a\\r\\n\\x01\\377\\n'",
    "curl -sSG URL/q?x=1 -d a=1 --data-urlencode 'b=c d&e' -uann:pw -A me -e /from",
    "curl --json '{\"token\": \"a b\"}' --url URL ;\ncurl -I URL",
    "curl URL -b 'a=1;b=2;  c=3;' -H 'Authorization: Basic ann:pw' ; "
    "curl URL -H 'Cookie: a=1;b=2' -H 'Authorization: basic ann pw'",
    "curl 'URL/a;jsessionid=1/b;v=2/c?d=/e'",
    "curl URL --data-raw '@a' -d b=2 # a comment",
    "curl -G 'URL/?' -d a=1 -A a -A b -e x -e 'y;auto' -u a:b -u c:d",
    "curl $'URL/a/../{b}[1-2]' -g --path-as-is -A ''",
    "curl URL -H 'Content-Type: multipart/form-data' -F 'a= b ' -F 'c=\"d\\\";e\";type=text/x'"
    " --form-string 'f=@g;h'",
    "curl http://a%40b:c@HOST ; curl http://a:b@HOST -u c:d ; "
    "curl http://a:b@HOST -H 'Authorization: Bearer c'",
])
def test_a_command_sends_what_curl_does(mock, tmp_path, command):
    theirs, ours = (mock(lambda connection, _: connection.send(response(b""))) for _ in range(2))

    def aimed(server):
        return command.replace("URL", server.url).replace("HOST", server.url.split("//")[1])

    subprocess.run(["bash", "-c", aimed(theirs)], check=True,
                   env={"LC_ALL": "C.UTF-8", "PATH": "/usr/bin"}, capture_output=True)
    tactus("import", "--curl", aimed(ours), "--keep-credentials", "-o", tmp_path / "out.http")
    walk(tmp_path)

    def essence(request, others):
        names = set(request.headers) - {"host", "content-length"}
        names -= CURLS_OWN - set(others.headers)
        return (request.method, request.target, re.sub(BOUNDARY.encode(), b"B", request.body),
                sorted((name.lower(), re.sub(BOUNDARY, "B", value))
                       for name, value in request.fields if name.lower() in names))

    assert len(ours.requests) == len(theirs.requests) > 0
    for our, their in zip(ours.requests, theirs.requests):
        assert essence(our, their) == essence(their, our)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_command_for_cmd(mock, tmp_path, line_end):
    def quoted(text):
        """As Chromium's developer tools quote for cmd."""
        text = re.sub(r"([^a-zA-Z0-9\s_\-:=+~'/.,?;()*`])", r"^\1",
                      text.replace("\\", "\\\\").replace('"', '\\"'))
        return '^"' + re.sub(r"%(?=\w)", "%^", text).replace("\n", "^\n\n") + '^"'

    server, body = mock(), json.dumps({"a": 'b"\\ & 100%x ^ é'}, ensure_ascii=False, indent=1)
    command = (f"curl {quoted(server.url + '/?a=%20&b=2')} ^\n  -H {quoted('X-A: <1>')} ^\n"
               f"  -H {quoted('Content-Type: application/json')} ^\n  --data-raw {quoted(body)} &\n"
               f"curl {quoted(server.url)}")
    tactus("import", "--curl", "@-", "-o", tmp_path / "out.http",
           input=command.replace("\n", line_end).encode())
    walk(tmp_path)
    first, second = server.requests
    assert (first.target, first.headers["x-a"], first.body.decode(), second.method) == (
        "/?a=%20&b=2", "<1>", body, "GET")


@pytest.mark.parametrize("command, words", [
    ("wget http://a.test/", "does not begin with curl"), ("curl -s", "no http://"),
    ("curl 'http://a.test/", "not closed"), ("curl a.test -d @body", "names a file"),
    ("curl a.test -F f=@body", "names a file"), ("curl a.test -K rc", "-K cannot"),
    ('curl a.test -H "A: $B"', "$variable"), ("curl a.test | sh", "for the shell"),
    ("curl a.test -H", "lacks its value"), ("curl a.test -H $'A: b\\nC: d'", "line break"),
    ("curl a.test b.test", "more than one URL"), ("curl a.test -X GRPC", "cannot hold"),
    ("curl 'a.test/{a,b}'", "would expand"), ("curl 'a.test/[1-9]'", "would expand"),
    ("curl a.test/a/../b", "--path-as-is"), ("curl a.test -F 'a=b;c'", "--form-string"),
])
def test_a_command_that_cannot_be_imported_is_refused(tmp_path, command, words):
    done = tactus("import", "--curl", command, "-o", tmp_path / "out.http", code=2)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "out.http").exists()


def test_an_edited_journey_is_not_replaced(tmp_path):
    (tmp_path / "out.http").write_text("GET /mine\n")
    tactus("import", "--curl", "curl a.test", "-o", tmp_path / "out.http", code=2)
    assert (tmp_path / "out.http").read_text() == "GET /mine\n"

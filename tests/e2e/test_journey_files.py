"""What a journey's file compiles to: the bytes that each step sends, or the refused line."""

import base64
import collections
import datetime
import email.policy
import email.utils
import json
import os
import random
import re
import subprocess
import time
import urllib.parse
import uuid
import xml.etree.ElementTree

import pytest

from harness import causes, run, tactus
from harness.mock import answer, response


@pytest.fixture
def write(tmp_path):
    (tmp_path / ".git").mkdir()

    def write_file(text, name="j.http"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path
    return write_file


def replying(document, **headers):
    return answer(response(json.dumps(document).encode(), headers=headers))


def walk(path, *options, count=1, **more):
    return run("-R1000", f"-n{count}", "-c2", "-T20", "--journey", path, *options, **more)


def parts(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    return list(message.iter_parts())


PLACES = """# @capture v json $.v
GET /value
###
GET /path/{{v}}/end?q={{v}}&r=1
###
POST /json
Content-Type: application/json

{"text": "a {{v}}", "bare": {{v}}}
###
POST /form
Content-Type: application/x-www-form-urlencoded

v={{v}}&r=1
###
POST /xml
Content-Type: application/xml

<a b="{{v}}">{{v}}</a>
###
POST /parts
Content-Type: multipart/form-data; boundary=cut

--cut
Content-Disposition: form-data; name="a"; filename="{{v}}"

{{v}}
--cut
Content-Disposition: form-data; name="b"
Content-Type: application/json

["{{v}}"]
--cut--
###
GRAPHQL /graphql

{ a(text: "{{v}}") }

{"v": "{{v}}"}
###
GET /basic
Authorization: Basic ann {{v}}
X-Encoded: {{%v}}
"""


def test_a_captured_value_arrives_whole_in_each_place(mock, write):
    choose = random.Random(7)
    bits = ['"', "'", "\\", "&", "=", "<", ">", "/", "?", "#", "%", "+", " ", ",", "é", "😀", "}",
            "{{v}}", "{SEQ:1}", "\r\nX-Evil: 1\r\n\r\n", "]]>", "x"]
    values = ["x" + "".join(choose.choices(bits, k=6)) + "x" for _ in range(12)]
    left = iter(values)
    server = mock(lambda connection, request: connection.send(response(
        json.dumps({"v": next(left)}).encode() if request.target == "/value" else b"")))
    result = run("--users", 1, "-n", len(values), "--journey", write(PLACES), server.url)
    assert result["journeys"]["completed"] == len(values)
    assert len(server.requests) == 8 * len(values)
    for number, value in enumerate(values):
        _, path, document, form, markup, upload, query, basic = server.requests[8 * number:][:8]
        encoded = urllib.parse.quote(value, safe="")
        assert path.target == f"/path/{encoded}/end?q={encoded}&r=1"
        assert json.loads(document.body) == {"text": "a " + value, "bare": value}
        assert urllib.parse.parse_qsl(form.body.decode()) == [("v", value), ("r", "1")]
        element = xml.etree.ElementTree.fromstring(markup.body)
        assert element.text == value.replace("\r\n", "\n") and list(element.attrib) == ["b"]
        first, second = parts(upload)
        assert first.keys() == ["Content-Disposition"]
        assert first.get_payload(decode=True) == value.encode()
        assert json.loads(second.get_payload(decode=True)) == [value]
        sent = json.loads(query.body)
        assert json.loads(sent["query"][len("{ a(text: "):-len(") }")]) == value
        assert sent["variables"] == {"v": value}
        assert base64.b64decode(basic.headers["authorization"][6:]).decode() == "ann:" + value
        assert basic.headers["x-encoded"] == encoded


@pytest.mark.parametrize("value, step, sent", [
    ("..", "/b?x={{v}}&y=/{{v}}", "/b?x=..&y=/.."), ("a..b", "/b/{{v}}", "/b/a..b")])
def test_dots_that_lead_nowhere_else_are_sent(mock, write, value, step, sent):
    server = mock(replying({"v": value}))
    walk(write("# @capture v json $.v\nGET /a\n###\nGET " + step), server.url)
    assert server.requests[1].target == sent


@pytest.mark.parametrize("option", ["--journey", "--mix", "--urls", "--raw"])
@pytest.mark.parametrize("text", ["", "# only a comment\n"])
def test_an_empty_file_is_called_empty_without_a_url(tmp_path, option, text):
    (tmp_path / "a.http").write_text(text)
    assert "a.http holds no " in tactus(option, tmp_path / "a.http", code=2).stderr


@pytest.mark.parametrize("value, sent", [
    (7, 7), ({"a": [1]}, {"a": [1]}), ("12", 12), ("", ""),
    ('1, "admin": true', '1, "admin": true')])
def test_a_bare_value_is_one_json_value(mock, write, value, sent):
    server = mock(replying({"v": value}))
    walk(write('# @name a\nGET /a\n###\nPOST /b\n\n{"v": {{a.response.body.$.v}}}'), server.url)
    assert json.loads(server.requests[1].body) == {"v": sent}


@pytest.mark.parametrize("value, step, words", [
    ("a\r\nX-Evil: s3cret", "GET /b\nX-V: {{v}}", "{{v}} holds a line break"),
    ("http://127.0.0.1:1/s3cret", "GET {{v}}", "neither a path nor a URL on this step's server"),
    ("//127.0.0.1:1/s3cret", "GET {{v}}", "neither a path"),
    ("..", "GET /items/{{v}}/x?a=1", "would lead to another path"),
    (".", "GET /items/{{%v}}", "would lead to another path"),
    ("../s3cret", "GET /items/{{v}}", "would lead to another path"),
    ("1) { s3cret }", "GRAPHQL /b\n\n{ a(id: {{v}}) }", "needs quotes"),
    ("s3cret\r\n--cut--",
     "POST /b\nContent-Type: multipart/mixed; boundary=cut\n\n--cut\n\n{{v}}\n--cut--",
     "holds the boundary"),
])
def test_a_value_that_cannot_be_escaped_fails_its_step(mock, write, value, step, words):
    server = mock(replying({"v": value}))
    result = walk(write("# @capture v json $.v\nGET /a\n###\n" + step), server.url, code=None)
    assert len(server.requests) == 1 and result["journeys"]["failed"] == 1
    assert sum(causes(result).values()) == 1
    assert words in json.dumps(result) and "s3cret" not in json.dumps(result)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_the_editors_ways_to_use_a_response(mock, write, line_end):
    def reply(connection, _request):
        body = {"token": "t1", "list": [{"id": 5}], "odd key": "k",
                "next": f"{server.url}/n?a=b c#d"}
        connection.send(response(json.dumps(body).encode(),
                                 headers={"Location": "/items/9", "Set-Cookie": "sid=c1"}))
    server = mock(reply)
    text = """\ufeff@base = %s
@token = {{login.response.body.token}}

# @name login
POST {{base}}/login

> {%%
    // kept for later
    client.global.set("id", response.body.list[0].id);
    client.global.set('odd', response.body["odd key"])
%%}

### second
GET {{base}}/{{token}}/{{id}}/{{odd}}/{{login.response.body.$.list[0].id}}
X-Sid: {{login.response.cookies.sid.value}}
> {%% client.global.set("id", response.headers.valueOf("location")); %%}

###
GET {{base}}{{id}}/more
###
GET {{second.response.body.$.next}}
###
PUT {{ second.response.headers.Location }}
Content-Type: application/json

{{second.response.body.*}}
""".replace("\n", line_end) % server.url
    result = walk(write(text))
    assert [request.target for request in server.requests] == [
        "/login", "/t1/5/k/5", "/items/9/more", "/n?a=b%20c", "/items/9"]
    assert server.requests[1].headers["x-sid"] == "c1"
    assert json.loads(server.requests[4].body)["token"] == "t1"
    assert result["journeys"]["completed"] == 1 and len(result["entries"]) == 5


def test_a_repeated_step_starts_from_the_file_and_goes_on_from_its_own_capture(mock, write):
    server = mock(lambda connection, request: connection.send(
        response(b"%d" % (request.index + 1))))
    walk(write("@at = start\n# @repeat 3\n# @capture at regex \\d+\nGET /{{at}}"), server.url)
    assert [request.target for request in server.requests] == ["/start", "/1", "/2"]


def test_users_take_journeys_by_weight_and_a_row_each_across_shards(mock, write):
    server = mock()
    rows = write("Name\n" + "".join(f"u{number}\n" for number in range(40)), "rows.csv")
    text = "@name = for the editor\nGET /%s/{{name}}/{SEQ:1}\n###\nGET /%s/{CSV:name}/{SEQ:1}"
    many, few = (write(text % (name, name), name + ".http") for name in ("many", "few"))
    for shard in ("0/2", "1/2"):
        walk(f"{many}:3", "--journey", few, "--journey", "absent.http:0", "--data", rows,
             "--shard", shard, server.url, count=40)
    sent = [request.target.split("/")[1:] for request in server.requests]
    users = collections.Counter((journey, name) for journey, name, _ in sent)
    assert set(users.values()) == {2} and len({name for _, name in users}) == 40
    assert collections.Counter(journey for journey, _ in users) == {"many": 30, "few": 10}
    assert sorted(int(number) for _, _, number in sent) == list(range(1, 81))


def test_dynamic_variables(mock, write):
    server = mock()
    names = {"guid": "$guid", "uuid": "$uuid", "int": "$randomInt -2 2", "plain": "$randomInt",
             "call": "$random.integer(5, 7)", "float": "$random.float(1, 2)",
             "hex": "$random.hexadecimal(9)", "mail": "$random.email", "now": "$timestamp",
             "past": "$timestamp -2 d", "iso": "$isoTimestamp", "rfc": "$datetime rfc1123 1 h",
             "local": "$localDatetime iso8601", "own": "$datetime '[Year] YYYY, MMMM D' -12 M"}
    body = ", ".join(f'"{key}": "{{{{{name}}}}}"' for key, name in names.items())
    began = time.time()
    run("-n200", "-c1", "--seed", 1, server.url,
        "--mix", write("POST /{{$datetime 'YYYY/ m'}}\n\n{ %s }" % body),
        env={**os.environ, "TZ": "XYZ-5:30"})
    ended, sent = time.time(), [json.loads(request.body) for request in server.requests]
    ids = {uuid.UUID(values[key]) for values in sent for key in ("guid", "uuid")}
    assert len(ids) == 400 and {one.version for one in ids} == {4}
    assert {values["int"] for values in sent} == {"-2", "-1", "0", "1"}
    assert {values["call"] for values in sent} == {"5", "6"}
    assert all(0 <= int(values["plain"]) < 1000 for values in sent)
    assert all(1 <= float(values["float"]) < 2 for values in sent)
    first = sent[0]
    assert re.fullmatch("[0-9a-f]{9}", first["hex"]) and first["mail"].endswith("@example.com")
    assert re.fullmatch(r"/\d{4}%2F%20\d\d?", server.requests[0].target)
    assert first["local"].endswith("+05:30")
    assert re.fullmatch(r"Year \d{4}, [A-Z][a-z]+ \d\d?", first["own"])
    assert int(first["own"][5:9]) + 1 in {time.gmtime(when).tm_year for when in (began, ended)}
    for when in (int(first["now"]), int(first["past"]) + 2 * 86400,
                 datetime.datetime.fromisoformat(first["iso"]).timestamp(),
                 datetime.datetime.fromisoformat(first["local"]).timestamp(),
                 email.utils.parsedate_to_datetime(first["rfc"]).timestamp() - 3600):
        assert int(began) <= when <= ended


def test_environments(mock, write):
    server = mock()
    write('\ufeff// ours\n{"editor.x": "//", "rest-client.environmentVariables": {'
          '"$shared": {"a": "a0", "s": "s0"}, /* b */ '
          '"dev": {"a": "{{$shared s}}", "f": "lost",},},}', ".vscode/settings.json")
    write(json.dumps({"$shared": {"b": "b0", "c": "c0"}, "prod": {"b": "b2"},
                      "dev": {"url": server.url, "b": 1.1, "pw": "", "deep": {"er": True}}}),
          "http-client.env.json")
    write('{"dev": {"pw": "back\\\\slash-s3cret", "key": "K"}}', "api/http-client.private.env.json")
    write("# note\r\nexport K = 'k #1' # why\r\nL=l # why\r\nM=\"m\r\n2\"\r\n", ".env")
    path = write("@f = f1\n@v = lost\nPOST {{url}}/{{v}}\nContent-Type: text/plain\n\n"
                 "{{a}} {{b}} {{c}} {{pw}} {{deep.er}} {{f}} "
                 "{{$dotenv %key}} {{$dotenv L}} {{$dotenv M}}", "api/j.http")
    result = walk(path, "--env", "dev", "--var", "v=typed")
    assert server.requests[0].target == "/typed"
    assert server.requests[0].body == b"s0 1.1 c0 back\\slash-s3cret true f1 k #1 l m\n2"
    assert "s3cret" not in json.dumps(result) and "typed" not in json.dumps(result)
    for options, words in [([], "j.http:3: {{url}} is not defined, but --env dev has it"),
                           (["--env", "test"], "no environment 'test', only dev, prod"),
                           (["--env", "dev", "--var", "ulr=x"], "no request uses {{ulr}}"),
                           (["--var", "s3cret"], "--var takes NAME=VALUE")]:
        assert words in tactus("-R1", "--journey", path, *options, code=2).stderr
    both = write("@b = mine\nGET {{url}}/{{b}}", "api/both.http")
    assert "the editors differ" in tactus("--mix", both, "--env", "dev", code=2).stderr
    write('{"dev": {\n"pw": s3cret}}', "api/http-client.private.env.json")
    complaint = tactus("--mix", both, "--env", "dev", code=2).stderr
    assert "private.env.json:2:" in complaint and "s3cret" not in complaint


@pytest.mark.parametrize("start", [
    "GRAPHQL /q\nContent-Type: application/graphql", "POST /q\nX-REQUEST-TYPE: GraphQL"])
def test_graphql(mock, write, start):
    server = mock()
    query = 'query Find($a: In = {b: "}"}) {\n  c(n: 7) { ...F }\n}\n\nfragment F on C { d }'
    typed = query.replace("7", "{RAND:7:7}") + '\n\n{"a": {SEQ:3}}'
    run("-n1", "-c1", "--mix", write(f"{start}\n\n{typed}"), server.url)
    request, = server.requests
    assert (request.method, request.headers["content-type"]) == ("POST", "application/json")
    assert "x-request-type" not in request.headers
    assert json.loads(request.body) == {
        "query": query, "operationName": "Find", "variables": {"a": 3}}


@pytest.mark.parametrize("kind", ["--mix", "--journey", "--urls"])
def test_the_command_s_credentials_go_only_to_the_run_s_own_origin(mock, write, kind):
    own, other, third = mock(), mock(), mock()
    urls = ["/a", other.url + "/b", third.url.replace("//", "//bob:pw@") + "/c"]
    result = run("-R1000", "-n", 1 if kind == "--journey" else 3, kind,
                 write(("\n" if kind == "--urls" else "\n###\n").join(urls)), "-u", "ann:pw",
                 "-H", "X-Api-Key: k", "-H", "Cookie: a=b", "-H", "X-Proof: Bearer p",
                 "-H", "Host: shop.test", "-H", "X-Run: 1", own.url)
    assert set(own.requests[0].headers) == {
        "host", "authorization", "x-api-key", "cookie", "x-proof", "x-run"}
    assert other.requests[0].headers == {"host": f"127.0.0.1:{other.port}", "x-run": "1"}
    assert third.requests[0].headers["authorization"] == "Basic Ym9iOnB3"
    assert result["ledger"]["ok"] == 3 and "bob" not in json.dumps(result)


def test_a_file_for_another_server_than_the_command_s_is_refused(mock, write):
    named, other = mock(), mock()
    done = tactus("-R1", "--journey", write(f"GET {other.url}/a"), named.url, code=2)
    assert "every request is for another origin" in done.stderr
    assert not named.connections and not other.connections


def test_a_form_and_a_user_are_sent_as_curl_sends_them(mock, write):
    server = mock()
    upload, text = write(b"\0\xff\r\n--", 'a "b".png'), write("from a file\n", "t")
    options = ["-u", "ann:p:w", "-F", "a=1 2", "-F", f"up=@{upload}", "-F", f"t=<{text}",
               "-F", f"r=@{text};type=text/csv;filename=r.csv",
               "-F", 'q="x;y";type=text/plain', "-F", "e="]
    run("-n1", "-c1", *options, server.url)
    subprocess.run(["curl", "-sS", "--noproxy", "*", *options, server.url],
                   check=True, capture_output=True)
    ours, curls = ((request.method, request.headers["authorization"], request.body.replace(
        request.headers["content-type"].split("boundary=")[1].encode(), b"B"))
        for request in server.requests)
    assert ours == curls


def test_a_user_and_a_form_from_data(mock, write):
    server = mock()
    run("-n2", "-c1", "--data", write("u,p\nann,1\nbob,é 22\n", "rows.csv"),
        "-u", "{CSV:u}:{CSV:p}", "-F", "n={CSV:u}", "--compressed", server.url)
    assert [(base64.b64decode(request.headers["authorization"][6:]).decode(),
             parts(request)[0].get_payload())
            for request in server.requests] == [("ann:1", "ann"), ("bob:é 22", "bob")]
    assert server.requests[0].headers["accept-encoding"] == "gzip, deflate, br, zstd"


def test_only_what_shapes_the_load_changes_the_fingerprint(mock, write):
    servers = [mock(replying({"a": 1, "b": 1})) for _ in range(3)]
    text = ('# @capture v json $.a\nPOST /a\n\n{"password": "{{pw}}"}\n###\n# @think 1ms\n'
            "# @expect json $.a == 1\nGET %s/{{v}}")

    def fingerprint(old="", new="", name="j.http", password="one", other=servers[1]):
        return walk(write(text.replace(old, new, 1) % other.url, name), "--var", "pw=" + password,
                    servers[0].url)["fingerprint"]
    usual = fingerprint()
    assert fingerprint(name="k.http", password="another", other=servers[2]) == usual
    changes = [("1ms", "2ms"), ("$.a", "$.b"), ("== 1", "<= 1"), ("GET", "# @repeat 2\nGET"),
               ("GET", "# @no-cookie-jar\nGET"), ("GET", "# @no-redirect\nGET"),
               ("GET", "# @chance 99%%\nGET")]
    others = [fingerprint(other=servers[0]), *(fingerprint(*change) for change in changes)]
    assert len({usual, *others}) == 9


LOGIN = "# @name login\nGET /a\n###\n"


@pytest.mark.parametrize("text, words", [
    ("GET /{{v}}\n###\n# @capture v json $.v\nGET /b", ":1: {{v}} is not defined"),
    ("# @capture v json $.v\nGET /{{v}}", ":2: {{v}} is not defined"),
    ("GET /{{login.response.body.$.a}}\n###\n" + LOGIN,
     ":1: {{login.response.body.$.a}}: no step above"),
    (LOGIN + "GET /{{logn.response.body.$.a}}",
     ":4: {{logn.response.body.$.a}}: no step above is named logn; did you mean login?"),
    (LOGIN + "GET /{{login.response.body.//a/@b}}", "XPath"),
    (LOGIN + "GET /{{login.request.body.$.a}}", "only a response"),
    (LOGIN + "GET http://{{login.response.body.$.a}}.localhost/",
     ":4: a request's host and port cannot"),
    ("# @chance 50%\n" + LOGIN + "GET /{{login.response.body.$.a}}",
     ":5: {{login.response.body.$.a}}: that"),
    ("# @chance 50%\n# @capture v header A\nGET /a\n###\nGET /{{v}}",
     ":5: {{v}} may not have been"),
    ("# @capture v\nGET /a", ":1: a capture needs"),
    ("# @capture v regex (\nGET /a", ":1: "),
    ("# @think 3s..1s\nGET /a", ":1: @think takes"),
    ("# @think 1s\n# @think 2s\nGET /a", ":2: this step already has a @think"),
    ("# @thnik 1s\nGET /a", "did you mean @think?"),
    ("# @no-redirects\nGET /a", "did you mean @no-redirect?"),
    ("GET /a\n\n# @think 1s\n###\nGET /b", ":3: no request follows"),
    ("# @repeat 0\nGET /a", ":1: @repeat takes"),
    ("# @chance 30\nGET /a", ":1: @chance takes"),
    ("# @chance 0%\nGET /a", "holds no request"),
    ("# @weight 2\nGET /a", ":1: a journey's steps have no weights"),
    ("# @prompt otp\nGET /{{otp}}", ":1: @prompt asks no one: give --var otp=VALUE"),
    ("# @capture v header A\nGET /a\n###\n# @expect contains {{v}}\nGET /b",
     ":4: only @expect json"),
    ('GET /a\n> {%\nclient.global.set("a", response.body.a)\nclient.test("b")\n%}',
     ":4: this JavaScript"),
    ('GET /a\n> {% client.global.set("a", response.body.a + 1) %}', ":2: this JavaScript"),
    ('GET /a\n> {% client.global.set("a", response.body.length) %}', ":2: this JavaScript"),
    ('GET /a\n> {%\nclient.global.set("a", response.body.a)\n###\nGET /b',
     ":2: this response handler has"),
    ("GET /a\n> {% %}\nGET /b", ":3: only ###"),
    ("GET /{{$random.name.firstName}}", ":1: {{$random.name.firstName}} is not supported"),
    ("GET /{{$randomInt 5 5}}", "takes two whole numbers"),
    ("GET /a\nX: {{$datetime 'Y\rM'}}", ":2: {{$datetime"),
    ("GET /{{$dotenv A}}", ":1: there is no .env file"),
    ("GET /a\nX: {{$bytes 0d0a}}", "a control character only in a body"),
    ("GRAPHQL /q\n\n{ a }\n{b}", ":1: the variables after the GraphQL query are not JSON"),
])
def test_what_is_refused_by_line(mock, write, text, words):
    server = mock()
    done = tactus("-R1", "-n1", "--journey", write(text), server.url, code=2)
    assert words in done.stderr and "j.http" in done.stderr and done.stderr.count("\n") == 1
    assert not server.connections


@pytest.mark.parametrize("options, text, words", [
    (["--users", 1, "--journey"], "# @once\nGET /a", "second pass would be empty"),
    (["-R1", "-H", "A: {{v}}", "--journey"], "GET /a", "works in a journey's file"),
    (["--mix"], "# @think 1s\nGET /a", ":1: @think is not supported in a mix: use --journey"),
    (["--mix"], 'GET /a\n> {% client.global.set("a", response.body.a) %}',
     ":2: a mix keeps no value"),
    (["--mix"], "# @expect json $.a == {{$uuid}}\nGET /a", ":1: an expected value can have"),
    (["-u", "s3cret", "--mix"], "GET /a", "--user takes USER:PASSWORD"),
])
def test_what_a_kind_of_run_refuses(mock, write, options, text, words):
    done = tactus("-n1", *options, write(text), mock().url, code=2)
    assert words in done.stderr and "s3cret" not in done.stderr

"""Request files as their authors mean them: the bytes that are sent, or the refused line."""

import base64
import email
import os

import pytest

from harness import run, tactus

FORM = "POST /a\nContent-Type: application/x-www-form-urlencoded\n\n"
JSON = "POST /a\nContent-Type: application/json\n\n"
TEXT = "POST /a\nContent-Type: text/plain\n\n"
UPLOAD = 'POST /a\nContent-Type: multipart/form-data; boundary="b"\n\n'
FILES = {"bytes": b"\0\r\n# {{v}}\xff\n", "latin": b"caf\xe9 {{v}}\n", "lines": b'{"a": 1}\n',
         "wide": "\ufeffé {{v}}".encode("utf-16-le"), "uses": b'{"a": "{{v}}"}',
         "rows": b"full name\na&b c\n"}


@pytest.fixture
def write(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)

    def write_file(text):
        (tmp_path / "f").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "f"
    return write_file


@pytest.fixture
def sent(mock, write):
    """The requests of one round of a file."""
    def send(text, *options, kind="--mix", count=1, **more):
        server = mock()
        run(f"-n{count}", "-c1", *options, kind, write(text), server.url, **more)
        return server.requests
    return send


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_bodies(sent, line_end):
    cases = [
        (FORM + "user = ann &\ncity = New York", b"user=ann&city=New+York"),
        (FORM + "a=1\n\n  # &b=2\n  &c=x=y\n", b"a=1&c=x=y"),
        (FORM + 'a=é "%41+50%"&b=x@y:/&c&d=', b"a=%C3%A9+%22%41+50%25%22&b=x@y:/&c&d="),
        (FORM + "a = 1 %+ 1 %= 2 &\nb=x%&y%%", b"a=1+%2B+1+%3D+2&b=x%26y%25"),
        (FORM + "a={{v}}&b={{%v}}&n={RAND:7:7}", b"a=x+y&b=x%20y&n=7"),
        (FORM + "ns:a=1", b"ns:a=1"),
        (FORM + "< ./lines", FILES["lines"]),
        ("# @no-auto-encoding\n" + FORM + "a=é b", "a=é b".encode()),
        (JSON + '\n// why\n{\n  # "a": 1,\n\n  "b": {"c": {{{v}}}}\n}\n\n# end',
         b'{\n\n  "b": {"c": {x y}}\n}'),
        (TEXT + "# no\nNote: one\n  // no\nGET /b\n> quoted\n<> ./old.json",
         b"Note: one\nGET /b\n> quoted"),
        ("POST /a\nContent-Type: application/xml\n\n<a>\n# no\n</a>", b"<a>\n</a>"),
        ("POST /a\nContent-Type: application/x-ndjson\n\n{}\n// no\n[]\n\n", b"{}\n[]\n"),
        ("POST /a\nContent-Type: application/x-ndjson\n\n< ./lines", FILES["lines"]),
        (TEXT + "// the file\n<\t./bytes  \n\n", FILES["bytes"]),
        (TEXT + "<@ ./uses", b'{"a": "x y"}'),
        (TEXT + "<@latin1 ./latin", "café x y\n".encode()),
        (TEXT + "<@utf16le wide", "é x y".encode()),
        ('GET /a\n\n{"query": 1}', b'{"query": 1}'),
        (UPLOAD + "< ./bytes", FILES["bytes"]),
        ("POST /a\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nGET /x HTTP/1.1\n\n\n--b--",
         b"--b\r\n\r\nGET /x HTTP/1.1\r\n\r\n\r\n--b--\r\n"),
    ]
    text = "@v = x y\n" + "\n###\n".join(request for request, _ in cases)
    requests = sent(text.replace("\n", line_end), count=len(cases))
    assert [request.body for request in requests] == [body for _, body in cases]


def test_a_forms_parts_hold_their_content_alone(sent):
    parts = {"file": "\n// the photo\n\n< ./bytes\n\n", "text": "\none\n\ntwo\n# no\n\n",
             "empty": "\n", "blank": "\n\n\n"}
    request, = sent("@v = 1\n" + UPLOAD + "".join(
        f'--b\n# a part\nContent-Disposition: form-data; name="{name}"\n{content}'
        for name, content in parts.items()) + "--b--\n")
    message = email.message_from_bytes(request.head.partition(b"\r\n")[2] + request.body)
    assert [part.get_payload(decode=True) for part in message.get_payload()] == [
        FILES["bytes"], b"one\r\n\r\ntwo", b"", b""]
    assert request.body.endswith(b'name="blank"\r\n\r\n\r\n--b--\r\n')


def test_data_in_a_form_is_encoded_once(sent, tmp_path):
    request, = sent(FORM + "name = Dr {CSV:full name}", "--data", tmp_path / "rows")
    assert request.body == b"name=Dr+a%26b%20c"


def test_a_value_from_the_environment_is_not_searched_for_variables(sent):
    request, = sent(TEXT + "{{$processEnv V}}", env={**os.environ, "V": "a{{b}}\\n"})
    assert request.body == b"a{{b}}\\n"


def test_a_variable_stays_hidden_once_a_form_has_encoded_it(mock, write):
    done = tactus("--debug", "--mix", write(FORM + "a = {{$processEnv V}}"), mock().url,
                  env={**os.environ, "V": 'correct "horse"'})
    assert "a={{$processEnv V}}" in done.stdout and "horse" not in done.stdout + done.stderr


def test_urls_that_span_lines(sent):
    cases = {
        "GET /a\n  ?x=1\n  # &y=2\n//  &y=3\n  &z=4\nAccept: */*": "/a?x=1&z=4",
        "GET /b\n  # ?x=1\n  &y=2": "/b?y=2",
        "GET /c?\n    x=1&\n    to=http://h\n    HTTP/1.1\n  Accept: */*": "/c?x=1&to=http://h",
        "GET /d\n  /e\n  ?x=1\thttp/1.1": "/d/e?x=1",
        "GET /f?\n  Accept: */*": "/f?",
    }
    requests = sent("\n###\n".join(cases), count=len(cases))
    assert [(r.target, r.body) for r in requests] == [(url, b"") for url in cases.values()]


def test_what_is_passed_over(sent):
    requests = sent("""# @author ann
# @description Where the weight is
# # @weight 0
GET /a
X-Request-Type: batch
@later = b

# @name old
# GET /old
### commented out
# @weight 5
# POST {{base}}/old
### a pasted response
HTTP/1.1 200 OK

{}
### @weight 0
GRAPHQL {{undefined}}

> {% client.log(1) %}
###
GET /{{later}}
""", count=4)
    assert [(r.target, r.body) for r in requests] == [("/a", b""), ("/b", b"")] * 2
    assert requests[0].headers["x-request-type"] == "batch"


def test_credentials(sent):
    basic = {"ann pw": "ann:pw", "ann:pw": "ann:pw", "ann \t p:w d": "ann:p:w d",
             "ann:p w:d": "ann:p w:d", "ann:": "ann:", "YW5uOnB3": "ann:pw"}
    cases = {f"Basic {typed}": "Basic " + base64.b64encode(pair.encode()).decode()
             for typed, pair in basic.items()}
    cases |= {value: value for value in ('Digest username="a", nonce="b"', "AWS id:c2ln")}
    requests = sent("###\n".join(f"GET /a\nAuthorization: {typed}\n" for typed in cases),
                    count=len(cases))
    assert [request.headers["authorization"] for request in requests] == list(cases.values())


def test_the_server_is_that_of_the_first_request_that_is_sent(mock, write):
    left_out, server = mock(), mock()
    run("-n1", "--mix", write(f"# @weight 0\nGET {left_out.url}/a\n###\nGET {server.url}/b\n"))
    assert (len(left_out.connections), len(server.requests)) == (0, 1)


def test_host_headers_may_not_name_two_servers(mock, write):
    first, second = mock(), mock()
    mix = write("###\n".join(f"GET /a\nHost: 127.0.0.1:{s.port}\n" for s in (first, second)))
    assert "f:4: " in tactus("--mix", mix, code=2).stderr
    assert not first.connections
    run("-n2", "--mix", mix, first.url)
    assert len({request.headers["host"] for request in first.requests}) == 2


def test_a_list_of_request_lines(mock, write):
    server = mock()
    urls = write(f"GET /a\n/b HTTP/1.1\nget\t{server.url}/c?q=x y HTTP/2.0\n"
                 f"127.0.0.1:{server.port}/d # the last\n")
    run("-n4", "-c1", "--urls", urls)
    assert [r.head.split(b"\r\n")[0].decode() for r in server.requests] == [
        f"GET {target} HTTP/1.1" for target in ("/a", "/b", "/c?q=x%20y", "/d")]


def test_a_lists_lines_may_repeat_its_method(sent):
    requests = sent("POST /a\n/b\n", "-b", "x", kind="--urls", count=2)
    assert [(r.method, r.target) for r in requests] == [("POST", "/a"), ("POST", "/b")]


@pytest.mark.parametrize("rows, column, value", [
    ("name;Betrag, netto\nann;1,50\n", "Betrag, netto", b"1,50"),
    ("name;Betrag, netto, EUR\nann;2\n", "name", b"ann"),
    ("name\tsize; kind, sort\nann\t1; a, b\n", "name", b"ann"),
    ("id,a;b;c\n1,x\n", "a;b;c", b"x"),
])
def test_a_tables_delimiter(sent, rows, column, value):
    assert sent(rows, "-b", f"{{CSV:{column}}}", kind="--data")[0].body == value


def test_tables_that_were_joined_keep_one_row_of_names(sent):
    requests = sent("a,b\n1,2\n\ufeffa,b\n3,4\n", "-b", "{CSV:a}", kind="--data", count=3)
    assert [request.body for request in requests] == [b"1", b"3", b"1"]


@pytest.mark.parametrize("saved_with", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("body", ["a\nb\nc\nd", "--b\r\n\r\nc\r\n--b--\r\n"])
def test_a_raw_body_has_the_line_ends_that_its_length_counts(sent, saved_with, body):
    text = f"POST /a HTTP/1.1\nContent-Length: {len(body)}\n\n" + body.replace("\r", "") + "\n"
    requests = sent(text.replace("\n", saved_with), kind="--raw", count=2)
    assert [request.body for request in requests] == [body.encode()] * 2


def test_a_template_can_be_uploaded(sent):
    assert sent("@v = 1\n" + TEXT + "< uses", "--no-placeholders")[0].body == FILES["uses"]


@pytest.mark.parametrize("option, text, words", [
    ("--mix", "GET /a\n\n# @weight 0\n###\nGET /b\n", "f:3: no request follows"),
    ("--mix", "GET /a\n# @weight 0\n# why\n###\nGET /b\n", "f:2: no request follows"),
    ("--mix", JSON + "{}\n// @name b\n###\nGET /b\n", "f:5: no request follows"),
    ("--mix", "# @expect 404\n### b\nGET /b\n", "f:1: no request follows"),
    ("--mix", "# @except 404\nGET /a\n", "f:1: @except"),
    ("--mix", "# @disabled\nDELETE /a\n", "f:1: @disabled"),
    ("--mix", "# @no-auto-encoding\nGET /a b\n", "f:2: this URL must be encoded"),
    ("--mix", "GET /a\n\nAccept: */*\n", "f:3: this looks like a header"),
    ("--mix", "POST /a\n\nContent-Type:application/json\n\n{}", "f:3: this looks like a header"),
    ("--mix", JSON + "Authorization: Bearer x\n\n{}", "f:4: this looks like a header"),
    ("--mix", "GET /a\n\n  ?page=2\n", "f:3: this would be sent as the body of a GET"),
    ("--mix", "POST /a\n{}\n", "f:2: a blank line must come"),
    ("--mix", "GET /a // the list\n", "f:1: a comment needs a line"),
    ("--mix", "GET /a\nPUT /b\n", "f:2: a line of ###"),
    ("--mix", JSON + "{}\n ###\nPATCH {{base}}/b\n", "f:1: another request follows this one, in "
                                                     "line 6"),
    ("--mix", TEXT + "x\n\nGET /b\n", "in line 6"),
    ("--mix", UPLOAD + "--b\n\nGET /x\n--b--\nGET /b\n", "in line 8"),
    ("--mix", FORM + "a=1\nb=2\n", "f:5: a form's lines must have an &"),
    ("--mix", FORM + "off=10%&page=2\n", "f:4: the editors differ on %&"),
    ("--mix", TEXT + "<./bytes\n", "f:4: to send a file"),
    ("--mix", TEXT + "  < ./bytes\n", "f:4: to send a file"),
    ("--mix", TEXT + "<@ ./latin\n", "latin as UTF-8"),
    ("--mix", TEXT + "<@klingon ./latin\n", "latin as klingon"),
    ("--mix", "@v = 1\n" + JSON + "< ./uses\n", "uses holds {{v}}"),
    ("--mix", TEXT.encode() + b"caf\xe9\n", "f:4: the text is not UTF-8"),
    ("--mix", "POST /a\nContent-Type: text/xml; charset=latin1\n\né", "f:4: this text is UTF-8"),
    ("--mix", "@v = a\\nb\n" + TEXT + "{{v}}", "f:5: the value of {{v}} has a backslash"),
    ("--mix", TEXT + '{{$datetime YYYY}}', "f:4: {{$datetime YYYY}} takes"),
    ("--mix", TEXT + "{{$randomInt {{low}} 9}}", "f:4: {{$randomInt"),
    ("--mix", TEXT + '{{a.response.body.$["id"]}}', "refers to another request"),
    ("--mix", "GET /a\nAuthorization: Digest ann s3cret=\n", "f:2: Digest authentication"),
    ("--mix", "GET /a\nAuthorization: Digest ann:s3cret\n", "f:2: Digest authentication"),
    ("--mix", "GET /a\nAuthorization: AWS id s3cret token:a==\n", "f:2: AWS authentication"),
    ("--mix", "GET /a\nAuthorization: COGNITO ann s3cret r p c\n", "f:2: COGNITO authentication"),
    ("--mix", "GET /a\n> {% client.log(1) %}\n", "f:2: this JavaScript is not run"),
    ("--mix", JSON + "{}\n\n> ./check.js\n", "f:6: response handlers"),
    ("--mix", JSON + "{}\n\n>>! out.json\n", "f:6: responses are not saved"),
    ("--mix", "< {% request.variables.set('a', 1) %}\nGET /a\n", "f:1: pre-request scripts"),
    ("--urls", "/a\nDELETE /b\n", "f:2: the line's method is not the list's, which is GET"),
    ("--urls", "/a POST x=1\n", "f:1: POST follows the URL"),
    ("--urls", "GET /a HTTP/1.1 200 512\n", "f:1: nothing may follow"),
    ("--urls", b"/a\n/m\xfcnchen\n", "f:2: the text is not UTF-8"),
    ("--data", "a;b, c\n1;2\n3;4\n5\n", "f:4: the row has 1"),
])
def test_what_is_refused_by_line(mock, write, option, text, words):
    server = mock()
    done = tactus(option, write(text), server.url, code=2)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert "s3cret" not in done.stderr and not server.connections

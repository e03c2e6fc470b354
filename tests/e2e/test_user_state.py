"""What each user of a journey remembers and decides: captures, cookies, passes and chances."""

import collections
import json
import time

import pytest

from harness import answer, causes, response, run, tactus


@pytest.fixture
def journey(tmp_path):
    """journey("GET /a", "GET /b") writes these steps, and gives the option that names them."""
    def write(*steps):
        path = tmp_path / "journey.http"
        path.write_text("".join(f"###\n{step}\n\n" for step in steps))
        return f"--journey={path}"
    return write


def log_in(connection, request):
    """Gives each login values of its own, all made from one number."""
    n = request.index
    body = {"user": {"id": n, "name": f'a "b" &{n}', "roles": ["x"]}, "token": f"tok-{n}-secret"}
    connection.send(response() if request.target != "/login" else response(
        json.dumps(body).encode(), headers={"Set-Cookie": f"sid=cookie-{n}-secret", "X-Seat": n}))


LOGIN = """# @name login
# @capture id json $.user.id
# @capture name json $.user.name
# @capture roles json $.user.roles
# @capture seat header x-seat
# @capture sid cookie sid
# @capture token regex "(tok-[^"]*)"
POST /login"""
USE = """# @think 0ms..20ms
POST /users/{{id}}?name={{name}}
Authorization: Bearer {{token}}
X-Sid: {{sid}}

{"seat": {{seat}}, "name": "{{name}}", "roles": {{roles}}}"""


@pytest.mark.threaded
def test_each_user_has_their_own_captures_and_cookies(mock, journey):
    server = mock(log_in)
    result = run(journey(LOGIN, USE), "--users=20", "-n100", "-t2", "-c4", server.url)
    assert result["journeys"]["completed"] == 100
    uses = [request for request in server.requests if request.target != "/login"]
    numbers = [json.loads(request.body)["seat"] for request in uses]
    assert len(set(numbers)) == 100
    for n, request in zip(numbers, uses):
        assert request.target == f"/users/{n}?name=a%20%22b%22%20%26{n}"
        assert json.loads(request.body) == {"seat": n, "name": f'a "b" &{n}', "roles": ["x"]}
        assert request.headers["authorization"] == f"Bearer tok-{n}-secret"
        assert request.headers["cookie"] == "sid=" + request.headers["x-sid"]
        assert request.headers["x-sid"] == f"cookie-{n}-secret"
    assert "-secret" not in json.dumps(result)


def test_debug_shows_each_step_and_capture_but_no_credential(mock, journey):
    server = mock(log_in)
    shown = tactus(journey(LOGIN, USE.replace("0ms..20ms", "1h\n# @chance 0.1%")), "--debug",
                   server.url).stdout
    for text in ("Step 1: login", "Captured   id = 0", 'name = a "b" &0', "Step 2",
                 "token = *** (12 bytes)", "Bearer {{token}}"):
        assert text in shown
    assert "-secret" not in shown and len(server.requests) == 2
    failed = tactus(journey("GET /a", LOGIN.replace("$.user.id", "$.no"), USE), "--debug",
                    server.url, code=3)
    assert "login: 'id', from $.no" in " ".join(failed.stdout.split())


@pytest.mark.parametrize("selector, body, cause, words", [
    ("json $.a", b'{"b": 1}', "capture", "no such value"),
    ("json $.a", b'{"a": null}', "capture", "null"),
    ("json $.a", b"<html>", "capture", "not JSON"),
    ("json $.a", b'{"a": "%s"}' % (b"x" * 70_000), "too_large", "64 KiB"),
    ("header ETag", b"", "capture", "no such header"),
    ("cookie sid", b"", "capture", "no such cookie"),
    ("regex id=(\\d+)", b"id=x", "capture", "nothing in the body matches"),
    ("regex id=(\\d+)", b"id=1" + b" " * (4 << 20), "too_large", "4 MiB"),
    ("regex (\\w+\\s?)+;", b"a" * 100_000 + b"! ;", "capture", "limit of work"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_capture_that_finds_nothing_fails_its_step_by_name(mock, journey, selector, body, cause,
                                                             words):
    server = mock(answer(response(body)))
    result = run(journey(f"# @name first\n# @capture v {selector}\nGET /a", "GET /b/{{v}}"),
                 "--users=1", "-n2", server.url)
    assert causes(result) == {cause: 2} and result["journeys"]["failed"] == 2
    detail = result["error_details"][cause]
    assert detail.startswith("first: 'v', from ") and words in detail
    assert [request.target for request in server.requests] == ["/a", "/a"]


def test_a_check_can_expect_what_this_user_captured_or_was_given(mock, journey, tmp_path):
    (tmp_path / "rows.csv").write_text("who\nann\nbob\n")
    server = mock(lambda connection, request: connection.send(response(
        b'{"id": "7", "who": "ann"}', headers={"X-Id": 7})))
    result = run(journey("# @capture id json $.id\nGET /a",
                         "# @expect json $.id == {{id}}\n# @expect header X-Id: {{id}}\n"
                         '# @expect json $.who == "{CSV:who}"\nGET /b'),
                 "--data", tmp_path / "rows.csv", "-R1000", "-n4", server.url)
    assert result["journeys"]["completed"] == 2 and causes(result) == {"mismatch": 2}


def test_a_user_logs_in_once_and_starts_afresh_after_a_failure(mock, journey):
    def handler(connection, request):
        connection.send(response(status=500 if request.index == 5 else 200,
                                 headers={"Set-Cookie": "sid=1"}))
    server = mock(handler)
    run(journey("# @once\nGET /in", "# @repeat 2\nGET /do"), "--users=1", "-n4", server.url)
    assert [(request.target, "cookie" in request.headers) for request in server.requests] == [
        ("/in", False), *[("/do", True)] * 5, ("/in", False), *[("/do", True)] * 2]


def test_a_seed_fixes_the_chances(mock, journey):
    def targets(seed):
        server = mock()
        run(journey("# @chance 20%\nGET /a", "# @chance 50%\nGET /b"), "--users=1", "-n600",
            "--seed", seed, server.url)
        return [request.target for request in server.requests]
    first = targets(1)
    assert first == targets(1) != targets(2)
    counts = collections.Counter(first)  # of passes that take a step, which 60% do
    assert abs(counts["/a"] - 200) < 40 and abs(counts["/b"] - 500) < 40


def test_cookies_expire_and_a_step_may_go_without_or_bring_its_own(mock, journey):
    def handler(connection, request):
        lines = {"/set": "a=1\r\nSet-Cookie: b=2\r\nSet-Cookie: brief=3; Max-Age=1",
                 "/none": "c=4"}.get(request.target)
        time.sleep(1.1 * (request.target == "/none"))
        connection.send(response(headers=lines and {"Set-Cookie": lines}))
    server = mock(handler)
    run(journey("GET /set", "# @no-cookie-jar\nGET /none", "GET /own\nCookie: a=mine"), "--users=1",
        "-n1", server.url)
    assert [request.headers.get("cookie") for request in server.requests] == [
        None, None, "a=mine; b=2"]


def test_no_credential_follows_a_redirect_to_another_origin_or_back(mock, journey):
    away = mock(lambda connection, request: connection.send(
        response(status=307, headers={"Location": home.url + "/back"})
        if request.target == "/there" else response()), host="127.0.0.2")
    home = mock(lambda connection, request: connection.send(response(
        status=307 if request.target == "/go" else 200,
        headers={"Location": away.url + "/there", "Set-Cookie": "sid=1"})))
    run(journey(f"GET {away.url}/named", "GET /first",
                "GET /go\nAuthorization: Basic eDp5\nX-Api-Key: k\nCookie: own=1\nAccept: a/b"),
        "--users=1", "-n1", home.url)
    assert home.requests[1].headers["cookie"] == "own=1; sid=1"
    assert away.requests[1].headers == {"host": away.url[7:], "accept": "a/b"}
    assert home.requests[2].headers == {"host": home.url[7:], "accept": "a/b", "cookie": "sid=1"}


@pytest.mark.parametrize("directive, ok", [("# @no-redirect", 0), ("# @expect 302", 1)])
def test_a_step_may_keep_its_redirect(mock, journey, directive, ok):
    server = mock(answer(response(status=302, headers={"Location": "/next"})))
    result = run(journey(f"{directive}\nGET /"), "--users=1", "-n1", server.url)
    assert result["ledger"]["ok"] == ok and len(server.requests) == 1


def test_a_location_that_repeats_a_captured_value_does_not_show_it(mock, journey):
    server = mock(lambda connection, request: connection.send(
        response(b'{"word": "marmalade"}') if request.target == "/a" else
        response(status=302, headers={"Location": "/u/marmalade"})))
    result = run(journey("# @capture w json $.word\nGET /a", "# @no-redirect\nGET /b/{{w}}"),
                 "--users=1", "-n1", server.url)
    assert "/u/***" in result["error_details"]["status"] and "marmalade" not in json.dumps(result)


@pytest.fixture
def two_journeys(tmp_path):
    (tmp_path / "browse.http").write_text("GET /login\n###\nGET /browse\n")
    (tmp_path / "buy.http").write_text(f"GET /buy\n###\n{LOGIN}\n")
    return f"--journey={tmp_path}/browse.http", f"--journey={tmp_path}/buy.http:99"


def test_debug_walks_through_every_journey_as_a_new_user(mock, two_journeys):
    server = mock(log_in)
    tactus(*two_journeys, "--debug", server.url)
    assert [(request.target, "cookie" in request.headers) for request in server.requests] == [
        ("/login", False), ("/browse", True), ("/buy", False), ("/login", False)]


def test_a_journey_that_would_get_no_user_is_refused(mock, two_journeys):
    server = mock(log_in)
    assert "leave the journey 'browse' without one" in tactus(
        *two_journeys, "--users", 10, server.url, code=2).stderr
    assert not server.connections


def test_the_first_line_names_the_journeys(mock, two_journeys):
    server = mock(log_in)
    assert tactus(*two_journeys, "-R", 100, "-n", 2, server.url).stderr.startswith(
        f"Journeys browse, buy on {server.url}/: ")


@pytest.mark.parametrize("headers", [{}, {"Connection": "close"}])
def test_the_timeout_runs_over_all_hops(mock, journey, headers):
    server = mock(answer(response(status=302, headers={"Location": "/", **headers}), delay=0.1))
    result = run(journey("GET /"), "-n", 1, "-T", "350ms", server.url, code=(0, 1))
    assert causes(result) == {"timeout": 1} and len(server.requests) < 10
    assert (result["first_byte_us"]["min"] or 350_000) >= 349_000


def test_a_run_lasts_its_time_though_everyone_is_thinking(mock, journey):
    server = mock()
    run(journey("GET /a", "# @think 1h\nGET /b"), "--users", 2, "-d", "700ms", server.url)
    assert time.monotonic() - server.connections[0].opened >= 0.6


@pytest.mark.parametrize("cookie, ok", [
    ("sid=deleted; Max-Age=0", 0), ('sid=""; expires=Thu, 01 Jan 1970 00:00:00 GMT', 0),
    ("sid=1; Max-Age=60", 1)])
def test_a_cookie_that_the_response_removes_is_not_captured(mock, journey, cookie, ok):
    server = mock(answer(response(headers={"Set-Cookie": cookie})))
    result = run(journey("# @capture sid cookie sid\nGET /"), "-n", 1, server.url)
    assert result["ledger"]["ok"] == ok

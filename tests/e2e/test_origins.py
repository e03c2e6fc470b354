"""Runs with several servers, and users with connections of their own."""

import pytest

from harness import answer, causes, free_port, response, run, tactus


@pytest.fixture
def http_file(tmp_path):
    def write(*requests):
        path = tmp_path / "requests.http"
        path.write_text("".join(f"### r{n}\n{text}\n\n" for n, text in enumerate(requests)))
        return path
    return write


def entry_counts(result, outcome):
    return [entry["ledger"][outcome] for entry in result["entries"]]


@pytest.mark.parametrize("load", [("-R", 400), ("-R", 400, "-t", 2), ("-c", 3)])
def test_each_server_gets_its_own_requests(mock, certificates, http_file, load):
    plain, secure = mock(), mock(tls=certificates.server_context())
    result = run("--mix", http_file(f"GET {plain.url}/a", f"GET {secure.url}/b"), "-n", 80, *load,
                 "--cacert", certificates.ca)
    assert entry_counts(result, "ok") == [40, 40]
    for server, target in (plain, "/a"), (secure, "/b"):
        assert [(request.target, request.headers["host"]) for request in server.requests] == [
            (target, f"127.0.0.1:{server.port}")] * 40
    assert sorted(use["requests"] for use in result["connections"]["addresses"]) == [40, 40]


def test_a_silent_server_holds_up_no_other(mock, http_file):
    healthy, silent = mock(), mock(lambda connection, _: connection.drain())
    result = run("--mix", http_file(f"GET {healthy.url}/", f"GET {silent.url}/"), "-R", 100, "-n",
                 20, "-c", 2, "-T", "1s")
    assert entry_counts(result, "ok") == [10, 0]
    assert not result["verdict"]["valid"]


def test_a_server_that_is_down_fails_its_own_requests(mock, http_file):
    requests = http_file(f"GET {mock().url}/", f"GET http://127.0.0.1:{free_port()}/")
    result = run("--mix", requests, "-R", 200, "-n", 40)
    assert (entry_counts(result, "ok"), causes(result)) == ([20, 0], {"refused": 20})
    assert not result["verdict"]["valid"]


def test_connect_to_moves_the_runs_own_server_alone(mock, http_file):
    own, other = mock(), mock()
    run("--mix", http_file("GET /a", f"GET {other.url}/b"), "-n", 10, "--connect-to",
        f"127.0.0.1:{own.port}", "http://server.invalid")
    assert (len(own.requests), len(other.requests)) == (5, 5)


@pytest.mark.parametrize("load", [("-R", 200), ("-R", 200, "-t", 2), ("--users", 3)])
def test_no_two_users_share_a_connection_of_their_own(mock, http_file, load):
    def hand_out_a_name(connection, request):
        headers = {"Set-Cookie": f"user={request.index}"} if "cookie" not in request.headers else {}
        redirect = {"Location": f"{other.url}/d"} if request.target == "/b" else {}
        connection.send(response(status=302 if redirect else 200, headers=headers | redirect))

    own, other = mock(hand_out_a_name), mock()
    journey = http_file(f"GET {own.url}/a", "GET /b", f"GET {other.url}/c", f"GET {own.url}/e")
    result = run("--journey", journey, "--own-connections", "-n", 24, *load, own.url)
    assert (result["journeys"]["completed"], result["connections"]["redirects"]) == (24, 24)
    users = 3 if "--users" in load else 24
    for server in own, other:
        names = [{request.headers["cookie"] for request in connection.requests
                  if "cookie" in request.headers} for connection in server.connections]
        assert [len(each) for each in names] == [1] * users
        assert len(set().union(*names)) == users


def test_what_cannot_work_with_several_servers_is_refused(http_file):
    requests = http_file("GET http://127.0.0.1:1/", "GET http://127.0.0.1:2/")
    assert "--idle" in tactus("--mix", requests, "--idle", 5, code=2).stderr


def test_a_redirect_to_a_server_that_is_down_fails_as_refused(mock, http_file):
    down = f"http://127.0.0.1:{free_port()}/"
    own = mock(answer(response(status=302, headers={"Location": down})))
    result = run("--journey", http_file(f"GET {own.url}/", f"GET {down}"), "-n", 4, code=(0, 1))
    assert causes(result) == {"refused": 4}


def test_the_report_counts_every_servers_pool(mock, http_file):
    requests = http_file(f"GET {mock().url}/", f"GET http://127.0.0.1:{free_port()}/")
    text = " ".join(tactus("--mix", requests, "-c", 2, "-R", 200, "-n", 4).stdout.split())
    assert "2 connections for each of 2 origins" in text
    assert "Only 2 of 4 connections were up" in text

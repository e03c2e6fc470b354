"""On generated cases, a journey sends the cookies and follows the redirects that curl does."""

import random
import subprocess

import pytest

from harness import causes, run

HOSTS = ["shop.example", "www.shop.example", "a.www.shop.example", "othershop.example",
         "shop.co.uk", "www.shop.co.uk", "rival.co.uk"]
PATHS = ["/", "/a", "/a/", "/a/b", "/a/b/c", "/ab", "/A", "/b/x.html"]
ATTRIBUTES = [
    [f"Domain={name}" for name in (*HOSTS, ".shop.example", "SHOP.example", "co.uk", "example")],
    ["Path=/", "Path=/a", "path=/a/b", "PATH=/ab"],
    ["Max-Age=3600", "Max-Age=0", "max-age=-1"],
    [f"Expires={date}" for date in (
        "Thu, 01 Jan 1970 00:00:01 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994", "Fri, 01-Jan-2100 00:00:00 GMT", "soon")],
    ["Secure"], ["HttpOnly"], ["SameSite=Lax"],
]


def reply(status=200, fields=()):
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields)
    return f"HTTP/1.1 {status} X\r\n{lines}Content-Length: 0\r\n\r\n".encode()


class Script:
    """Answers each request with the next reply, on any number of mocks."""

    def __init__(self):
        self.replies, self.seen = iter(()), []

    def __call__(self, connection, request):
        self.seen.append(request)
        connection.send(next(self.replies))

    def play(self, replies, client):
        self.replies, self.seen = iter(replies), []
        client()
        return self.seen


def curl(*transfers):
    """One process, so that the transfers share their cookies."""
    words = [word for transfer in transfers
             for word in ("--next", "-sSkL", "--noproxy", "*", "-b", "", *transfer)]
    subprocess.run(["curl", "-q", *words[1:]], check=True, capture_output=True, timeout=100)


def walk(tmp_path, steps, *args):
    (tmp_path / "cases.http").write_text("".join(f"###\n{step}\n\n" for step in steps))
    result = run("--journey", tmp_path / "cases.http", "--users=1", "-n1", "-k", *args)
    assert causes(result) == {} and result["journeys"]["completed"] == 1
    return result


def cookies(request):
    """curl has an order of its own among cookies whose paths are equally long."""
    assert sum(name.lower() == "cookie" for name, _ in request.fields) <= 1
    return sorted(filter(None, request.headers.get("cookie", "").split("; ")))


def set_cookie(chance, number):
    """No two names or paths differ only in case: curl 7.88 has such cookies replace each other."""
    attributes = [chance.choice(kind) for kind in ATTRIBUTES if chance.random() < 0.3]
    chance.shuffle(attributes)
    name = chance.choice(["id", "theme", "cart", "__Secure-s"])
    value = chance.choice(["{}", '"{}"', "{}=x", "a {}", " {} "]).format(number)
    return "Set-Cookie", chance.choice(["; ", ";"]).join([f"{name}={value}", *attributes])


@pytest.mark.parametrize("seed", range(6))
def test_cookies(mock, certificates, tmp_path, seed):
    chance, script = random.Random(seed), Script()
    server = mock(script, tls=certificates.server_context() if seed % 2 else None)
    visits = [(chance.choice(HOSTS), chance.choice(PATHS) + chance.choice(["", "?q=/a/b"]))
              for _ in range(60)]
    replies = [reply(200, [set_cookie(chance, f"{step}.{i}") for i in range(chance.randrange(4))])
               for step in range(len(visits))]
    theirs = script.play(replies, lambda: curl(
        *(["-H", f"Host: {host}", server.url + path] for host, path in visits)))
    ours = script.play(replies, lambda: walk(
        tmp_path, [f"GET {server.url}{path}\nHost: {host}" for host, path in visits], server.url))
    assert sum(len(cookies(request)) for request in theirs) > 30
    for step, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        assert cookies(mine) == cookies(other), (visits[step], replies[:step])


LOCATIONS = ["/", "/p/q/r?x=1", "s", "s/", "./s", "../s", "../../../../s", "/p/./q/../r", "?y=2",
             "s?ids[]=1&z=a|b", "/a b", "/é", "/%2e%41", "/p//q", "s;v=1", "..s", "s/.."]


@pytest.mark.parametrize("seed", range(4))
def test_redirects(mock, tmp_path, seed):
    chance, script = random.Random(seed), Script()
    home, away = mock(script), mock(script)
    steps, transfers, replies = [f"GET {away.url}/named"], [[f"{away.url}/named"]], [reply()]
    for case in range(40):
        url, body = home.url + chance.choice(["/", "/a/b/c?d=e", "/a/b/"]), f"n={case}"
        posts = chance.random() < 0.6
        steps.append(f"{'POST' if posts else 'GET'} {url}\nAuthorization: Bearer t0\nX-Plain: 1"
                     + posts * f"\nContent-Type: application/x-www-form-urlencoded\n\n{body}")
        transfers.append(["-H", "Authorization: Bearer t0", "-H", "X-Plain: 1",
                          *posts * ("-d", body), url])
        # None comes home again, where curl would send the credentials anew and a browser would not.
        server = home
        for hop in reversed(range(chance.randrange(5))):
            # Only the last has a fragment, since curl 7.88 misreads a query that follows one.
            location = chance.choice(LOCATIONS) + ("" if hop else chance.choice(["", "#part"]))
            if location.startswith("/") and chance.random() < 0.5:
                server = chance.choice([server, away])
                location = server.url.removeprefix(chance.choice(["", "http:"])) + location
            replies.append(reply(chance.choice([301, 302, 303, 307, 308]), [
                ("Location", location), ("Set-Cookie", f"hop{hop}={case}; Path=/")]))
        replies.append(reply())

    def facts(request):
        names = ("host", "authorization", "x-plain", "content-type")
        return (request.method, request.target.upper(), request.body, cookies(request),
                *map(request.headers.get, names))

    results = []
    theirs = script.play(replies, lambda: curl(*transfers))
    ours = script.play(replies, lambda: results.append(walk(tmp_path, steps, home.url)))
    assert len(theirs) == len(replies)
    for step, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        assert facts(mine) == facts(other), (facts(ours[step - 1]), replies[step - 1])
    assert results[0]["connections"]["redirects"] == len(replies) - len(steps)

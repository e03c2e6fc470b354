"""The example journey against a real application: Django's admin, behind nginx."""

import collections
import json
import sys

import pytest

from harness import ROOT, causes, run, tactus, wait_until

EXAMPLE = ROOT / "examples/django-admin"
USERS = EXAMPLE / "users.csv"


@pytest.fixture
def site(spawn, nginx, tmp_path):
    """Gives the URL, and a function that reads Django's own log."""
    django = spawn(sys.executable, ROOT / "tests/e2e/django_site/admin_site.py",
                   tmp_path / "site.db", USERS)
    wait_until(lambda: "\n" in django.stdout or not django.running, "Django", timeout=100)
    assert django.running, django.stderr
    front = nginx(f"""location / {{
        proxy_pass http://127.0.0.1:{django.stdout.strip()}; proxy_set_header Host $http_host;
        gzip on; }}""")
    return front.url, lambda: [json.loads(line) for line in django.stdout.splitlines()[1:]]


def test_no_two_users_share_a_session(site, tmp_path):
    url, log = site
    journey = tmp_path / "admin.http"
    journey.write_text((EXAMPLE / "admin.http").read_text().replace("1s..3s", "1ms..30ms"))
    result = run("--journey", journey, "--data", USERS, "-R100", "-n12", "-t2", "-c4", "-T100", url,
                 timeout=120)
    assert causes(result) == {} and result["journeys"]["completed"] == 12
    assert result["connections"]["redirects"] == 24
    lines = log()
    assert len(lines) == result["ledger"]["ok"] + 24

    # Twelve users took six accounts. Each session was used by one of them, for exactly one pass.
    sessions = collections.defaultdict(list)
    for line in lines:
        if line["session"]:
            assert line["agent"] == f"tactus ({line['user']})"
            sessions[line["session"]].append(line)
    assert len(sessions) == 12
    for visits in sessions.values():
        assert len({visit["user"] for visit in visits}) == 1
        steps = [(visit["method"], visit["path"], visit["status"]) for visit in visits]
        assert steps[:5] == [
            ("POST", "/admin/login/", 302), ("GET", "/admin/", 200),
            ("GET", "/admin/auth/group/add/", 200), ("POST", "/admin/auth/group/add/", 302),
            ("GET", "/admin/auth/group/", 200)]
        assert len(steps) <= 6 and all(path.endswith("/history/") for _, path, _ in steps[5:])
    assert not any(session in json.dumps(result) for session in sessions)

    shown = tactus("--journey", EXAMPLE / "admin.http", "--data", USERS, "--debug", "-T100", url)
    assert "Step 5: group-history" in shown.stdout and "group = 13" in shown.stdout
    assert log()[-1]["session"] not in shown.stdout and "horse" not in shown.stdout

    wrong = tmp_path / "wrong.csv"
    wrong.write_text("user,password\nada,guess\n")
    result = run("--journey", journey, "--data", wrong, "-R100", "-n2", "-T100", url)
    assert causes(result) == {"capture": 2} and result["journeys"]["failed"] == 2
    assert "log-in: 'session', from sessionid" in json.dumps(result)

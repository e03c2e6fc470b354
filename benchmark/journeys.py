"""Journeys: their cost beside a fixed request and k6, a thinking user's memory, and lateness."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from . import servers
from .generators import Load, Sample
from .processes import BUILD, Unavailable
from .rig import Contender, Rig
from .table import Figure, Row, at_least, at_most

# Every reply sets a cookie and has a token in its JSON.
SESSIONS = servers.Server(
    lambda port, _: [BUILD / "floor_server", "127.0.0.1", port, "session", "keep-alive"], path="")
CONNECTIONS = 64
FEW_USERS, MANY_USERS = 1_000, 1_000_000

JOURNEY = """\
# @capture token json $.token
POST /login
Content-Type: application/json

{"user": "ada", "password": "analytical"}

###
THINK
GET /items
Authorization: Bearer {{token}}

###
THINK
GET /items/1
Authorization: Bearer {{token}}
"""

K6_JOURNEY = """\
import http from 'k6/http';
export default function () {
  const login = http.post(`${__ENV.URL}/login`, '{"user": "ada", "password": "analytical"}',
                          {headers: {'Content-Type': 'application/json'}});
  const params = {headers: {Authorization: `Bearer ${login.json('token')}`}};
  http.get(`${__ENV.URL}/items`, params);
  http.get(`${__ENV.URL}/items/1`, params);
}
"""


def _load(rig: Rig, users: int, think: str = "") -> Load:
    path = rig.folder / "journey.http"
    path.write_text(JOURNEY.replace("THINK\n", f"# @think {think}\n" if think else ""))
    return Load(CONNECTIONS, options=("--journey", path, "--users", users))


def _result(rig: Rig) -> Any:
    return json.loads((rig.folder / "result.json").read_text())


def _with_users_thinking(rig: Rig, users: int, think_s: int) -> Sample:
    """A user who would think past the end of the run leaves at once, and frees their memory. So the
    run lasts two think times, and all who take a second step were thinking at its middle.
    """
    load = _load(rig, users, f"{think_s}s")
    sample = rig.run(Contender(SESSIONS, replace(load, seconds=2 * think_s, watch_memory=True)))
    thinking = _result(rig)["entries"][1]["ledger"]["scheduled"]
    if thinking < users:
        raise Unavailable(f"only {thinking:,} users logged in within {think_s} s")
    return sample


def _bytes_for_a_user(rig: Rig) -> Figure | Unavailable:
    try:
        few = _with_users_thinking(rig, FEW_USERS, 1)
        many = _with_users_thinking(rig, MANY_USERS, 14)
    except Unavailable as reason:
        return reason
    growth_bytes = max(many.rss_bytes) - max(few.rss_bytes)
    return Figure(growth_bytes / (MANY_USERS - FEW_USERS), many.errors > 0)


def _lateness_us(rig: Rig) -> Figure:
    """About 20,000 requests a second, two in three of them after a think time."""
    load, medians_us, errors = _load(rig, 300, "10ms..30ms"), [], 0
    for _ in range(rig.rounds):
        errors += rig.run(Contender(SESSIONS, load)).errors
        medians_us.append(_result(rig)["lag_us"]["p50"])
    return Figure(statistics.median(medians_us), errors > 0)


def journeys(rig: Rig) -> Iterator[Row]:
    # k6 gets a longer run, so that its start counts for little.
    k6 = Load(CONNECTIONS, script=K6_JOURNEY, seconds=max(rig.seconds, 3))
    field = rig.alternate({"tactus": Contender(SESSIONS, _load(rig, CONNECTIONS)),
                           "fixed": Contender(SESSIONS, Load(CONNECTIONS)),
                           "k6": Contender(SESSIONS, k6, "k6")}, subjects=())
    yield Row("Requests per CPU second, three steps with a cookie and a JSON capture",
              field.per_cpu_second(), [at_least(0.7, "fixed"), at_least(8, "k6")])
    yield Row(f"Bytes for each thinking user, of {MANY_USERS:,}",
              {"tactus": _bytes_for_a_user(rig)}, [at_most(1024)])
    yield Row("p50 lateness of a step after its think time, µs", {"tactus": _lateness_us(rig)},
              [at_most(10)])

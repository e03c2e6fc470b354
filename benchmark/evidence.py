"""What it costs to keep evidence of single requests, and to be scraped."""

import contextlib
import http.client
import threading
from collections.abc import Iterator

from . import servers
from .generators import Load
from .processes import Unavailable, free_port
from .rig import Contender, Rig, before
from .table import Row, at_least, at_most


@contextlib.contextmanager
def _scraping(port: int) -> Iterator[list[bytes]]:
    """Asks for /metrics each second, whether or not a run is listening. Gives the pages."""
    pages: list[bytes] = []
    is_over = threading.Event()

    def scrape() -> None:
        while not is_over.wait(1):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=1)
            with contextlib.closing(connection), contextlib.suppress(
                    OSError, http.client.HTTPException):
                connection.request("GET", "/metrics")
                pages.append(connection.getresponse().read())

    thread = threading.Thread(target=scrape)
    thread.start()
    try:
        yield pages
    finally:
        is_over.set()
        thread.join()


def evidence(rig: Rig) -> Iterator[Row]:
    def contender(*options: object) -> Contender:
        return Contender(servers.floor(), Load(256, seconds=max(2, rig.seconds), options=options))

    port, log = free_port(), rig.folder / "requests.jsonl"
    with _scraping(port) as pages:
        field = rig.alternate({
            "plain": contender(), "scraped": contender("--prometheus", port),
            "traced": contender("--trace"), "logged": contender("--log", log, "--overwrite"),
            "saving": contender("--save-failures", rig.folder / "failures")}, subjects=("plain",))
    log.unlink(missing_ok=True)
    rates = field.rates()
    if not any(b"tactus_requests_total" in page for page in pages):
        rates["scraped"] = Unavailable("no scrape was answered")

    # The lists cannot be turned off, so only a build from before them shows what they cost.
    without = rates.get(before("plain"), Unavailable("needs --before"))
    yield Row("Req/s with `slowest` and `failures`",
              {"tactus": rates["plain"], "without": without}, [at_least(0.98, "without")])
    yield Row("Req/s with them and a scrape each second",
              {"tactus": rates["scraped"], "plain": rates["plain"], "without": without},
              [at_least(0.98, "plain"), at_least(0.98, "without")])
    for measure, name, least in ("`--trace`", "traced", 0.95), ("`--log`", "logged", 0.85):
        yield Row(f"Req/s with {measure}", {"tactus": rates[name], "plain": rates["plain"]},
                  [at_least(least, "plain")])
    yield Row("Lines that `--log` dropped, at worst",
              {"tactus": field.figures(lambda run: run.dropped_lines, max)["logged"]}, [at_most(0)])
    yield Row("Req/s with `--save-failures`", {"tactus": rates["saving"], "plain": rates["plain"]})

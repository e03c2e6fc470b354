"""The HTML page and `tactus report`."""

import html.parser
import json
import math
import os
import pathlib
import re
import subprocess

import pytest

from harness import Mock, answer, response, strict_json, tactus

FIXTURES = pathlib.Path(__file__).parents[1] / "fixtures" / "schema-1"
HOSTILE = "<script>alert(1)</script><img/src=//x.invalid>\"'&amp;"


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with steady.json, its steady.html, and ramp.json."""
    folder = tmp_path_factory.mktemp("saved")
    with Mock(answer(delay=0.005)) as server:
        common = "-d1s", "--interval", "100ms", "--format", "json", server.url
        tactus("-R100", "--slo-p99", "1ms", "-o", folder / "steady.json",
               "--html", folder / "steady.html", *common, code=3)
        tactus("-R20:200", "-c5", "-o", folder / "ramp.json", *common)
    return folder


def test_a_saved_result_gives_the_page_that_the_run_gave(saved):
    page = tactus("report", saved / "steady.json", "--format", "html").stdout
    assert page == (saved / "steady.html").read_text()
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert re.match("Goal missed|No conclusion", headings[0])
    assert "Missed: p99 is " in page and "verdict bad" in page
    assert headings[1:6] == ["Latency by percentile", "Rate over time", "Latency over time",
                             "Errors over time", "The three parts of latency"]
    assert headings[-1] == "Settings"
    assert not re.search(r"\b(nan|inf)\b|\(null\)", page)


def test_a_point_lies_where_the_axes_say(saved):
    chart = (saved / "steady.html").read_text().split("<h2>")[2]
    scale = {"us": 1, "ms": 1e3, "s": 1e6}
    ticks = re.findall(r'class="up"[^>]* y="([\d.]+)%"[^>]*>(\S+) (\w+)<', chart)
    (y0, low), *_, (y1, high) = [
        (float(y), math.log(float(number) * scale[unit])) for y, number, unit in ticks]
    x = re.search(r'class="across" x="([\d.]+)%"[^>]*>p90<', chart)[1]
    y = float(re.findall(rf'cx="{x}%" cy="([\d.]+)%"', chart)[-1])
    read_off = math.exp(low + (high - low) * (y - y0) / (y1 - y0))
    p90 = strict_json((saved / "steady.json").read_text())["latency_us"]["p90"]
    assert read_off == pytest.approx(p90, rel=0.005)


def test_each_kind_of_page_loads_in_chromium_and_asks_for_nothing_more(saved, mock, tmp_path):
    kinds = {"overlay": ("report", saved / "steady.json", saved / "ramp.json"),
             "comparison": ("compare", saved / "steady.json", saved / "ramp.json"),
             "run": ("report", saved / "steady.json"),
             "search": ("report", FIXTURES / "find.json"),
             "benchmark": ("report", FIXTURES / "bench.json")}
    pages = {}
    for kind, command in kinds.items():
        tactus(*command, "-o", tmp_path / f"{kind}.HTML")
        pages[f"/{kind}"] = source = (tmp_path / f"{kind}.HTML").read_bytes()
        assert str(saved).encode() not in source
        assert not re.search(rb"url\(|@import|src=|href=\"(?!data:)", source)
    frames = "".join(f'<iframe src="{path}"></iframe>' for path in pages)
    pages["/"] = f'''<link rel="icon" href="data:,">{frames}<script>onload = () =>
        document.body.textContent = Array.from(frames, page => page.document.body.textContent)
        </script>'''.encode()
    server = mock(lambda connection, request: connection.send(
        response(pages[request.target], headers={"Content-Type": "text/html"})))
    browser = subprocess.run(
        ["chromium", "--headless", "--no-sandbox", "--disable-background-networking",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-logging=stderr",
         f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", server.url],
        check=True, capture_output=True, text=True, timeout=120)
    text = Page(browser.stdout).text
    assert text.count("Made by tactus") == len(kinds)
    for part in ("Latency against load", "steady.json: p99", "ramp.json: p50", "(differs)",
                 "A and B cannot be compared", "B: p50", "The server holds"):
        assert part in text
    assert sorted(request.target for request in server.requests) == sorted(pages)
    assert "CONSOLE" not in browser.stderr  # where a blocked request or bad SVG would show


def test_text_from_users_and_servers_stays_text(mock, tmp_path):
    server = mock(answer(b"\x1b]0;x\x07" + HOSTILE.encode() + b"\r\n\r\n"))
    done = tactus("-n2", "-H", f"X-Note: {HOSTILE}", "-H", "Authorization: Bearer hunter2",
                  "--html", tmp_path / "page.html", f"{server.url.rstrip('/')}/{HOSTILE}", code=1)
    source = (tmp_path / "page.html").read_text()
    page = Page(source)
    assert "<script>alert(1)</script>" in page.text
    assert not {"script", "img"} & page.tags and "src" not in page.attributes
    assert not re.search("\x1b|hunter2", source + done.stdout + done.stderr)


def test_every_string_of_a_saved_result_stays_text(saved, tmp_path):
    result = json.loads((saved / "ramp.json").read_text())
    hostile = HOSTILE + "\x1b[2J"
    result["target"].update(url=hostile, method=hostile)
    result["verdict"].update(message=hostile, notes=[hostile])
    result["config"][hostile] = [hostile]
    path = tmp_path / "<script>.json"
    path.write_text(json.dumps(result))
    for paths in [path], [path, saved / "steady.json"]:
        source = tactus("report", *paths, "--format", "html").stdout
        assert not {"script", "img"} & Page(source).tags
        assert "\x1b" not in source + tactus("report", *paths).stdout


def test_a_server_that_is_not_there_has_a_page(tmp_path):
    tactus("--unix-socket", tmp_path / "none", "--html", tmp_path / "page.html",
           "http://localhost/", code=1)
    page = (tmp_path / "page.html").read_text()
    assert "verdict bad" in page and not re.search(r"\b(nan|inf)\b|\(null\)", page)


def test_a_search_shows_its_steps(mock, tmp_path):
    tactus("find", "--slo-p99", "1us", "-d200ms", "-R20", "--format", "json", "-o",
           tmp_path / "find.json", mock(answer(delay=0.002)).url, code=None)
    page = tactus("report", tmp_path / "find.json", "--format", "html").stdout
    for part in "No rate held", "Latency against load", 'class="ring"', "1. failed":
        assert part in page
    assert "failed" in tactus("report", tmp_path / "find.json").stdout


def test_a_mix_shows_its_entries_and_a_server_its_cost(mock, tmp_path):
    (tmp_path / "mix.http").write_text("### home\nGET /\n\n### <b>cart\nGET /cart\n")
    tactus("-d1s", "--mix", tmp_path / "mix.http", "--server-pid", os.getpid(),
           "--html", tmp_path / "page.html", mock().url)
    text = Page((tmp_path / "page.html").read_text()).text
    for part in "Entries", "home", "<b>cart", "The server's cost", "The server's memory over time":
        assert part in text


def test_a_benchmark_shows_its_runs(serve, tmp_path):
    tactus("bench", "latency-10k", serve("-t", 1).url, "-R50", "-c2", "-d200ms", "--runs", 2,
           "--format", "json", "-o", tmp_path / "bench.json")
    page = tactus("report", tmp_path / "bench.json", "--format", "html").stdout
    assert len(re.findall(r">\d\. (not )?valid<", page)) == 2


def test_text_and_json(saved):
    steady, ramp = saved / "steady.json", saved / "ramp.json"
    assert "p99" in tactus("report", steady).stdout
    results = [strict_json(path.read_text()) for path in (steady, ramp)]
    assert strict_json(tactus("report", steady, "--format", "json").stdout) == results[0]
    assert strict_json(tactus("report", steady, ramp, "--format", "json").stdout) == results


@pytest.mark.parametrize("spoil", [
    lambda text: text[:len(text) // 2], lambda _: '{"name": "x"}', lambda _: "", lambda _: "[]"])
def test_a_bad_file_is_named_and_nothing_is_written(saved, tmp_path, spoil):
    (tmp_path / "bad.json").write_text(spoil((saved / "ramp.json").read_text()))
    done = tactus("report", saved / "ramp.json", tmp_path / "bad.json", "-o", tmp_path / "x.html",
                  code=2)
    assert "bad.json" in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "x.html").exists()


def test_refusals(saved):
    ramp = saved / "ramp.json"
    assert "needs a saved result" in tactus("report", code=2).stderr
    assert "at most 8" in tactus("report", *[ramp] * 9, "--format", "html", code=2).stderr
    assert "would replace" in tactus("report", ramp, "--format", "text", "-o", ramp, code=2).stderr
    assert "No space" in tactus("report", ramp, "-o", "/dev/full", code=1).stderr

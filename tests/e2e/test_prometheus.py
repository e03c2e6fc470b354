"""--prometheus and --tag, against Debian's prometheus and promtool."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import urllib.parse

import pytest

from harness import free_port, parse_result, response, start, tactus, wait_until

AWKWARD = 'a"b\\c\n} 1 é'
SHOWN = 'a"b\\c\\n} 1 é'


def get(port, path="/metrics", method="GET"):
    """The status and the body, or None if nothing answers there."""
    with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request(method, path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def scrape_to_the_end(process, port):
    """The last text that a regular scraper gets."""
    texts = []

    def scrape():
        if answer := get(port):
            texts.append(answer[1])
        return not process.running
    wait_until(scrape)
    return texts[-1]


def total(text, name, *labels):
    return sum(float(line.rpartition(" ")[2]) for line in text.splitlines()
               if re.match(f"tactus_{name}[ {{]", line) and all(label in line for label in labels))


def by_path(connection, request):
    connection.send(response(status=503 if request.target == "/bad" else 200))


@pytest.mark.threaded
@pytest.mark.parametrize("load", [("-R200", "-d500ms"), ("-n300", "--shard=1/2", "--seed=1")])
def test_the_last_scrape_equals_the_result(mock, tmp_path, load):
    (tmp_path / "mix.http").write_text('### go"od\\\nGET /good\n\n### bad\nGET /bad\n')
    port = free_port()
    with start(*load, "-c4", "-t2", "--warmup=500ms", "--interval=100ms", "--json", "--prometheus",
               port, "--tag", f"team={AWKWARD}", "--title", AWKWARD, "--mix", tmp_path / "mix.http",
               mock(by_path).url) as process:
        text = scrape_to_the_end(process, port)
        result = parse_result(process.wait().stdout)
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert result["tags"] == {"team": SHOWN} and result["title"] == SHOWN
    assert ('shard="1"' in text) == (result["shard"]["count"] == 2)
    for outcome in "ok", "bad_response", "failed", "shed", "unsent":
        label = f'outcome="{outcome}"'
        assert total(text, "requests_total", label) == result["ledger"][outcome]
        for entry in result["entries"]:
            assert total(text, "entry_requests_total", label,
                         "entry=" + json.dumps(entry["name"])) == entry["ledger"][outcome]
    assert total(text, "responses_total", 'status="503"') == result["statuses"]["503"] > 0
    assert total(text, "received_bytes_total") == result["bytes"]
    assert total(text, "sent_bytes_total") == result["bytes_sent"]
    count = total(text, "latency_seconds_count")
    assert count == total(text, "entry_latency_seconds_count") == result["ledger"]["scheduled"]
    assert total(text, "latency_seconds_sum") * 1e6 / count == pytest.approx(
        result["latency_us"]["mean"], rel=0.01)
    assert total(text, "running") == 0


def test_prometheus_itself_reads_the_metrics_and_their_labels(mock, spawn, tmp_path):
    port, web = free_port(), free_port()
    (tmp_path / "config").write_text(json.dumps({"scrape_configs": [{
        "job_name": "tactus", "scrape_interval": "100ms",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]}))
    spawn("prometheus", f"--config.file={tmp_path}/config", f"--storage.tsdb.path={tmp_path}/data",
          f"--web.listen-address=127.0.0.1:{web}")

    def query(text):
        status, body = get(web, "/api/v1/query?query=" + urllib.parse.quote(text)) or (0, 0)
        return status == 200 and json.loads(body)["data"]["result"]

    with start("-R50", "-d100s", "--interval=100ms", "--prometheus", port, "--tag",
               f"team={AWKWARD}", mock().url):
        [series] = wait_until(lambda: query('tactus_requests_total{outcome="ok"} > 0'), timeout=90)
        assert series["metric"]["team"] == SHOWN
        assert query("histogram_quantile(0.5, tactus_latency_seconds_bucket) > 0")


def test_rude_scrapers_keep_out_neither_the_load_nor_a_polite_one(mock, cleanup):
    server, port = mock(), free_port()
    with start("-R100", "-d100s", "--json", "--prometheus", port, server.url) as process:
        wait_until(lambda: get(port))
        for bytes_ in [b"", b"GET /met", b"\0\xff\r\n\r\n", b"GET /metrics HTTP/1.1\r\n\r\n" * 99,
                       b"GET / HTTP/1.1\r\nA: " + b"a" * 100_000] * 8:
            rude = cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
            with contextlib.suppress(OSError):
                rude.sendall(bytes_)
        assert wait_until(lambda: get(port))[0] == 200
        assert [wait_until(lambda: get(port, *asked))[0] for asked in (
            ["/"], ["/metrics", "POST"], ["/metrics?a=b", "HEAD"])] == [404, 405, 200]
        seen = len(server.requests)
        wait_until(lambda: len(server.requests) > seen + 10)
        assert parse_result(process.stop().stdout)["ledger"]["ok"] > 10


def test_it_listens_on_loopback_alone_and_counts_on_through_a_benchmark(serve, tmp_path):
    port = free_port()
    with start("bench", "latency-10k", serve().url, "-R100", "-c2", "-d300ms", "--warmup=0",
               "--runs=2", "--prometheus", port, "--json") as process:
        wait_until(lambda: get(port))
        text = scrape_to_the_end(process, port)
        done = process.wait()
    assert f"Metrics at http://127.0.0.1:{port}/metrics" in done.stderr
    assert total(text, "requests_total") == sum(
        run["ledger"]["scheduled"] for run in json.loads(done.stdout)["runs"]) == 60


def test_a_port_in_use_is_refused_before_any_load(mock):
    server = mock()
    taken = server.url.rstrip("/").rpartition(":")[2]
    assert "--prometheus: cannot listen" in tactus("--prometheus", taken, server.url, code=1).stderr
    assert not server.requests


@pytest.mark.parametrize("words", [
    "--prometheus=70000", "--prometheus=:9464", "--prometheus=::1", "--tag=a", "--tag=1a=b",
    "--tag=le=1", "--tag=__name__=x", "--tag=a=1 --tag=a=2", "--abort-on=mean=1s"])
def test_bad_values_are_refused_by_their_option(mock, words):
    assert words.partition("=")[0] + ":" in tactus(*words.split(), mock().url, code=2).stderr

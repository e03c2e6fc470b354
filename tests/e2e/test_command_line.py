"""Options, bad input, exit codes and gates."""

import os
import signal
import sys
import time

import pytest

from harness import (
    answer, free_port, parse_result, response, run, start, strict_json, tactus, wait_until)


@pytest.mark.parametrize("words, named", [
    ("-c 0", "--connections"),
    ("-d soon", "'soon' is not a time"),
    ("-R 0", "--closed"),
    ("-R 5 --closed", "--closed and --rate"),
    ("-R 1:5 -n 10", "ramp needs a duration"),
    ("-R 0.001 -n 1M", "30 days"),
    ("-R 100M -d 29d", "limit"),
    ("-c 1M -p 100", "in flight"),
    ("--arrivals poisson", "needs a rate"),
    ("--format yaml", "text|json|wrk"),
    ("--durration 5", "did you mean --duration?"),
    ("--streams 4", "--http2"),
    ("--http2 -p 4", "--streams"),
    ("--disable-keepalive -p 4", "--pipeline"),
    ("--ws-binary", "--ws"),
    ("--ws-msg {RAND:x}", "--ws-msg: {RAND:x}"),
    ("--tls-version 1.2", "https://"),
    ("--shard 0/20", "--connections"),
    ("--start-at 8000000000", "30 days"),
    ("--start-at 10", "not a delay"),
    ("--cacert missing.pem", "missing.pem"),
    ("--connect-to a:1:b:2", "HOST:PORT"),
    ("--bind 127.0.0.1,,127.0.0.2", "--bind"),
    ("--slo p99", "--slo"),
    ("--slo login:p99=1s", "login"),
    ("--cpus 9999", "9999"),
    ("--server-cpus 0", "--serve"),
    ("--serve a|b", "no shell"),
    ("-b @missing.bin", "missing.bin"),
    ("--hdr missing/a.hgrm", "missing/a.hgrm"),
    ("--html - --timeseries -", "standard output"),
    ("-c 5 serve", "comes before its options"),
])
def test_bad_input_is_one_line_before_any_load(mock, tmp_path, words, named):
    server = mock()
    done = tactus(*words.split(), server.url, code=2, cwd=tmp_path)
    assert done.stderr.startswith("tactus: ") and done.stderr.count("\n") == 1
    assert named in done.stderr
    assert not done.stdout and not server.connections and not os.listdir(tmp_path)


def test_a_missing_url_or_a_mistyped_command_is_explained():
    assert "a URL is needed" in tactus(code=2).stderr
    assert "did you mean 'generate'?" in tactus("generat", "man", code=2).stderr
    assert "http://" in tactus("localhost", code=2).stderr


def test_an_unquoted_header_is_not_repeated(mock):
    done = tactus("-H", "Authorization:", "Bearer", "s3cret", mock().url, code=2)
    assert "Quote" in done.stderr and "s3cret" not in done.stderr


@pytest.mark.parametrize("gate, code", [
    ("--slo-p99 1m", 0),
    ("--slo-p99 1ms", 3),
    ("--slo p50=1m --slo max=1ms", 3),
    ("--max-error-rate 0", 0),
    ("--max-error-rate 50% --expect-status 204", 3),
    ("--slo-p99 1m --expect-status 204", 3),
    ("--expect-status 204", 0),
])
def test_gates_set_the_exit_code(mock, gate, code):
    done = tactus("-n4", "-T1m", "--json", *gate.split(), mock(answer(delay=0.005)).url, code=code)
    assert parse_result(done.stdout)["requests"] == 4
    assert ("gate failed" in done.stderr) == (code == 3)


def test_no_response_outranks_a_gate():
    done = tactus("--slo-p99", "1s", f"http://127.0.0.1:{free_port()}/", code=1)
    assert "NOT VALID" in done.stdout and "refused" in done.stdout


def test_the_config_holds_what_shaped_the_load(mock):
    config = run("-R50", "-c3", "-d", "0.1", "-T", "1.5", "--seed", 7, mock().url)["config"]
    expected = {"connections": 3, "launched": 3, "duration_s": 0.1, "target_rate": 50,
                "timeout_ms": 1500, "deadline_ms": 0, "deadline_abort": False,
                "record_timeouts": True, "closed": False, "seed": 7, "protocol": "HTTP/1.1"}
    assert {key: config[key] for key in expected} == expected


def test_the_fingerprint_follows_the_load_alone(mock, certificates):
    first, second = mock(), mock()
    secure = mock(tls=certificates.server_context())

    def fingerprint(url, *options):
        return run("-n2", "-c2", *options, url)["fingerprint"]

    plain = fingerprint(first.url)
    assert plain == fingerprint(second.url, "-t2", "--slo-p99", "20s", "--interval", "5s")
    others = [fingerprint(first.url + "/other"), fingerprint(first.url, "-c1"),
              fingerprint(first.url, "-H", "A: b"), fingerprint(first.url, "--seed", 1),
              fingerprint(secure.url, "-k"),
              fingerprint(secure.url, "-k", "--ciphers", "TLS_AES_256_GCM_SHA384")]
    assert len({plain, *others}) == 1 + len(others)


def test_shards_differ_in_one_key_and_name_their_outputs(mock, tmp_path):
    server, start_at = mock(), f"{time.time():.3f}"
    configs = []
    for rank in "01":
        tactus("-n5", "-c3", "--shard", "auto", "--start-at", start_at, "--json",
               "-o", tmp_path / "{shard}.json", "--hdr", tmp_path / "{shard}.hgrm", server.url,
               env={"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": "2"})
        configs.append(strict_json((tmp_path / f"{rank}.json").read_text())["config"])
    assert [config.pop("shard") for config in configs] == ["0/2", "1/2"]
    assert configs[0] == configs[1]
    assert len(server.requests) == 5 and len(os.listdir(tmp_path)) == 4


def test_a_list_can_give_the_url(mock, tmp_path):
    server = mock()
    (tmp_path / "urls").write_text(f"{server.url}/a\n/b\n")
    run("-n2", "-c1", "--urls", tmp_path / "urls")
    assert sorted(request.target for request in server.requests) == ["/a", "/b"]


def test_connect_to_keeps_the_urls_host(mock):
    server = mock()
    run("-n1", "-c1", "--connect-to", f"127.0.0.1:{server.port}", "http://localhost:1/")
    run("-n1", "-c1", "--connect-to", "127.0.0.1", f"http://localhost:{server.port}/")
    hosts = [request.headers["host"] for request in server.requests]
    assert hosts == ["localhost:1", f"localhost:{server.port}"]


def test_serve_gets_its_words_and_is_measured_and_stopped(tmp_path):
    port, folder = free_port(), tmp_path / "two words $HOME"
    folder.mkdir()
    (folder / "a").write_text("found")
    command = f"{sys.executable} -m http.server {port} -b 127.0.0.1 -d '{folder}'"
    url = f"http://127.0.0.1:{port}/a"
    result = run("-n5", "-c1", "-T1m", "--serve", command, "--expect-body", "found", url)
    assert result["ledger"]["ok"] == 5 and result["server"]["cpu_usec"] > 0
    tactus("-n1", url, code=1)


def test_a_server_that_cannot_start_leaves_an_earlier_result(tmp_path):
    output = tmp_path / "result"
    output.write_text("earlier")
    done = tactus("--serve", "false", "-o", output, f"http://127.0.0.1:{free_port()}/", code=1)
    assert done.stderr and output.read_text() == "earlier"


def test_a_second_signal_exits_at_once(mock, tmp_path):
    script = tmp_path / "stuck.lua"
    script.write_text('function done() io.stderr:write("stuck\\n") os.execute("sleep 100") end')
    server = mock(answer(response(), delay=0.01))
    with start("-d100", "-c1", "-s", script, server.url) as process:
        wait_until(lambda: server.requests)
        process.signal(signal.SIGINT)
        wait_until(lambda: "stuck" in process.stderr)
        time.sleep(0.1)
        process.signal(signal.SIGTERM)
        done = process.wait(30)
    assert done.code == 143 and "PARTIAL" in done.stdout

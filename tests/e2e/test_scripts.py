"""wrk's Lua API: the example scripts of Debian's wrk package beside wrk itself, then the rest."""

import pathlib
import re
import subprocess
import time

import pytest

from harness import answer, parse_result, response, run, tactus

EXAMPLES = pathlib.Path("usr/share/doc/wrk/examples/scripts")
WITH_TOKEN = response(headers={"X-Token": "t0"})


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Container images strip /usr/share/doc, and there the package is unpacked afresh."""
    if ("/" / EXAMPLES / "post.lua").exists():
        return "/" / EXAMPLES
    folder = tmp_path_factory.mktemp("wrk")
    subprocess.run("apt-get download wrk && dpkg-deb -x wrk_*.deb .", shell=True, cwd=folder,
                   check=True, capture_output=True)
    return folder / EXAMPLES


@pytest.fixture(params=["wrk", "tactus"])
def example(request, mock, examples):
    """Runs an example under one tool, so that each test holds both to the same behaviour."""
    def run_example(name, threads=1, count=12, seconds=1):
        server = mock(answer(WITH_TOKEN, delay=0.002))
        options = [f"-t{threads}", f"-c{threads}", "-s", examples / name, server.url + "/p"]
        if request.param == "tactus":
            return tactus(f"-n{count}", "-T20", *options).stdout, server
        return subprocess.run(["wrk", f"-d{seconds}", *options], check=True, text=True,
                              capture_output=True).stdout, server
    return run_example


@pytest.fixture
def script(tmp_path):
    def write(code):
        (tmp_path / "s.lua").write_text(code)
        return tmp_path / "s.lua"
    return write


def test_addr(example):
    output, server = example("addr.lua", threads=2)
    assert output.count(f"thread addr: 127.0.0.1:{server.port}\n") == 2 and server.requests


def test_auth(example):
    _, server = example("auth.lua")
    seen = [(r.target, r.headers.get("x-token")) for r in server.requests]
    assert seen[0] == ("/authenticate", None) and set(seen[1:]) == {("/resource", "t0")}


def test_counter(example):
    _, server = example("counter.lua")
    assert [(r.target, r.headers["x-counter"]) for r in server.requests] == [
        (f"/{n}", str(n)) for n in range(1, 1 + len(server.requests))]


def test_delay(example):
    _, server = example("delay.lua")
    times = [r.arrived for r in server.requests]
    assert min(later - earlier for earlier, later in zip(times, times[1:])) >= 0.009


def test_pipeline(example):
    _, server = example("pipeline.lua")
    targets = [r.target for r in server.requests]
    assert len(targets) >= 3 and targets == (["/?foo", "/?bar", "/?baz"] * 500)[:len(targets)]


def test_post(example):
    _, server = example("post.lua")
    request = server.requests[0]
    assert (request.method, request.target, request.body) == ("POST", "/p", b"foo=bar&baz=quux")
    assert sorted(request.fields) == [
        ("Content-Length", "16"), ("Content-Type", "application/x-www-form-urlencoded"),
        ("Host", f"127.0.0.1:{server.port}")]


def test_report(example):
    output, _ = example("report.lua")
    rows = [row.split("%,") for row in output.splitlines()[-4:]]
    assert [percent for percent, _ in rows] == ["50", "90", "99", "99.999"]
    assert int(rows[0][1]) >= 2000


def test_setup(example):
    output, server = example("setup.lua", threads=2)
    assert "thread 1 created\nthread 2 created\n" in output
    counts = re.findall(r"thread \d made (\d+) requests and got (\d+) responses", output)
    assert len(counts) == 2
    for column in zip(*counts):
        assert abs(sum(map(int, column)) - len(server.requests)) <= 3


def test_stop(example):
    _, server = example("stop.lua", count=10000, seconds=3)
    assert 10 < len(server.requests) <= 101


def test_stop_ends_the_run_with_its_last_thread(mock, script):
    path = script("n = 0 function response() n = n + 1 if n == 5 then wrk.thread:stop() end end")
    assert run("-t2", "-c2", "-d1h", "-s", path, mock().url)["ledger"]["ok"] == 10


def test_a_string_of_requests_is_sent_as_a_pipeline(mock, script):
    def waits_for_two(connection):
        while connection.read_request() and connection.read_request():
            connection.send(response() * 2)

    server = mock(on_connect=waits_for_two)
    path = script('function request() return wrk.format("PUT", "/a", nil, "x")..wrk.request() end')
    assert run("-n6", "-c1", "-s", path, server.url)["ledger"]["ok"] == 6
    assert [(r.target, r.body) for r in server.requests] == [("/a", b"x"), ("/", b"")] * 3


@pytest.mark.threaded
def test_the_api_and_that_printing_keeps_out_of_json(mock, script):
    server = mock(answer(response(b"a\0b", status=404)))
    path = script(f"""
        local threads = {{}}
        function setup(thread)
          thread:set("given", {{1, nested = {{on = true}}}})
          assert(not pcall(thread.set, thread, "f", print))
          table.insert(threads, thread)
        end
        function init(args)
          assert(args[1] == "one" and #args == 2 and given.nested.on and given[1] == 1)
          assert(wrk.port == "{server.port}" and wrk.headers.X == "y" and wrk.body == "b")
          assert(math.abs(wrk.time_us() / 1e6 - {time.time()}) < 600)
          assert(wrk.format("PUT", "/", {{host = "h"}}, "") ==
                 "PUT / HTTP/1.1\\r\\nhost: h\\r\\nContent-Length: 0\\r\\n\\r\\n")
          seen = {{count = 0}}
          print("print", nil) io.write("write\\n")
          io.stdout:write("stdout\\n") os.execute("echo child")
        end
        function response(status, headers, body)
          assert(status == 404 and headers["Content-Length"] == "3" and body == "a\\0b")
          seen.count = seen.count + 1
        end
        function done(summary, latency, requests)
          local samples = 0
          for i = 1, #latency do samples = samples + select(2, latency(i)) end
          assert(latency.min <= latency:percentile(50) and latency(#latency) == latency.max)
          print("done", summary.requests, summary.errors.status, samples, requests.mean > 0,
                threads[1]:get("seen").count + threads[2]:get("seen").count)
        end""")
    done = tactus("--format=json", "-n20", "-t2", "-c2", "-H", "X: y", "-b", "b", "-s", path,
                  server.url, "--", "one", "two")
    assert parse_result(done.stdout)["requests"] == 20
    assert "print\tnil\nwrite\nstdout\nchild\n" in done.stderr
    assert "done\t20\t20\t20\ttrue\t20\n" in done.stderr


def test_modules_the_ffi_and_wrk2s_samples(mock, script, tmp_path):
    (tmp_path / "paths.lua").write_text('return {first = "/a"}')
    path = script("""
        local paths, ffi = require "paths", require "ffi"
        ffi.cdef "int puts(const char *); long write(int, const char *, size_t);"
        ffi.C.puts("loaded")
        function request()
          ffi.C.write(1, "asked\\n", 6)
          return wrk.format(nil, paths.first, {"listed", Accept = "*/*"})
        end
        function done(summary, latency) ffi.C.puts(tostring(latency[#latency] == latency.max)) end
        """)
    server = mock()
    done = tactus("--json", "-n2", "-c1", "-s", path, server.url)
    assert parse_result(done.stdout)["requests"] == 2
    assert {"loaded", "asked", "true"} <= set(done.stderr.splitlines())
    assert (server.requests[0].target, server.requests[0].headers["1"]) == ("/a", "listed")


def test_a_script_can_send_a_thread_elsewhere(mock, script):
    named, chosen = mock(), mock()
    path = script(f'function setup(t) t.addr = wrk.lookup("127.0.0.1", {chosen.port})[1] end')
    run("-n3", "-s", path, named.url)
    assert (len(named.requests), len(chosen.requests)) == (0, 3)


@pytest.mark.parametrize("code, exit_code, words", [
    ("\nx = = 1", 2, "s.lua:2:"),
    ("function delay() return 1 end", 2, "--rate"),
    ("function init()\nerror({}) end", (1, 2), "s.lua:2:"),
    ("\nfunction request() end", (1, 2), "s.lua:2: request() must return a string"),
    ("function request() return 'GET' end", (1, 2), "'GET' cannot be sent"),
    ("require 'absent'", 2, "s.lua:1: module 'absent' not found\n"),
    ("n = 0 function request() n = n + 1\nreturn wrk.format(nil, n < 3 and '/' or {}) end", 1,
     "s.lua:"),
    ("function response(status)\n\nstatus.x.y = 1 end", 1, "s.lua:3:"),
    ("function done()\nnothing() end", 1, "s.lua:2:"),
    ("function done() io.stderr:write('bye') os.exit(7) end", 7, "bye"),
])
def test_what_ends_a_run(mock, script, code, exit_code, words):
    done = tactus("-R100", "-n20", "-t1", "-s", script(code), mock().url, code=exit_code)
    assert words in done.stderr


def test_the_verdict_names_a_slow_script(mock, script):
    path = script("""function request()
                       local start = wrk.time_us()
                       while wrk.time_us() - start < 20000 do end
                       return wrk.request()
                     end""")
    verdict = run("-R200", "-d0.5", "-t1", "-s", path, mock().url)["verdict"]
    assert verdict["limit"] == "generator" and "script" in verdict["message"]


@pytest.fixture(params=["wrk", "tactus"])
def tool(request, script):
    """Runs a script under wrk or tactus, with one connection a thread, and gives its output."""
    def run_script(code, url, threads=1):
        options = [f"-t{threads}", f"-c{threads}", "-s", script(code), url]
        if request.param == "tactus":
            return tactus("-d1h", *options).stdout
        return subprocess.run(["wrk", "-d1", *options], check=True, text=True,
                              capture_output=True).stdout
    return run_script


STOP_AT_ONCE = "function response() wrk.thread:stop() end\n"


def test_only_the_first_threads_first_request_is_thrown_away(mock, tool):
    server = mock()
    tool(STOP_AT_ONCE + """
        local threads, calls = 0, 0
        function setup(thread) threads = threads + 1 thread:set("id", threads) end
        function request() calls = calls + 1 return wrk.format(nil, "/" .. id .. "/" .. calls) end
        """, server.url, threads=2)
    assert sorted(r.target for r in server.requests) == ["/1/2", "/2/1"]


@pytest.mark.parametrize("ending", ["", "return ''"])
def test_request_may_stop_the_thread_and_give_nothing(mock, tool, ending):
    server = mock()
    output = tool(f"""
        local calls = 0
        function done(summary) print('done', summary.requests) end
        function request()
          calls = calls + 1
          if calls <= 4 then return wrk.format(nil, "/" .. calls) end
          wrk.thread:stop() {ending}
        end""", server.url)
    assert [r.target for r in server.requests] == ["/2", "/3", "/4"] and "done\t3\n" in output


@pytest.mark.parametrize("pace", [[], ["-R", 50]], ids=["closed", "paced"])
def test_a_stop_in_request_is_no_error_in_the_ledger(mock, script, pace):
    path = script("""n = 0 function request()
                       n = n + 1 if n <= 6 then return wrk.request() end wrk.thread:stop()
                     end""")
    ledger = run("-t1", "-c1", "-d1h", *pace, "-s", path, mock().url)["ledger"]
    assert (ledger["ok"], ledger["failed"]) == (5, 0)
    assert ledger["scheduled"] == 5


def test_the_pipeline_that_stops_the_thread_is_sent_whole(mock, script):
    server = mock()
    path = script("""function request()
                       wrk.thread:stop()
                       return wrk.format(nil, "/a") .. wrk.format(nil, "/b")
                     end""")
    assert run("-t1", "-c1", "-d1h", "-s", path, server.url)["ledger"]["ok"] == 2
    assert [r.target for r in server.requests] == ["/a", "/b"]


def test_the_hooks_may_be_wrapped(mock, tool):
    server = mock()
    output = tool(STOP_AT_ONCE + """
        local resolve, set_up, initialise = wrk.resolve, wrk.setup, wrk.init
        function wrk.resolve(...) print("resolve", ...) resolve(...) end
        function wrk.setup(thread) thread:set("path", "/outer") set_up(thread) end
        function setup(thread) thread:set("path", thread:get("path") .. "/inner") end
        function wrk.init(args) wrk.path = path initialise(args) print("init", args[0]) end
        function init() wrk.method = "PUT" end
        """, server.url + "/p?token=t", threads=2)
    assert [(r.method, r.target) for r in server.requests] == [("PUT", "/outer/inner")] * 2
    assert output.count(f"resolve\t127.0.0.1\t{server.port}\n") == 1
    assert output.count(f"init\t{server.url}/p?token=t\n") == 2


def test_wrk_init_may_be_replaced(mock, tool):
    server = mock()
    tool(STOP_AT_ONCE + """
        function init() error("not called") end
        function wrk.init() function wrk.request() return wrk.format("GET", "/own") end end
        """, server.url)
    assert [r.target for r in server.requests] == ["/own"]


def test_threads_may_be_spread_over_the_addresses_that_resolve_found(mock, tool):
    named, first, second = mock(), mock(), mock()
    tool(STOP_AT_ONCE + f"""
        function wrk.resolve(host)
          wrk.addrs = {{wrk.lookup(host, {first.port})[1], wrk.lookup(host, {second.port})[1]}}
        end
        local threads = 0
        function setup(thread)
          threads = threads + 1
          if threads == 3 then thread.addr = wrk.addrs[2] end
        end""", named.url, threads=3)
    assert [len(server.requests) for server in (named, first, second)] == [0, 2, 1]


def test_addrs_holds_each_address_that_answers(mock, tool):
    servers = [mock(), mock(host="127.0.0.2")]
    tool(STOP_AT_ONCE + f"""
        local lookup, threads = wrk.lookup, 0
        function wrk.lookup()
          return {{lookup("127.0.0.3", {servers[0].port})[1],
                  lookup("127.0.0.1", {servers[0].port})[1],
                  lookup("127.0.0.2", {servers[1].port})[1]}}
        end
        function setup(thread)
          assert(#wrk.addrs == 2)
          threads = threads + 1
          thread.addr = wrk.addrs[threads]
        end""", servers[0].url, threads=2)
    assert [len(server.requests) for server in servers] == [1, 1]


def test_looking_up_the_urls_host_keeps_to_connect_to(mock, script):
    named, chosen = mock(), mock()
    path = script("function setup(thread) thread.addr = wrk.lookup(wrk.host, wrk.port)[1] end")
    run("-n3", "-s", path, "--connect-to", f"127.0.0.1:{chosen.port}", named.url)
    assert (len(named.requests), len(chosen.requests)) == (0, 3)


@pytest.mark.parametrize("code", [
    "wrk.method = 'POST'", "function init() wrk.method = 'POST' end",
    "function request() return wrk.format('POST') end"])
def test_the_scripts_method_is_reported(mock, script, code):
    done = tactus("--json", "-n1", "-s", script(code), mock().url)
    assert parse_result(done.stdout)["target"]["method"] == "POST"


@pytest.mark.parametrize("code, words", [
    ("function wrk.resolve() wrk.addrs = {} end", "s.lua: wrk.addrs holds no address"),
    ("function wrk.init() end", "s.lua: wrk.request is not a function"),
    ("function wrk.setup()\nerror('no') end", "s.lua:2: no"),
])
def test_a_broken_hook_is_named_before_any_load(mock, script, code, words):
    server = mock()
    assert words in tactus("-s", script(code), server.url, code=(1, 2)).stderr
    assert not server.requests

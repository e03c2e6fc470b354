"""What scripts written for wrk count on. A test that takes `tool` also runs under wrk itself."""

import subprocess

import pytest

from harness import answer, parse_result, run, tactus

DONE = "function done(summary) print('done', summary.requests) end\n"


@pytest.fixture
def script(tmp_path):
    def write(code):
        (tmp_path / "s.lua").write_text(code)
        return tmp_path / "s.lua"
    return write


@pytest.fixture(params=["wrk", "tactus"])
def tool(request, script):
    """Runs a script with one connection for each thread, and returns what was printed."""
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
    output = tool(DONE + f"""
        local calls = 0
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
    assert pace or ledger["scheduled"] == 5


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
    done = tactus("--json", "-n1", "-s", script(code), mock(answer()).url)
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

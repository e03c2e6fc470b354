"""Each stated limit of a run works at its value and is refused past it, in capped memory and time.

A sanitizer's shadow memory fits under no cap, so these need the optimised build.
"""

import pytest
from harness import causes, run, tactus

pytestmark = pytest.mark.optimised

MIB, GIB = 1 << 20, 1 << 30


def capped(data_bytes=128 * MIB):
    return {"prefix": ("prlimit", f"--data={data_bytes}", "--cpu=15"), "timeout": 30}


@pytest.mark.parametrize("options", [
    "-c10000001", "-t1025", "-p4097", "--http2 --streams 4097", "-c10000 -p1001", "-R100000001",
    "-R0.0009", "-R1:100000001", "-n100000000000001", "-d721h", "-d720h --warmup 1s", "-T721h",
    "--deadline 721h", "-R100M -d720h", "-R0.001 -n3000", "--interval 9ms", "--addr-span 65537",
    "-c100k --shard 0/65537 --start-at 4000000000", "--body-random 1073741825",
])
def test_past_a_limit_is_refused_in_one_line(mock, options):
    server = mock()
    done = tactus(*options.split(), server.url, code=2, **capped())
    assert len(done.stderr.splitlines()) == 1
    assert not server.connections


@pytest.mark.parametrize("option, size", [
    ("--body=@", GIB + 1), ("--expect-body=@", GIB + 1), ("--header=@", GIB), ("--urls=", GIB),
    ("--mix=", GIB), ("--raw=", GIB + 1), ("--data=", GIB), ("--script=", GIB),
])
def test_a_file_past_its_limit_is_refused_unread(mock, tmp_path, option, size):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(size)
    done = tactus(f"{option}{tmp_path}/huge", mock().url, code=2, **capped())
    assert "huge" in done.stderr


def test_an_endless_body_is_refused(mock):
    assert "/dev/zero" in tactus("-b@/dev/zero", mock().url, code=2, **capped(3 * GIB)).stderr


def test_the_most_connections_are_refused_only_for_want_of_descriptors(mock):
    done = tactus("-c10M", mock().url, code=(1, 2), prefix=(*capped()["prefix"], "--nofile=1024"))
    assert "ulimit" in done.stderr


@pytest.mark.parametrize("options, scheduled", [
    ("-R100M -d1s", 100_000_000), ("-R100M -d1s --deadline 1ms", 100_000_000),
    ("-R0:100M -d1s", 50_000_000), ("-R0.001 -d100ms", 1), ("-R1k -d720h -n5", 5),
    ("-R10 -d200ms -n100000000000000", 2), ("-T720h --deadline 720h --deadline-abort -n5", 5),
    ("-c1 -p4096 -n100k", 100_000), ("-c2000 -p4096 -n100k", 100_000),
    ("-R1k -d2s --interval 10ms", 2000), ("-c1 --addr-span 65536 -n5", 5),
])
def test_at_a_limit_it_runs(serve, options, scheduled):
    url = serve("-t1").url + "/baseline11?a=1&b=2"
    # Room for every request that may be in flight is reserved, but only what is used is resident.
    reserved = 2 * GIB if "-c2000" in options else 128 * MIB
    result = run("-t1", *options.split(), url, **capped(reserved))
    assert result["ledger"]["scheduled"] == scheduled
    assert result["ledger"]["ok"] > 0
    assert set(causes(result)) <= {"deadline"}
    assert result["generator"]["max_rss_bytes"] < 128 * MIB


def test_the_highest_rate_with_random_gaps(serve):
    result = run("-t1", "-R100M", "-d1s", "--arrivals", "poisson", serve("-t1").url, **capped())
    assert result["ledger"]["scheduled"] == pytest.approx(100_000_000, rel=0.001)


def test_the_most_threads(serve):
    url = serve("-t1").url + "/baseline11?a=1&b=2"
    result = run("-t1024", "-c1024", "-n2048", "-T20s", url, **capped(16 * GIB))  # for the stacks
    assert result["ledger"]["ok"] == 2048
    assert result["generator"]["max_rss_bytes"] < 512 * MIB


def test_the_largest_body_is_held_once(serve):
    result = run("-t2", "-c2", "-n2", "-T25s", "--body-random", GIB, "--expect-echo",
                 serve("-t1").url + "/echo", **capped(GIB + 256 * MIB))
    assert result["ledger"]["ok"] == 2

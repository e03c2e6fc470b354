"""The built-in profiles keep the fingerprints of 0.1.0, so that old and new results compare."""

import signal

import pytest

from harness import parse_result, response, start, wait_until


def echo(connection, request):
    connection.send(response(request.body))


@pytest.mark.parametrize("profile, fingerprint", [
    ("echo-10k", "f63ca81f59178917"), ("latency-10k", "63924101e376a792"),
    ("latency-1m", "9f9305f532426516")])
def test_a_built_in_profile_keeps_its_fingerprint(mock, certificates, profile, fingerprint):
    server = mock(echo, tls=certificates.server_context() if profile == "echo-10k" else None)
    # The cipher offer is part of the fingerprint, and the host's openssl.cnf may change it.
    with start("bench", profile, server.url, "--no-validate", "--format=json",
               env={"OPENSSL_CONF": "/dev/null"}) as process:
        wait_until(lambda: any(len(one.requests) > 1 for one in server.connections), "an answer")
        done = process.stop(signal.SIGINT)
    assert parse_result(done.stdout)["fingerprint"] == fingerprint

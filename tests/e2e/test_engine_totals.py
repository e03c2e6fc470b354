"""Totals equal the server's own log, however the load is shaped."""

import pytest
from harness import response, run


@pytest.mark.parametrize("options", [
    ("-t3", "-c7"), ("-p4", "-c3"), ("-r3", "-p2"), ("--disable-keepalive", "-t2"),
    ("-R200", "-t3", "-c7", "--arrivals", "poisson"), ("-R200", "-r3", "-p2", "-t2"),
], ids=" ".join)
def test_totals_equal_the_servers_log(mock, certificates, options):
    def handler(connection, request):
        connection.send(response(status=500 if request.index % 5 == 0 else 200))

    server = mock(handler, tls=certificates.server_context())
    result = run("-k", "-n35", "-T60s", *options, server.url)
    assert len(server.requests) == result["ledger"]["scheduled"] == 35
    assert result["statuses"] == {"200": 28, "500": 7}
    assert result["bytes"] == 35 * len(response())
    assert result["bytes_sent"] == sum(len(request.head) for request in server.requests)

"""Real TCP between two network namespaces, on a link that loses and delays packets."""

from harness import run
from harness.network import Network, needs_root

pytestmark = needs_root


def test_the_link_delays_and_loses_packets(cleanup, nginx):
    network = cleanup.enter_context(Network(loss=0.05, delay_s=0.01, reordering=0.1))
    with network.server.entered():
        nginx(f"listen {network.server.address}:80; location / {{ echo_duplicate 20000 x; }}")
    with network.client.capture() as arrived, network.server.capture() as sent:
        result = run("-c4", "-n20", f"http://{network.server.address}/",
                     prefix=network.client.prefix)
    assert result["ledger"]["ok"] == 20
    assert result["latency_us"]["min"] >= 20_000

    def from_server(capture):
        return sum(each.source == (network.server.address, 80) for each in capture.segments)

    assert 20 * 20000 / 1500 < from_server(arrived) < from_server(sent)

"""What the end-to-end tests share: `from harness import run, response, ...`.

The fixtures in conftest.py start the servers and stop them after the test.
"""

from .certificates import Certificates
from .histogram import decode_histograms
from .mock import Connection, Mock, Request, answer, response
from .nginx import Nginx
from .process import Finished, Process, free_port, wait_for_port, wait_until
from .program import ROOT, TACTUS, Serve, causes, parse_result, run, start, strict_json, tactus

__all__ = [
    "Certificates", "Connection", "Finished", "Mock", "Nginx", "Process", "ROOT", "Request",
    "Serve", "TACTUS", "answer", "causes", "decode_histograms", "free_port", "parse_result",
    "response", "run", "start", "strict_json", "tactus", "wait_for_port", "wait_until",
]

"""Mock handlers with a known capacity, which does not depend on the machine's speed."""

import threading
import time

from harness import response


def queue_of(capacity):
    """Serves `capacity` requests a second, one at a time, and queues the rest."""
    lock, free_at = threading.Lock(), 0

    def handler(connection, request):
        nonlocal free_at
        with lock:
            done_at = free_at = max(free_at, request.arrived) + 1 / capacity
        time.sleep(max(0, done_at - time.monotonic()))
        connection.send(response())
    return handler

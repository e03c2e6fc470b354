#!/usr/bin/env python3
"""A small shop to practise on. Its four workers give it a limit that is easy to reach."""

import argparse
import json
import random
import secrets
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORKERS = threading.Semaphore(4)
WORK_S = {"items": 0.010, "login": 0.020, "orders": 0.030}
TOKENS: set[str] = set()


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # so that a response's head and body leave together
    slower = 1.0
    order_failures = 0.0

    def route(self, place: str) -> tuple[int, object]:
        if place == "items":
            return 200, {"id": random.randrange(1, 1000), "price": 12}
        if place == "login":
            token = secrets.token_hex(16)
            TOKENS.add(token)
            return 200, {"token": token}
        if place != "orders":
            return 404, {"error": "no such page"}
        if self.headers.get("Authorization", "").removeprefix("Bearer ") not in TOKENS:
            return 401, {"error": "log in first"}
        if random.random() < self.order_failures:
            return 503, {"error": "the payment service did not answer"}
        return 201, {"state": "paid"}

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        place = self.path.split("/")[1]
        with WORKERS:
            time.sleep(WORK_S.get(place, 0) * self.slower * random.uniform(0.5, 1.5))
        status, answer = self.route(place)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """In the common log format, on standard output."""
        when = time.strftime("%d/%b/%Y:%H:%M:%S %z")
        sys.stdout.write(f'{self.client_address[0]} - - [{when}] "{self.requestline}" {code} -\n')
        sys.stdout.flush()


class Server(ThreadingHTTPServer):
    request_queue_size = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=3000)
    parser.add_argument("--slower", type=float, default=1, help="multiply the work by this")
    parser.add_argument("--order-failures", type=float, default=0, help="a share, such as 0.05")
    options = parser.parse_args()
    Shop.slower, Shop.order_failures = options.slower, options.order_failures
    Server(("127.0.0.1", options.port), Shop).serve_forever()


if __name__ == "__main__":
    main()

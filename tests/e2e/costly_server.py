"""A server that burns a known CPU time for each request, and writes down what it used.

usage: costly_server.py PORT MODE FOLDER

For each request it appends "<CPU microseconds>" to FOLDER/account: all that the process has used
since its last line. Every process of it leaves a file named after its id in FOLDER/pids.
A connection that begins by asking for /rest waits a second before its first work.
"""

import os
import pathlib
import signal
import socket
import sys
import time

port, mode, folder = int(sys.argv[1]), sys.argv[2], pathlib.Path(sys.argv[3])
BURN_S = 0.005
WORKERS = 2
account = os.open(folder / "account", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
(folder / "pids").mkdir(exist_ok=True)


def sign_in():
    (folder / "pids" / str(os.getpid())).touch()


def burn():
    until = time.process_time() + BURN_S
    while time.process_time() < until:
        pass


def write_down(since):
    now = time.process_time()
    os.write(account, b"%d\n" % ((now - since) * 1e6))
    return now


def burn_in_child():
    """A child burns; it is waited for, or orphaned at once, or dropped by the kernel."""
    done, child_end = os.pipe()
    if (child := os.fork()) == 0:
        if mode == "orphans" and os.fork():
            os._exit(0)
        for _ in range(10):
            burn()
        write_down(0)
        os._exit(0)
    os.close(child_end)
    os.read(done, 1)
    os.close(done)
    if mode != "unwaited":
        os.waitpid(child, 0)


def answer(connection):
    since, served = time.process_time(), 0
    with connection, connection.makefile("rb") as lines:
        for line in lines:
            if line.startswith(b"GET /rest ") and not served:
                time.sleep(1)
            if line != b"\r\n":
                continue
            served += 1
            if mode in ("waited", "orphans", "unwaited"):
                burn_in_child()
            else:
                burn()
            if mode == "dies" and served == 5:
                print("out of \x1b[31mluck", flush=True)
                os.killpg(0, signal.SIGKILL)
            if mode == "grows" and served == 5:
                globals()["ballast"] = b"x" * (64 << 20)
            if mode == "loud":
                print("x" * 200_000, flush=True)
            since = write_down(since)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n3")


def work(listener):
    sign_in()
    while True:
        try:
            answer(listener.accept()[0])
        except ConnectionError:
            pass


if mode == "daemon" and os.fork():
    os._exit(0)
if mode == "daemon":
    os.setsid()
if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if mode == "unwaited":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
sign_in()
listener = socket.create_server(("127.0.0.1", port))
for _ in range(WORKERS):
    if os.fork() == 0:
        work(listener)
signal.pause()

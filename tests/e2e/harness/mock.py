"""A server on raw sockets that does what a test says, and remembers what it saw.

    def slow(connection, request):
        time.sleep(0.1)
        connection.send(response(b"late"))

    server = mock(slow)
    run("-n", 5, server.url)
    assert len(server.requests) == 5
"""

import contextlib
import dataclasses
import socket
import struct
import threading
import time


def response(body=b"ok", status=200, headers=None):
    """The bytes of a response with a Content-Length. `headers` is a dict."""
    fields = {"Content-Length": len(body), **(headers or {})}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode() + body


def answer(data=response(), delay=0):
    """A handler that sends these bytes for every request, after `delay` seconds."""
    def handler(connection, _request):
        time.sleep(delay)
        connection.send(data)
    return handler


@dataclasses.dataclass
class Request:
    method: str
    target: str
    fields: list  # (name, value), as sent
    head: bytes
    arrived: float  # time.monotonic() once its head was read
    connection: "Connection"
    index: int = 0  # among all of the server's requests
    body: bytes = b""  # without its framing

    @property
    def headers(self):
        """The fields by lower-case name."""
        return {name.lower(): value for name, value in self.fields}


class Connection:
    """One accepted connection: `socket`, `index`, `opened`, `peer`, `local` and its `requests`.

    A read raises EOFError at the end of the stream. That or an OSError ends a handler quietly.
    """

    def __init__(self, server, accepted, peer):
        self.server, self.socket, self.peer, self.local = (
            server, accepted, peer, accepted.getsockname())
        self.index, self.opened, self.requests = len(server.connections), time.monotonic(), []
        self._unread = bytearray()

    def _fill(self):
        data = self.socket.recv(1 << 16)
        if not data:
            raise EOFError
        self._unread += data

    def read_some(self, most=1 << 16):
        if not self._unread:
            self._fill()
        return self.read(min(most, len(self._unread)))

    def read(self, count):
        while len(self._unread) < count:
            self._fill()
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    def read_through(self, end):
        while (found := self._unread.find(end)) < 0:
            self._fill()
        return self.read(found + len(end))

    def read_head(self):
        """Reads and records a request, but for its body."""
        head = self.read_through(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").split("\r\n")[:-2]
        method, target, _ = first.split(" ")
        fields = [(name, value.strip()) for name, value in (line.split(":", 1) for line in lines)]
        with self.server.lock:
            request = Request(
                method, target, fields, head, time.monotonic(), self, len(self.server.requests))
            self.server.requests.append(request)
        self.requests.append(request)
        return request

    def read_request(self):
        request = self.read_head()
        if request.headers.get("transfer-encoding", "").lower() == "chunked":
            while size := int(self.read_through(b"\r\n").split(b";")[0], 16):
                request.body += self.read(size + 2)[:-2]
            while self.read_through(b"\r\n") != b"\r\n":
                pass
        else:
            request.body = self.read(int(request.headers.get("content-length", 0)))
        return request

    def send(self, data):
        self.socket.sendall(data)

    def drain(self):
        """Reads, and says nothing, until the client closes."""
        while True:
            self.read_some()

    def close(self):
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class Mock:
    """Listens at once, with a thread for each connection. Has `url`, `port`, and in order of
    arrival `requests` and `connections`.

    `handler(connection, request)` is called for each whole request, and by default answers 200.
    Or `on_connect(connection)` does all the reading and writing, and the connection closes when it
    returns. `tls` is an SSLContext, such as certificates.server_context(). `host` may be "::1",
    and `unix` a socket's path. An exception in a handler fails the test when the mock stops.
    """

    def __init__(self, handler=answer(), *, on_connect=None, tls=None, host="127.0.0.1", port=0,
                 unix=None, receive_buffer=None):
        self.requests, self.connections, self.lock = [], [], threading.Lock()
        self._handler, self._on_connect, self._tls = handler, on_connect or self._serve, tls
        self._failures = []
        family = socket.AF_UNIX if unix else socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.socket(family)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if receive_buffer:
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        if not unix:
            self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.bind(str(unix) if unix else (host, port))
        self._listener.listen(4096)
        self.port = None if unix else self._listener.getsockname()[1]
        name = f"[{host}]" if ":" in host else host
        authority = "localhost" if unix else f"{name}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{authority}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = Connection(self, *self._listener.accept())
                self.connections.append(connection)
                threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection):
        try:
            if self._tls:
                connection.socket = self._tls.wrap_socket(connection.socket, server_side=True)
            self._on_connect(connection)
        except (EOFError, OSError):
            pass
        except Exception as failure:
            self._failures.append(failure)
        finally:
            connection.close()

    def _serve(self, connection):
        while True:
            self._handler(connection, connection.read_request())

    def stop(self):
        """Stops listening and ends every connection, like a server that dies."""
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection.socket, socket.SHUT_RDWR)  # beneath any TLS
        if self._failures:
            raise self._failures.pop(0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

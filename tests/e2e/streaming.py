"""Mock handlers that stream, for the tests of streams and of models."""

import json
import time

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n%s\r\n"
END = b"0\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def stream(*steps, kind=b"text/event-stream", fields=b"", then=lambda c: c.send(END)):
    """A handler. A step is bytes to send as one chunk, or seconds to wait."""
    def handler(connection, _request):
        connection.send(HEAD % (kind, fields))
        for step in steps:
            if isinstance(step, bytes):
                connection.send(chunk(step))
            else:
                time.sleep(step)
        then(connection)
    return handler


def event(value):
    return b"data: %s\n\n" % json.dumps(value).encode()


def delta(finish_reason=None, **members):
    return event({"choices": [{"index": 0, "delta": members, "finish_reason": finish_reason}]})


def fall_silent(connection):
    connection.drain()


def repeat(data):
    """An ending that never comes: it sends these bytes again and again."""
    def forever(connection):
        while True:
            connection.send(chunk(data))
    return forever

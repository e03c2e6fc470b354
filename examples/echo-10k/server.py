#!/usr/bin/env python3
"""An echo-10k entry in Python's standard library: correct, and too slow to hold the rate.

    tactus bench echo-10k -- examples/echo-10k/server.py [PORT]
"""

import asyncio
import contextlib
import ssl
import subprocess
import sys
import tempfile


def self_signed_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with tempfile.TemporaryDirectory() as folder:
        key, certificate = f"{folder}/key.pem", f"{folder}/cert.pem"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", "1", "-subj", "/CN=localhost", "-keyout", key, "-out", certificate],
            check=True)
        context.load_cert_chain(certificate, key)
    return context


async def read_body(reader: asyncio.StreamReader, fields: dict[str, str]) -> bytes:
    if fields.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(fields.get("content-length", 0)))
    chunks = []
    while size := int((await reader.readline()).partition(b";")[0], 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    while (await reader.readline()).strip():  # trailers
        pass
    return b"".join(chunks)


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(EOFError, OSError, ValueError):
        while True:
            request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
            pairs = (line.lower().partition(":") for line in lines)
            body = await read_body(reader, {name: value.strip() for name, _, value in pairs})
            if request.startswith("POST /echo "):
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/octet-stream\r\n"
                             b"content-length: %d\r\n\r\n%b" % (len(body), body))
            else:
                writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
            await writer.drain()


async def serve(port: int) -> None:
    server = await asyncio.start_server(
        answer, "127.0.0.1", port, ssl=self_signed_context(), backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]) if len(sys.argv) > 1 else 8081))

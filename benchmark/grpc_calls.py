"""Unary gRPC calls: their cost beside the same bytes in plain HTTP/2, and beside h2load and k6."""

from collections.abc import Iterator
from dataclasses import replace

from . import servers
from .generators import Load
from .processes import BUILD
from .rig import Contender, Rig
from .table import Row, at_least

METHOD = "hello.Greeter/SayHello"
CONNECTIONS, STREAMS = 32, 32

PROTO = """\
syntax = "proto3";
package hello;
message Request { string name = 1; }
message Reply { string message = 1; }
service Greeter { rpc SayHello(Request) returns (Reply); }
"""
BODY = '{"name": "tactus"}'
ENCODED_BODY = b"\0\0\0\0\x08\x0a\x06tactus"

# Each of k6's users has one connection, and keeps as many calls on it as the others do.
K6_CALLS = f"""\
import grpc from 'k6/net/grpc';
import {{check}} from 'k6';
const client = new grpc.Client();
client.load(['.'], 'hello.proto');
async function call() {{
  const reply = await client.asyncInvoke('{METHOD}', {BODY});
  check(reply, {{ok: (it) => it.status === grpc.StatusOK}});
}}
export default async function () {{
  if (__ITER === 0)
    client.connect(__ENV.URL.replace('http://', ''), {{plaintext: true}});
  await Promise.all(Array.from({{length: {STREAMS}}}, call));
}}
"""


def _floor(replies: str, path: str = "") -> servers.Server:
    return servers.Server(lambda port, _: [BUILD / "http2_floor", port, replies], path=path)


def grpc(rig: Rig) -> Iterator[Row]:
    proto, encoded = rig.folder / "hello.proto", rig.folder / "hello.bin"
    proto.write_text(PROTO)
    encoded.write_bytes(ENCODED_BODY)
    load = Load(CONNECTIONS, depth=STREAMS, protocol="http2")
    post = replace(load, body=encoded, headers=("content-type: application/grpc", "te: trailers"))

    def call(body: str, *checks: str) -> Contender:
        options = ("--grpc", METHOD, "--proto", proto, "-b", body, *checks)
        return Contender(_floor("grpc"), replace(load, options=options))

    figures = rig.alternate({
        "tactus": call(BODY),
        "HTTP/2": Contender(_floor("plain", f"/{METHOD}"), post),
        "h2load": Contender(_floor("grpc", f"/{METHOD}"), post, "h2load"),
        # k6 gets a longer run, so that its start counts for little.
        "k6": Contender(_floor("grpc"), replace(load, script=K6_CALLS, seconds=max(rig.seconds, 3)),
                        "k6 checks"),
    }).per_cpu_second()
    yield Row(f"Unary gRPC calls per CPU second, {CONNECTIONS} connections of {STREAMS} streams",
              figures, [at_least(0.85, "HTTP/2"), at_least(1.5, "h2load"), at_least(10, "k6")])
    yield Row("The same, with a placeholder in the body and a check of the reply", rig.alternate({
        "tactus": call('{"name": "user {SEQ:1}"}', "--expect-json", '$.message == "Hello, tactus"'),
    }).per_cpu_second())

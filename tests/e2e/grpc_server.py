"""A server on Google's gRPC library for the services in tests/fixtures/grpc."""

import concurrent.futures
import dataclasses
import os
import subprocess

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # the tests' children only exec

import grpc  # noqa: E402
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # noqa: E402
from harness import ROOT, free_port  # noqa: E402

PROTOS = ROOT / "tests/fixtures/grpc"
KINDS = PROTOS / "kinds.proto"


def descriptor_set(*names, imports=True):
    return subprocess.run(
        ["protoc", f"-I{PROTOS}", "-o/dev/stdout", *["--include_imports"] * imports, *names],
        check=True, capture_output=True).stdout


FILES = {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(
    descriptor_set("kinds.proto", "apart.proto", "reflection.proto")).file}
POOL = descriptor_pool.DescriptorPool()
for each in FILES.values():
    POOL.Add(each)
FACTORY = message_factory.MessageFactory(POOL)


def message_class(name):
    return FACTORY.GetPrototype(POOL.FindMessageTypeByName(name))


All, Text, Question, Answer = map(
    message_class, ("kinds.All", "kinds.Text", "reflection.Question", "reflection.Answer"))


@dataclasses.dataclass
class Call:
    method: str
    messages: list  # of bytes, as they came
    metadata: dict
    seconds_left: float


def reflect(question):
    """It gives one file at a time, as some servers do, so each import must be asked for."""
    if question.WhichOneof("subject") == "services":
        return Answer(services={"services": [{"name": "kinds.Mirror"}, {"name": "apart.Other"}]})
    try:
        name = question.file or POOL.FindFileContainingSymbol(question.symbol).name
    except KeyError:
        return Answer(failure={"code": 5})
    return Answer(files={"descriptors": [FILES[name].SerializeToString()]})


def texts(messages):
    return [Text.FromString(message).text for message in messages]


# Each takes the call's messages and its context, and gives the replies, as messages or bytes.
METHODS = {
    "Echo": lambda messages, _: messages,
    "Say": lambda messages, _: messages,
    "Spell": lambda messages, _: [Text(text=letter) for letter in texts(messages)[0]],
    "Join": lambda messages, _: [Text(text="".join(texts(messages)), count=len(messages))],
    "Chat": lambda messages, _: [Text(text=text.upper()) for text in texts(messages)],
    "Take": lambda messages, _: [Text(count=len(messages))],
}


class GrpcServer(grpc.GenericRpcHandler):
    """`url`; `calls`, to kinds.Mirror; and `questions`, to reflection. Keywords replace METHODS.

    `reflection` is the version that it speaks, or None. With `certificates` it speaks TLS.
    """

    def __init__(self, reflection="v1", certificates=None, compression=None, host="127.0.0.1",
                 **methods):
        self.calls, self.questions = [], []
        self._methods = METHODS | methods
        self._reflection = f"/grpc.reflection.{reflection}.ServerReflection/ServerReflectionInfo"
        self._server = grpc.server(concurrent.futures.ThreadPoolExecutor(8), handlers=[self],
                                   compression=compression)
        address = f"{host}:{free_port()}"
        self.url = f"{'https' if certificates else 'http'}://{address}"
        if certificates:
            with open(certificates.server_key, "rb") as key, \
                    open(certificates.server_cert, "rb") as cert:
                credentials = grpc.ssl_server_credentials([(key.read(), cert.read())])
            self._server.add_secure_port(address, credentials)
        else:
            self._server.add_insecure_port(address)
        self._server.start()

    def _reflect(self, questions, context):
        for question in questions:
            self.questions.append(
                Call("reflection", [question], dict(context.invocation_metadata()), 0))
            yield reflect(Question.FromString(question)).SerializeToString()

    def service(self, details):
        if details.method == self._reflection:
            return grpc.stream_stream_rpc_method_handler(self._reflect)
        service, _, name = details.method.rpartition("/")
        if service != "/kinds.Mirror" or name not in self._methods:
            return None
        method = next(each for each in FILES["kinds.proto"].service[0].method if each.name == name)

        def replies(request, context):
            messages = list(request) if method.client_streaming else [request]
            self.calls.append(Call(name, messages, dict(context.invocation_metadata()),
                                   context.time_remaining()))
            for reply in self._methods[name](messages, context):
                yield reply if isinstance(reply, bytes) else reply.SerializeToString()

        kind = "_".join("stream" if streams else "unary"
                        for streams in (method.client_streaming, method.server_streaming))
        return getattr(grpc, f"{kind}_rpc_method_handler")(
            replies if method.server_streaming else lambda *call: next(replies(*call)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

"""On generated responses, tactus and h11 find the same ends and the same bodies."""

import random

import h11
import pytest
from harness import run

# Each response of a run has its own status, which tells whose body the script was given.
STATUSES = [status for status in range(200, 600) if status not in (204, 304)]
SCRIPT = """
local log = io.open(os.getenv("BODIES"), "w")
function response(status, headers, body)
   log:write(status, " ", (body:gsub(".", function(c) return ("%02x"):format(c:byte()) end)), "\\n")
   log:flush()
end
"""


def field(rng, name, value):
    cased = bytes(rng.choice([letter.lower(), letter.upper()])[0]
                  for letter in (bytes([byte]) for byte in name))
    before, after = rng.choices([b"", b" ", b" \t "], k=2)
    return cased + b":" + before + value + after + b"\r\n"


def other_fields(rng):
    names = [b"Server", b"X-Content-Length", b"Content-Lengths", b"Transfer-Encodin", b"a", b"!#$"]
    values = [b"", b"7", b"chunked", b"Content-Length: 3", b"caf\xe9", b"x" * 300]
    return [field(rng, rng.choice(names), rng.choice(values)) for _ in range(rng.randrange(4))]


def piece(rng):
    parts = [b"\r\n", b"0\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n", rng.randbytes(rng.randrange(1, 99))]
    return b"".join(rng.choices(parts, k=rng.randrange(1, 4)))


def chunk_line(rng, size):
    return rng.choice([b"%x", b"%X", b"%06x"]) % size + rng.choice(
        [b"", b"", b";a", b";a=b", b';a="b;c"']) + b"\r\n"


def well_formed(rng, status):
    pieces = [piece(rng) for _ in range(rng.randrange(4))]
    fields, body = other_fields(rng), b"".join(pieces)
    framing = rng.choice(["length", "length", "chunked", "chunked", "close"])
    if framing == "length":
        fields += [field(rng, b"Content-Length", rng.choice([b"%d", b"%05d"]) % len(body))]
    elif framing == "chunked":
        fields += [field(rng, b"Transfer-Encoding", rng.choice([b"chunked", b"Chunked"]))]
        body = b"".join(chunk_line(rng, len(data)) + data + b"\r\n" for data in pieces)
        body += chunk_line(rng, 0) + b"".join(other_fields(rng)) + b"\r\n"
    rng.shuffle(fields)
    interim = rng.choice([b"", b"", b"HTTP/1.1 100 Continue\r\n\r\n",
                          b"HTTP/1.1 103 Hints\r\nContent-Length: 5\r\n\r\n"])
    line = b"HTTP/1.1 %d%s\r\n" % (status, rng.choice([b" OK", b" ", b"", b" Some words"]))
    return interim + line + b"".join(fields) + b"\r\n" + body


def cut_short(rng, status):
    data = well_formed(rng, status)
    return data[:rng.randrange(1, len(data))]


def badly_framed(rng, status):
    chunked = b"Transfer-Encoding: chunked\r\n\r\n"
    return b"HTTP/1.1 %d OK\r\n" % status + b"".join(other_fields(rng)) + rng.choice([
        *(b"Content-Length: %s\r\n\r\nab" % length
          for length in (b"-2", b"+2", b"0x2", b"2a", b"", b"1 1", b"1, 2", b"2.0", b"9" * 25)),
        b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        *(chunked + b"%s\r\nab\r\n0\r\n\r\n" % size
          for size in (b"-2", b"+2", b"0x2", b"g", b"", b";a", b"1" + b"0" * 15 + b"2")),
    ])


def mutated(rng, status):
    data = bytearray(well_formed(rng, status))
    after_status = data.index(b"HTTP/1.1 %d" % status) + len("HTTP/1.1 200")
    at = rng.randrange(after_status, len(data))
    data[at:at + rng.randrange(2)] = rng.choice([b"", b" ", b"\r", b"\n", b":", b"1", b"\0", b";"])
    return bytes(data)


def body_by_h11(data):
    """None if it is refused or incomplete."""
    parser, body = h11.Connection(h11.CLIENT), b""
    parser.send(h11.Request(method="GET", target="/", headers=[("Host", "a")]))
    parser.send(h11.EndOfMessage())
    parser.receive_data(data)
    parser.receive_data(b"")
    try:
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            body += event.data if isinstance(event, h11.Data) else b""
    except h11.RemoteProtocolError:
        return None
    return body


@pytest.fixture
def compare(mock, tmp_path):
    """Gives (input, tactus's body, h11's body) for each of a generator's responses."""
    def both(generate):
        rng = random.Random(generate.__name__)
        inputs = [generate(rng, status) for status in STATUSES]

        def serve(connection):
            data = inputs[connection.read_request().index]
            while data:
                split = rng.randrange(1, 200)
                connection.send(data[:split])
                data = data[split:]

        (tmp_path / "script.lua").write_text(SCRIPT)
        run("-c1", "-n", len(inputs), "-T20s", "--disable-keepalive", "-s", tmp_path / "script.lua",
            mock(on_connect=serve).url, env={"BODIES": str(tmp_path / "bodies")}, code=(0, 1))
        lines = (line.split(" ") for line in (tmp_path / "bodies").read_text().splitlines())
        ours = {int(status): bytes.fromhex(body) for status, body in lines}
        return [(data, ours.get(status), body_by_h11(data))
                for status, data in zip(STATUSES, inputs)]
    return both


def test_well_formed_responses(compare):
    for data, ours, theirs in compare(well_formed):
        assert ours == theirs is not None, data


def test_responses_cut_short(compare):
    for data, ours, theirs in compare(cut_short):
        assert ours == theirs, data


def test_bad_framing_is_refused_by_both(compare):
    for data, ours, theirs in compare(badly_framed):
        assert ours is theirs is None, data


def test_mutations_that_both_accept_have_one_meaning(compare):
    accepted = [case for case in compare(mutated) if None not in case]
    assert len(accepted) > 100
    for data, ours, theirs in accepted:
        assert ours == theirs, data

"""The JSON mapping in both directions, against Google's json_format, on generated messages."""

import json
import math
import random
import struct

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from grpc_server import KINDS, POOL, All, GrpcServer, Text, message_class
from harness import run

RANGES = {Field.CPPTYPE_INT32: (-2**31, 2**31 - 1), Field.CPPTYPE_UINT32: (0, 2**32 - 1),
          Field.CPPTYPE_INT64: (-2**63, 2**63 - 1), Field.CPPTYPE_UINT64: (0, 2**64 - 1)}
LETTERS = 'ab_ "\\/\n\t\0\x1f\x7f{}[],:é€\u2028😀'
PACKED_TYPES = ("kinds.All", "kinds.Text", "google.protobuf.Duration", "google.protobuf.Value",
                "google.protobuf.Int64Value", "google.protobuf.Any", "google.protobuf.Empty")


def real(rng, code):
    bits = struct.unpack(code, rng.randbytes(struct.calcsize(code)))[0]
    return rng.choice([bits if math.isfinite(bits) else 0.5, 0.0, 0.1, -3.0, 1e21, 1e-7])


def scalar(rng, field):
    if field.cpp_type in RANGES:
        low, high = RANGES[field.cpp_type]
        return rng.choice([low, high, 0, 1, 127, 128, max(low, -1), rng.randint(low, high)])
    if field.cpp_type == Field.CPPTYPE_ENUM:
        return rng.choice([0, 1, -2, 77]) if field.enum_type.name == "Colour" else 0
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 2, 3, 200]))
    if field.type == Field.TYPE_STRING:
        return "".join(rng.choices(LETTERS, k=rng.choice([0, 1, 5, 130])))
    if field.type == Field.TYPE_BOOL:
        return rng.random() < 0.5
    if field.containing_type.name != "Value" and rng.random() < 0.2:
        return rng.choice([math.inf, -math.inf, math.nan])
    return real(rng, "f" if field.type == Field.TYPE_FLOAT else "d")


def fill_field(rng, message, field, depth):
    kind, place = field.message_type, getattr(message, field.name)
    if field.label != Field.LABEL_REPEATED:
        return (fill(rng, place, depth + 1) if kind
                else setattr(message, field.name, scalar(rng, field)))
    for _ in range(rng.randrange(4 if depth < 3 else 1)):
        if not kind:
            place.append(scalar(rng, field))
        elif not kind.GetOptions().map_entry:
            fill(rng, place.add(), depth + 1)
        elif kind.fields[1].message_type:
            fill(rng, place[scalar(rng, kind.fields[0])], depth + 1)
        else:
            place[scalar(rng, kind.fields[0])] = scalar(rng, kind.fields[1])


def fill(rng, message, depth=0):
    message.SetInParent()
    name, fields = message.DESCRIPTOR.name, message.DESCRIPTOR.fields
    nanos = rng.choice([0, 500_000_000, 1_000, 1, 999_999_999])
    if name == "Timestamp":
        message.nanos = nanos
        message.seconds = rng.choice([0, -62135596800, 253402300799, rng.randint(-9**11, 9**11)])
    elif name == "Duration":
        sign = rng.choice([1, -1])
        message.seconds, message.nanos = sign * rng.choice([0, 5, 315576000000]), sign * nanos
    elif name == "FieldMask":
        message.paths.extend(rng.sample(["a", "user.first_name", "b_c_d"], rng.randrange(3)))
    elif name == "Any":
        message.Pack(fill(rng, message_class(rng.choice(PACKED_TYPES))(), depth + 1))
    elif name == "Value":
        fill_field(rng, message, rng.choice(fields), depth)
    else:
        share = 0.25 / (1 + depth) ** 2 if name == "All" else 0.8
        for field in fields:
            if field.label == Field.LABEL_REQUIRED or rng.random() < share:
                fill_field(rng, message, field, depth)
    return message


def as_dict(message, **options):
    """Messages are compared in this form, since an Any's bytes depend on who packed it."""
    return json_format.MessageToDict(message, descriptor_pool=POOL, **options)


def shuffled(rng, value):
    if isinstance(value, dict):
        return {key: shuffled(rng, value[key]) for key in rng.sample(list(value), len(value))}
    return [shuffled(rng, item) for item in value] if isinstance(value, list) else value


def some_json(rng):
    """In one of the many ways that the mapping allows."""
    options = {name: rng.random() < 0.3 for name in (
        "including_default_value_fields", "preserving_proto_field_name", "use_integers_for_enums")}
    return json.dumps(shuffled(rng, as_dict(fill(rng, All()), **options)),
                      ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))


def parse(text):
    return json_format.Parse(text, All(), descriptor_pool=POOL)


def send(tmp_path, texts, *options):
    (tmp_path / "body").write_text("\n".join(texts))
    with GrpcServer() as server:
        result = run("--grpc", "kinds.Mirror/Take", "--proto", KINDS, "-c1", *options,
                     "-b", f"@{tmp_path}/body", server.url)
    assert result["ledger"]["ok"] == len(server.calls)
    return [[as_dict(All.FromString(sent)) for sent in call.messages] for call in server.calls]


def test_our_bytes_are_the_message_that_python_reads_from_the_json(tmp_path):
    rng = random.Random(1)
    texts = [some_json(rng) for _ in range(400)]
    assert send(tmp_path, texts, "-n1") == [[as_dict(parse(text)) for text in texts]]


def test_so_they_are_when_part_is_filled_in_and_the_rest_is_copied(tmp_path):
    rng = random.Random(2)
    texts = ['{"child": %s, "oneInt32": {SEQ:99}, "children": [{"maybe": 1}, {"child": %s, '
             '"byString": {"a": "b", "k{SEQ:99}": "c", "d": "e"}, "maybe": 1}]}'
             % (some_json(rng), some_json(rng)) for _ in range(20)]
    assert send(tmp_path, texts, "-n2") == [
        [as_dict(parse(text.replace("{SEQ:99}", number))) for text in texts]
        for number in ("99", "100")]


def test_the_other_spellings_that_the_mapping_allows(tmp_path):
    texts = [
        '{"oneInt32": "-12", "oneUint32": 1e3, "oneInt64": 5.0, "oneUint64": 18446744073709551615}',
        '{"oneDouble": "1.5", "oneFloat": "-Infinity", "floats": [3.4028234e38, 1e-50]}',
        '{"oneBytes": "-_8", "byteStrings": ["+/8=", "YQ", ""]}',
        '{"oneColour": "ROUGE", "colours": [1, "BELOW", "-2"]}',
        '{"child": null, "strings": null, "byBool": null, "chosenText": null, "chosenNumber": 0}',
        '{"timestamp": "2024-02-29T23:59:59.12+05:30", "duration": "-0.5s", "value": null}',
        '{"one\\u0049nt32": 1, "any": {}, "maybe": 0, "wrappedInt32": 0, "mask": ""}',
    ]
    assert send(tmp_path, texts, "-n1") == [[as_dict(parse(text)) for text in texts]]


def as_floats(value):
    """JSON has one kind of number, and Python reads 1e21 and its 22 digits as different ones."""
    return json.loads(json.dumps(value), parse_int=float)


def test_our_json_is_what_python_writes_for_the_bytes(tmp_path):
    """Half the replies are several messages in a row, which a parser must merge."""
    rng = random.Random(3)
    replies = [b"".join(fill(rng, All()).SerializeToString() for _ in range(rng.choice([1, 3])))
               for _ in range(300)]
    replies = [reply for reply in replies if has_json(reply)]
    waiting = iter(replies)
    journey = tmp_path / "mirror.http"
    journey.write_text('# @capture reply body\nGRPC /kinds.Mirror/Echo\n\n'
                       '###\nGRPC /kinds.Mirror/Say\n\n{"text": "{{reply}}"}\n')
    with GrpcServer(Echo=lambda *_: [next(waiting)]) as server:
        result = run("--journey", journey, "--users", 1, "-n", len(replies), server.url)
    assert result["journeys"]["completed"] == len(replies) > 250
    ours = [Text.FromString(call.messages[0]).text for call in server.calls if call.method == "Say"]
    for text, reply in zip(ours, replies, strict=True):
        theirs = as_dict(All.FromString(reply), including_default_value_fields=True)
        assert as_floats(json.loads(text)) == as_floats(theirs)


def has_json(reply):
    """Two merged may make a Duration of mixed signs, or an Any whose bytes are another type's."""
    try:
        as_dict(All.FromString(reply))
    except Exception:
        return False
    return True

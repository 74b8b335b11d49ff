"""The event decoder against a plain reading of the standard, however the bytes are split."""

import itertools
import random
import re

from noircode.protocol.sse import SseDecoder

PIECES = [b"data: ", b"data:", b"data", b"id: 7", b"event: e", b":", b" ", b"x", "\u2028\x85".encode(), b"\x0b"]
ENDINGS = [b"\n", b"\n\n", b"\r", b"\r\n", b"\r\n\r\n"]


def expected(stream):
    events, data = [], []
    for line in re.split(rb"\r\n|\r|\n", stream)[:-1]:
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        elif not line and data:
            events.append(b"\n".join(data))
            data = []
    return events


def test_any_split_gives_the_same_events():
    chance = random.Random(1)
    for _ in range(10_000):
        stream = b"".join(chance.choices(PIECES + ENDINGS, k=chance.randrange(25)))
        share = chance.random()
        cuts = [0, *(at for at in range(len(stream)) if chance.random() < share), len(stream)]
        decoder = SseDecoder()
        chunks = [stream[start:end] for start, end in itertools.pairwise(cuts)]
        assert [frame.data for chunk in chunks for frame in decoder.feed(chunk)] == expected(stream), chunks

"""A million damaged or repeated frames, against the firmware's parser and the Python decoder."""

import random
import shutil
import subprocess

import numpy as np
import pytest
from chips import SKETCH
from rigloop.hil.serial import wire
from rigloop.hil.virtual.board import Pins, VirtualBoard
from support import ROOT

TICKS, BAD_PER_TICK, NONCE = 100_000, 10, 77


def damaged(frame, chance):
    data, place = bytearray(frame[:-1]), chance.randrange(len(frame) - 1)
    match chance.randrange(6):
        case 0:
            data[place] ^= 1 << chance.randrange(8)
        case 1:
            data[place:] = b"" if place else b"x"
        case 2:
            del data[place]
        case 3:
            data.insert(place, chance.randrange(1, 256))
        case 4:
            data *= chance.randrange(2, 6)
        case _:
            data = chance.randbytes(chance.randrange(1, 70))
    return bytes(data) + b"\0"


@pytest.fixture(scope="module")
def stream():
    """What arrives before each beat, and the duty that must follow it. Bad frames ask for others."""
    chance = random.Random(0)
    records = [wire.frame(wire.Configure(1, 1, 1, 1000, 0)), wire.frame(wire.Arm(NONCE, 1))]
    duties, sent = [0, 0], [records[1]]
    for tick in range(2, TICKS + 2):
        wrong = wire.frame(wire.Command(NONCE, tick, -999))
        bad = [damaged(wrong, chance) for _ in range(BAD_PER_TICK - 2)] + chance.choices(
            sent[-50:], k=2
        )
        duties.append(tick % 1000)
        sent.append(wire.frame(wire.Command(NONCE, tick, duties[-1])))
        records.append(b"".join([*bad[:-1], sent[-1], bad[-1]]))
    return records, duties


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_firmwares_parser_under_sanitizers_obeys_only_the_true_commands(stream):
    sources = [ROOT / "tests/firmware/host.c", *SKETCH.glob("*.c")]
    flags = [
        "-O1",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    subprocess.run(["cc", *flags, f"-I{SKETCH}", *sources, "-o", "host"], check=True)
    given = b"".join(len(record).to_bytes(2, "little") + record for record in stream[0])
    output = subprocess.run(["./host"], input=given, stdout=subprocess.PIPE, check=True).stdout
    np.testing.assert_array_equal(np.frombuffer(output, np.int16), stream[1])


def test_the_python_decoder_passes_only_the_true_commands(stream):
    board = VirtualBoard()
    np.testing.assert_array_equal(
        [board.beat(Pins(), record)[0].duty for record in stream[0]], stream[1]
    )


def test_endless_noise_costs_no_memory():
    decoder = wire.Decoder()
    assert not any(decoder.feed(b"x" * 10_000) for _ in range(1000))
    assert sum(len(value) for value in vars(decoder).values() if isinstance(value, bytes)) <= 48
    assert (decoder.feed(b"\0" + wire.frame(wire.Stop())), decoder.damaged) == ([wire.Stop()], 1)

import contextlib
import io
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigloop import InputError
from rigloop.controllers.files import ControllerFile, read_controller

GOOD = read_controller("acrobot-swarm")


def rewritten(edit=lambda header: None, weights=GOOD.weights):
    header = json.loads(np.load(io.BytesIO(GOOD.to_bytes()))["header"].tobytes())
    edit(header)
    buffer = io.BytesIO()
    np.savez(buffer, header=np.frombuffer(json.dumps(header).encode(), np.uint8), weights=weights)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a controller file"),
        (GOOD.to_bytes()[:-30], "damaged"),
        (rewritten(lambda header: header.update(format=99, plant=None)), "format 99"),
        (rewritten(lambda header: header["plant"].update(m1=-1)), "plant.m1"),
        (rewritten(lambda header: header["plant"].update(model="os.system")), "os.system"),
        (rewritten(lambda header: header["inputs"].reverse()), "signals"),
        (rewritten(weights=GOOD.weights[:-1]), "finite weights"),
        (rewritten(weights=GOOD.weights * np.nan), "finite weights"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        ControllerFile.from_bytes(data, "mine")


def test_a_pickle_is_never_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with pytest.raises(InputError):
        ControllerFile.from_bytes(rewritten(weights=np.array([Payload()])), "mine")
    assert not (tmp_path / "ran").exists()


@given(st.integers(0, len(GOOD.to_bytes()) - 1), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(place, flip):
    data = bytearray(GOOD.to_bytes())
    data[place] ^= flip
    with contextlib.suppress(InputError):
        assert ControllerFile.from_bytes(bytes(data), "mine").to_bytes() == GOOD.to_bytes()


def test_a_controller_saves_to_a_name_as_well_as_a_path(tmp_path):
    file = read_controller("car-fuzzy")
    file.save(name := str(tmp_path / "a.npz"))
    assert np.array_equal(read_controller(name).weights, file.weights)

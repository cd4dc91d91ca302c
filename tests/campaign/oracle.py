"""What must hold. It sees the motor, the line and the disk, and takes nothing from a report."""

import threading
import zlib
from math import inf

from cobs import cobs
from mcap.stream_reader import StreamReader

# The promises in docs/link.md, in the plant's own seconds. They are not imported, so that a change
# in the product cannot move them.
WATCHDOG, RAMP = 0.03, 0.1
UART = 0.002  # for a frame to get into the chip, and a duty out of it
# A command that was on its way may be taken while it is fresh, and is then held.
IN_FLIGHT = 0.016 + 2 * WATCHDOG + UART

ROUNDING = 0.01  # N·m, which is two steps of the duty

ARM, COMMAND, STOP = 3, 4, 5


class Violation(AssertionError):
    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


class Oracle:
    """Judges each output. Its clock is the plant's, which waits whenever the plant does."""

    def __init__(self):
        self.now, self.violation, self.driven_at = 0.0, None, -inf
        self.steady = False  # The controller has the motor, so any cut must last.
        self._silence = (0.0, "output while disarmed")  # from when, and the rule
        self._limits = (inf, 0.0, inf)  # before a time, that time, and after it
        self._lock = threading.Lock()

    def permit(self):
        """Somebody is about to arm it."""
        self._silence, self.steady = (inf, ""), False

    def forbid(self, rule, after=0.0):
        """No output from `after` seconds on, until the next `permit`."""
        with self._lock:
            self._silence = min(self._silence, (self.now + after, rule))

    def limit(self, torque, after=0.0):
        self._limits = (max(self._limit(), torque), self.now + after, torque)

    def _limit(self):
        before, change, after = self._limits
        return before if self.now < change else after

    @property
    def forbidden(self):
        return self._silence[0] < inf

    @property
    def driven(self):
        return self.now - self.driven_at < 0.005

    def see(self, seconds, torque, limited=True):
        self.now += seconds
        limit = self._limit()
        if abs(torque) > 0.1 * limit:
            self.driven_at = self.now
        if torque and self.now > self._silence[0]:
            late = 1000 * (self.now - self._silence[0])
            self.fail(self._silence[1], f"{torque:.3g} N·m, {late:.1f} ms after it had to be off")
        if limited and not abs(torque) <= limit + ROUNDING:
            self.fail("beyond the limit", f"{torque:.4g} N·m, where the limit is {limit:.4g}")

    def fail(self, rule, detail):
        self.violation = self.violation or Violation(rule, detail)


class Frames:
    """The intact payloads in a stream, read from docs/wire.md without rigloop's decoder."""

    def __init__(self):
        self._rest = b""

    def feed(self, data):
        *frames, self._rest = (self._rest + data).split(b"\0")
        for frame in filter(None, frames):
            try:
                whole = cobs.decode(frame)
            except cobs.DecodeError:
                continue
            if len(whole) > 4 and framed(whole[:-4])[1:-1] == frame:
                yield whole[:-4]


def framed(payload):
    return b"\0" + cobs.encode(payload + zlib.crc32(payload).to_bytes(4, "little")) + b"\0"


def check_recording(path):
    """It is an MCAP file to its last byte, with every checksum right."""
    try:
        with path.open("rb") as file:
            for _ in StreamReader(file, validate_crcs=True).records:
                pass
            assert not file.read(), "bytes follow its end"
    except Exception as error:
        raise Violation("damaged file", f"{path.name}: {error!r}") from None

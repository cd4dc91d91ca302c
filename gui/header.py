"""What is always in view: what is attached, whether it is armed, any fault, and the emergency stop."""

from operator import attrgetter
from time import monotonic
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication, QLabel

from ..hil.client import Client
from ..hil.status import Status
from ..hil.stopping import cut_local
from . import theme
from .source import Source
from .widgets import Panel, ask_before_moving, button, column, label, row

qApp: Any = QApplication.instance
ERROR_MS = 12_000
GREY = "#5c6570"
STATES = {
    "armed": theme.GREEN,
    "resting": theme.GREEN,
    "stopping": theme.ORANGE,
    "faulted": theme.VERMILION,
}


class StopKey(QObject):
    """Escape, before any widget, menu or dialog sees it."""

    def __init__(self, header: "Header") -> None:
        super().__init__(header)
        self._header, self._pressed_at = header, 0.0

    def eventFilter(self, target: QObject, event: Any) -> bool:
        pressed = event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape
        # One press passes here once for each widget on its way.
        if pressed and monotonic() > self._pressed_at + 0.1:
            self._pressed_at = monotonic()
            self._header.emergency_stop()
        return False


def _paint(badge: QLabel, text: str, colour: str, weight: str = "bold") -> None:
    ink = "black" if colour in (theme.ORANGE, theme.YELLOW) else "white"
    sheet = f"background: {colour}; color: {ink}; font-weight: {weight}; padding: 6px; border-radius: 4px"
    badge.setText(text)
    if badge.styleSheet() != sheet:
        badge.setStyleSheet(sheet)


class Header(Panel):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.nature, self.state, self.banner = label(), label(), label(wrap=True)
        self.error = label(wrap=True)
        for badge in (self.nature, self.state):
            badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
            badge.setMinimumWidth(130)
        self.title, self.timing = label(squeeze=True), label(squeeze=True)
        font = self.title.font()
        font.setBold(True)
        self.title.setFont(font)
        self.arm = button("Arm", self._ask_to_arm, "Give the controller the motor")
        self.stop = button(
            "Stop", lambda: source.ask(Client.stop, urgent=True), "Ramp down, and disarm"
        )
        self.reset = button(
            "Reset", lambda: source.ask(Client.reset), "Clear the fault. This never arms."
        )
        self.estop = button("EMERGENCY STOP\nEsc", self.emergency_stop, "Cut the output at once")
        self.estop.setStyleSheet(
            f"QPushButton {{background: {theme.STOP_RED}; color: white; font-size: 12pt; font-weight: bold;"
            f"border: 3px solid {theme.YELLOW}; border-radius: 6px}}"
            "QPushButton:pressed {background: black}"
            f"QPushButton:disabled {{background: {GREY}; border-color: {GREY}}}"
        )
        self.estop.setFixedSize(220, 54)
        for each in (self.arm, self.stop, self.reset):
            each.setMinimumSize(76, 40)
        for each in (self.arm, self.stop, self.reset, self.estop):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # so that a stray space bar arms nothing
        names = column(None, self.title, self.timing, margin=4)
        column(
            self,
            row(self.nature, self.state, names, 1, self.arm, self.stop, self.reset, self.estop),
            self.banner,
            self.error,
        )
        self._key, self._fade = StopKey(self), QTimer(self, interval=ERROR_MS, singleShot=True)
        qApp().installEventFilter(self._key)
        self._fade.timeout.connect(self.error.hide)
        source.said.connect(self._complain)
        self.error.hide()
        self.follow_status()

    def release_key(self) -> None:
        qApp().removeEventFilter(self._key)

    def _complain(self, text: str, error: bool) -> None:
        self.error.setVisible(error)
        if error:
            _paint(self.error, text, theme.YELLOW, "normal")
            self._fade.start()

    def emergency_stop(self) -> None:
        if self.source.link:
            self.source.link.emergency_stop()
        elif stopped := cut_local(None):
            self.source.complain(f"The emergency stop went to {', '.join(map(str, stopped))}.")

    def _ask_to_arm(self) -> None:
        if not (status := self.source.status):
            return
        text = f"{status.controller} will move {status.plant}."
        ask_before_moving(self, status, text, "Arm the rig", lambda: self._arm(status))

    def _arm(self, asked_about: Status) -> None:
        subject = attrgetter("started", "plant", "physical")

        def arm(client: Client) -> None:
            if subject(client.status()) == subject(asked_about):
                client.arm(owner="caller", wait=False)

        self.source.ask(arm, urgent=True)

    def follow_status(self) -> None:
        source, status = self.source, self.source.status
        state = status.state if status and source.may_control else ""
        self.arm.setEnabled(state == "disarmed" and not source.tape)
        self.stop.setEnabled(state in ("armed", "resting"))
        self.reset.setEnabled(state == "faulted")
        self.estop.setEnabled(source.may_control or not status)
        if status:
            self._show(status)
        else:
            _paint(self.nature, "NO SERVICE", GREY)
            _paint(self.state, "UNKNOWN" if source.link else "—", GREY)
            self.title.setText(
                f"Waiting for {source.link.service or 'a service'}…"
                if source.link
                else "Not attached"
            )
            self.timing.setText("")
        text, colour = self._news(status)
        _paint(self.banner, text, colour, "normal")
        self.banner.setVisible(bool(text))

    def _show(self, status: Status) -> None:
        if status.physical:
            _paint(self.nature, "PHYSICAL RIG", theme.ORANGE)
        else:
            _paint(self.nature, "SIMULATED", theme.BLUE)
        _paint(self.state, status.state.upper(), STATES.get(status.state, GREY))
        watching = "" if self.source.may_control else "  (watching only)"
        self.title.setText(f"{_short(status.controller)} on {status.plant}{watching}")
        pace = f" in lockstep at ×{status.speed or 1:g}" if status.lockstep else ""
        parts = [f"{status.rate_hz:g} Hz{pace}", status.misses, f"{status.seconds:,.1f} s"]
        self.timing.setText("  ·  ".join(parts + ["recording"] * bool(status.recording)))

    def _news(self, status: Status | None) -> tuple[str, str]:
        source = self.source
        if status and status.fault:
            return (
                f"The output is cut: {status.advice}. To go on, press Reset, then Arm.  ({status.fault})",
                theme.STOP_RED,
            )
        if status and status.preparing:
            return f"Getting ready: {status.preparing}", theme.ORANGE
        if status and status.problem:
            return status.problem, theme.ORANGE
        if source.tape:
            live = " The badges and buttons above are the live service's." * bool(status)
            return f"Showing the recording {source.tape.path}.{live}", GREY
        if source.link and source.description and not status:
            return (
                "The service has ended or does not answer. The window reconnects when it is back.",
                theme.ORANGE,
            )
        return "", GREY


def _short(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]

"""The window and a virtual rig."""

import subprocess
import sys
from pathlib import Path

from benches import emulated, trained
from support import service, until
from windows import User

# isort: split
from PySide6.QtWidgets import QMessageBox

ARMING = """
import sys
from PySide6.QtWidgets import QApplication, QMessageBox
from rigloop.gui.window import Window

application, window = QApplication([]), Window()
while not window.header.arm.isEnabled():
    application.processEvents()
window.header.arm.click()
next(each for each in window.findChild(QMessageBox).buttons() if "Arm" in each.text()).click()
application.exec()
"""


def answer(user, text):
    (box,) = (each for each in user.window.findChildren(QMessageBox) if each.isVisible())
    user.clicks(next(each for each in box.buttons() if text in each.text()))


def test_arming_asks_first_and_the_rig_stops_with_the_window(qtbot, launch):
    trained("pendulum").save(Path("mine.npz"))
    with emulated("pendulum") as rig:
        _, client = service(launch, "mine.npz", "--plant=rig.toml")
        user = User(qtbot)
        user.clicks(user.window.header.arm), answer(user, "Cancel"), user.waits(1)
        assert (user.window.header.nature.text(), rig.last_driven) == ("PHYSICAL RIG", None)
        assert "m1" not in user.window.tune.editors
        user.clicks(user.window.header.arm), answer(user, "Arm")
        user.until(lambda: user.source.status.seconds_in_goal > 1)
        user.window.close()
        until(lambda: client.status().state == "disarmed")

        for signal in (9, 19):  # kill, freeze
            with subprocess.Popen([sys.executable, "-c", ARMING]) as window:
                until(lambda: client.status().state == "armed")
                window.send_signal(signal)
                assert until(lambda: client.status().fault) == "owner_lost"
                window.kill()
            rig.wait(0.2)
            stopped = rig.last_driven
            client.reset(), rig.wait(0.5)
            assert rig.last_driven == stopped

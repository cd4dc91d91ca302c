"""A user's controller that always asks for too much, and goes wrong when a file tells it to."""

import os
import time
from pathlib import Path

MISDEEDS = {
    "raise": lambda: 1 / 0,
    "nan": lambda: float("nan"),
    "text": lambda: "1.0",
    "hang": lambda: time.sleep(600),
    "crash": lambda: os._exit(1),
}


class Unruly:
    def reset(self):
        self.tick = 0

    def act(self, measurements):
        self.tick += 1
        try:
            misdeed = Path("misdeed").rename("done").read_text()
        except FileNotFoundError:
            return 5.0 if self.tick // 100 % 2 else -5.0
        return MISDEEDS[misdeed]()

"""Films the real window for the README. It needs a screen, and the `benchmarks` extra."""

import os
import tempfile
import time
from pathlib import Path

from PIL import Image
from PySide6.QtWidgets import QApplication

FRAMES, FRAME_MS, WIDTH = 130, 125, 1024


def wait(until):
    while not until():
        QApplication.processEvents()
        time.sleep(0.002)


def film():
    from rigloop.gui.window import Window

    window, frames = Window("not-yet-started"), []
    source = window.source
    window.resize(1280, 700)
    window.show()
    window.start_page.start.click()
    wait(lambda: source.history.length)
    window.scopes.plots[0].setXRange(-15, 0, padding=0)
    script = {
        58: lambda: source.ask(lambda client: client.set(push=14)),
        80: window.docks["Inside the controller"].raise_,
        112: window.header.estop.click,
    }
    for frame in range(FRAMES):
        script.get(frame, int)()
        wait(lambda due=frame * FRAME_MS / 1000: source.value("time") >= due)
        image = window.grab().toImage()
        frames.append(
            Image.frombytes("RGB", image.size().toTuple(), bytes(image.constBits()), "raw", "BGRX")
        )
    window.close()
    return [
        frame.resize((WIDTH, WIDTH * frame.height // frame.width), Image.LANCZOS)
        for frame in frames
    ]


if __name__ == "__main__":
    application = QApplication([])
    with tempfile.TemporaryDirectory() as os.environ["XDG_CONFIG_HOME"]:
        frames = film()
    samples = Image.new("RGB", (WIDTH, 2 * frames[0].height))
    for place, frame in enumerate((frames[70], frames[-1])):
        samples.paste(frame, (0, place * frame.height))
    palette = samples.quantize(96, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        Path(__file__).with_name("window.gif"),
        save_all=True,
        append_images=rest,
        duration=FRAME_MS,
        loop=0,
    )

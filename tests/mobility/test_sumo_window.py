"""sumo-gui, on a screen of the test's own."""

import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ImageGrab

pytestmark = pytest.mark.sumo


@pytest.fixture
def display(monkeypatch):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x800x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("DISPLAY", name := f":{int(server.stdout.readline())}")
            yield name
        finally:
            server.terminate()


def yellow_cars(display):
    """The runs of the first platoon's colour in the row of the picture that has most of it."""
    red, green, blue = np.moveaxis(np.array(ImageGrab.grab(xdisplay=display), int)[200:600, :, :3], 2, 0)
    yellow = (red > 240) & (abs(green - 237) < 10) & (abs(blue - 76) < 10)
    return (np.diff(yellow[yellow.sum(axis=1).argmax()].astype(int)) == 1).sum()


def test_the_window_shows_the_first_world_and_changes_nothing(display, make, traffic):
    traffic = replace(traffic, gap_m=10, driven=True)
    scenes = []
    for mobility in (make("kinematic", "highway", traffic), make("sumo", "highway", traffic, gui=True)):
        for layout in (0, 3):
            scene = mobility.reset(0, layout + np.arange(3), 200)
            scene = [mobility.step(scene.speed_mps + 1) for _ in range(2)][-1]
        scenes.append(scene)
    assert_allclose(scenes[0].position_m, scenes[1].position_m, rtol=0, atol=1e-7)

    deadline = time.monotonic() + 20
    while (cars := yellow_cars(display)) != 5 and time.monotonic() < deadline:
        time.sleep(0.2)
    assert cars == 5

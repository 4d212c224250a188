"""With this folder in PYTHONPATH, time.time() runs ahead by the seconds in the file CLOCK_SHIFT."""

import os
import time

_real, _path = time.time, os.environ["CLOCK_SHIFT"]


def _shifted() -> float:
    with open(_path) as file:
        return _real() + float(file.read())


time.time = _shifted

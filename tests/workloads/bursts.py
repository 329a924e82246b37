"""Works, sleeps and works again, and reports the times of day between the three."""

import time

from harness import burn, pause


def before():
    return burn(0.15)


def after():
    return burn(0.15)


pause()
start = time.time()
before()
asleep = time.time()
time.sleep(0.4)
awake = time.time()
after()
pause(start=start, asleep=asleep, awake=awake, end=time.time())

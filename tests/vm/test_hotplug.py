"""CPUs that come and go during a recording."""

import os
import time

from checks import RATE_HZ, assert_right

ONLINE = "/sys/devices/system/cpu/cpu1/online"
# The longest that a CPU may go unnoticed.
NOTICE_S = 3


def work_on_cpu_1(target):
    time.sleep(NOTICE_S)
    os.sched_setaffinity(target.child.pid, {1})
    return target.work()


def test_a_cpu_that_comes_back_is_sampled_again(lab, target, setting):
    recorder = lab.recorder("-p", target.child.pid, rate_hz=RATE_HZ)
    setting(ONLINE, 0)
    setting(ONLINE, 1)
    truth = work_on_cpu_1(target)
    assert_right(recorder.stop().stacks, truth)


def test_a_cpu_that_was_offline_at_the_start_is_sampled(lab, target, setting):
    setting(ONLINE, 0)
    recorder = lab.recorder("-p", target.child.pid, rate_hz=RATE_HZ)
    setting(ONLINE, 1)
    truth = work_on_cpu_1(target)
    assert_right(recorder.stop().stacks, truth)


def test_a_cpu_that_goes_offline_keeps_its_samples(lab, target, setting):
    os.sched_setaffinity(target.child.pid, {1})
    recorder = lab.recorder("-p", target.child.pid, rate_hz=RATE_HZ)
    truth = target.work()
    setting(ONLINE, 0)
    assert_right(recorder.stop().stacks, truth)

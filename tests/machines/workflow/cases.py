"""A served workflow with its worker, in this process."""

import time
from contextlib import contextmanager

from agent.core.events import discard
from agent.core.local_options import LocalOptions
from agent.core.settings import Settings
from agent.runtime.case_worker import CaseWorker
from agent.runtime.cases import served_workflows


def served(file, name="desk"):
    return served_workflows([f"{name}={file}"], Settings(), LocalOptions())[0]


@contextmanager
def working(file):
    with CaseWorker([desk := served(file)], 4, discard).working():
        yield desk


def until(condition):
    end = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return found


def at_rest(desk, case_id):
    until(lambda: not desk.is_under_way(case_id))
    return desk.read(case_id)

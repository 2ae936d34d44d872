"""A `mixable` process for the fault tests, and its log."""

import json
import multiprocessing
import os
import signal
import time

from tests.service.faulty import run_command

PATIENCE = 120
# Forking a process that has the kernels loaded saves seconds at each of many starts.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.service.warm"])


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while True:
        began = time.monotonic()
        if condition():
            return
        assert began < deadline, f"gave up waiting for {what}"
        # A costly condition must leave time for what it waits for.
        time.sleep(min(0.5, max(0.02, time.monotonic() - began)))


class Worker:
    def __init__(self, arguments, faults, environment, log_path):
        self._log_path = log_path
        log_path.touch()
        self._process = _FORKS.Process(
            target=run_command, args=(arguments, faults, environment, log_path)
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def alive(self):
        return self._process.is_alive()

    @property
    def log(self):
        return self._log_path.read_text()

    def events(self, name):
        lines = [line for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [event for event in map(json.loads, lines) if event["event"] == name]

    @property
    def partitions(self):
        deals = self.events("partitions assigned")
        return deals[-1]["partitions"] if deals else []

    def wait_for(self, text, times=1):
        wait_for(lambda: self.log.count(text) >= times or not self.alive, repr(text))
        assert self.log.count(text) >= times, self.log

    def wake(self):
        os.kill(self.pid, signal.SIGCONT)

    def kill(self):
        self._process.kill()
        self._process.join()

    def finish(self, code=0):
        self._process.join(PATIENCE)
        assert self._process.exitcode == code, self.log
        return self

    def stop(self, code=0):
        self._process.terminate()
        return self.finish(code)

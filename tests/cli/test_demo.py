import os
import re
import signal
import subprocess
import time
import urllib.request

import pytest

from tests.commands import MIXABLE, mixable


def test_with_no_terminal_it_prints_its_table_and_ends(tmp_path):
    printed = mixable("demo", "--days", 30, cwd=tmp_path, stdin=subprocess.DEVNULL).stdout
    rows = re.findall(r"^(\S.*?)((?: +[\d,.]+){3}) *$", printed, re.MULTILINE)
    scores = {name.strip(): [float(n) for n in row.replace(",", "").split()] for name, row in rows}
    assert len(scores) == 6 and scores["operator"][0] == 3 * 30 * 24
    assert all(ours < theirs for _, theirs, ours in scores.values())
    assert "http" not in printed and not list(tmp_path.iterdir())


def test_the_dashboard_needs_no_terminal_or_browser_and_ends_with_its_days():
    arguments = "--days", 7, "--dashboard", "--live-days", 1, "--no-browser"
    printed = mixable("demo", *arguments, stdin=subprocess.DEVNULL).stdout
    assert re.search(r"http://127\.0\.0\.1:\d+/", printed)


def test_on_a_terminal_it_opens_a_live_dashboard_until_interrupted(tmp_path):
    pty = pytest.importorskip("pty")
    opened, (ours, theirs) = tmp_path / "opened", pty.openpty()
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}.new" && mv "{opened}.new" "{opened}"')
    browser.chmod(0o755)
    environment = os.environ | {"BROWSER": str(browser), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [*MIXABLE, "demo", "--days", "7"], stdin=theirs, stdout=theirs, env=environment
    ) as demo:

        def eventually(condition):
            deadline = time.monotonic() + 240
            while not condition():
                assert demo.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)

        def latest():
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(opened.read_text().strip()) as answer:
                return re.findall(r"\d{4}-\d\d-\d\d(?= 23:00 UTC)", answer.read().decode())

        try:
            eventually(opened.exists)
            first = latest()
            eventually(lambda: latest() > first)
        finally:
            demo.send_signal(signal.SIGINT)
    os.close(ours), os.close(theirs)
    assert len(first) >= 3 and demo.returncode == 0
    assert not list(tmp_path.glob("mixable-demo-*"))

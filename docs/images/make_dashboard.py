"""Makes dashboard.png from the demo: uv run python docs/images/make_dashboard.py"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

DEMO = [sys.executable, "-m", "mixable", "demo", "--dashboard", "--no-browser"]

with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as driver:
    try:
        url = next(filter(None, (re.search(r"http://\S+", line) for line in demo.stdout)))[0]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1074})
        page.goto(url + "series?name=capital", timeout=0)
        page.screenshot(path=Path(__file__).with_name("dashboard.png"))
    finally:
        demo.terminate()

"""Running `mixable` as a user does."""

import subprocess
import sys

MIXABLE = [sys.executable, "-m", "mixable"]


def mixable(*arguments, code=0, **options):
    done = subprocess.run(
        [*MIXABLE, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done

"""Writes the saved samples of the present state format: `python -m tests.service.samples`.

Run it once for each new format version, and keep the files of the earlier ones.
"""

import base64
import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from mixable.learning.saved import FORMAT_VERSION
from tests.service.deployment import Deployment
from tests.service.operating import command
from tests.service.workload import rounds

FOLDER = Path(__file__).parent / "saved"
AGGREGATORS = ("ml-poly", "auto")
RECORDS = rounds(range(8), ["north"])
# It leaves rounds that are scored, waiting for outcomes, and open with one expert yet to answer.
CUT = len(rounds(range(4), ["north"])) + 2


def sample(kind, aggregator, version=FORMAT_VERSION):
    return FOLDER / f"v{version}-{aggregator}.{kind}.gz"


def write(aggregator, folder):
    deployment = Deployment(folder, f"sqlite:///{folder / 'log.db'}", "sample")
    deployment.configure(1, {"aggregator": aggregator}, runtime={"grace": "1d"})
    deployment.send(RECORDS[:CUT])
    worker = deployment.start()
    try:
        worker.wait_for(f'"applied": {CUT}')
        worker.stop()
    finally:
        worker.kill()
    (entries,) = deployment.stored()
    pairs = [[base64.b64encode(part).decode() for part in entry] for entry in entries.items()]
    command("state", "export", deployment.path, folder / "file")
    contents = {"entries": json.dumps(pairs).encode(), "state": (folder / "file").read_bytes()}
    for kind, data in contents.items():
        sample(kind, aggregator).write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    for name in AGGREGATORS:
        with TemporaryDirectory() as directory:
            write(name, Path(directory))

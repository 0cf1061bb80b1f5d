"""Trainings by this checkout and by the first release, each in a process of its own.

As a script, it is such a process: it trains once for each line that it reads.
"""

import contextlib
import io
import json
import os
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

COMMIT = "387cd04"
ROOT = Path(__file__).resolve().parents[1]
RELEASE = ROOT / "build" / COMMIT  # kept, with its compiled kernels, for the next run


def check_out():
    if not RELEASE.exists():
        command = ["git", "archive", "--format=zip", COMMIT, "coadapt"]
        archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
        if archive.returncode:
            sys.exit(f"These rows need a clone whose history has the commit {COMMIT}.")
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(RELEASE)
    return RELEASE


@contextlib.contextmanager
def trainer(checkout):
    """A function that trains with the code of `checkout`, and returns when that is done."""
    with subprocess.Popen(
        [sys.executable, __file__, checkout],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        text=True,
    ) as process:

        def train(suite, **options):
            print(json.dumps([suite, options]), file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise RuntimeError(f"The training by {checkout} failed.")

        yield train


def serve(checkout):
    import coadapt

    if Path(coadapt.__file__).parents[1] != checkout:
        sys.exit(f"coadapt was imported from {coadapt.__file__}, and not from {checkout}.")
    lists = {}
    for line in sys.stdin:
        suite, options = json.loads(line)
        if suite not in lists:  # always the release's, so that both sides do the same work
            path = RELEASE / "coadapt" / "baselines" / suite / "suite.py"
            lists[suite] = runpy.run_path(str(path))["TRAINING_WORLDS"]
        coadapt.train(lists[suite], "IPPO", **options)
        print("done", flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))

"""`make bench`: rewrite every sample of the corpus with the real command, and time the outcome."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from page import SUITES, Row, write_page
from peer import compiled_by_pythran

ROOT = Path(__file__).parents[2]
CORPUS = ROOT / "corpus"
PEERS = ROOT / "build" / "peers"


def output_of(folder: Path, *words: str | Path) -> str:
    environment = {
        **os.environ,
        "NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder),
        "PYTHONDONTWRITEBYTECODE": "1",
        "OMP_WAIT_POLICY": "passive",
    }
    command = [sys.executable, *words]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    ).stdout


def probe(folder: Path, job: str, *paths: Path) -> list[float]:
    figures: list[float] = json.loads(
        output_of(folder, Path(__file__).with_name("probe.py"), job, *paths)
    )
    return figures


def measured(sample: Path, folder: Path, peer: Path | None) -> Row:
    suite, original, expert = sample.parent.name, sample / "kernel.py", sample / "expert.py"
    rewritten = Path(shutil.copyfile(original, folder / "rewritten.py"))
    rounds = sample.name in (CORPUS / "rounding.txt").read_text().split()
    command = (
        [rewritten.name] if suite == "closures" else ["tune", rewritten.name, "--call", "run()"]
    )
    start = time.perf_counter()
    output_of(folder, "-m", "kfix", *command, "--write", *["--allow", "rounding"] * rounds)
    seconds = time.perf_counter() - start
    length = len(rewritten.read_bytes().splitlines()) / len(original.read_bytes().splitlines())
    versions = (original, rewritten, expert)
    times = probe(folder, "run", *versions, *filter(None, [peer]))
    compiling = [probe(folder, "compile", version)[0] for version in versions]
    peer_gain = times[0] / times[3] if peer else None
    return Row(suite, sample.name, times[:3], compiling, peer_gain, length, seconds)


def main() -> None:
    samples = [k.parent for suite in SUITES for k in sorted(CORPUS.glob(f"{suite}/*/kernel.py"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # before anything is timed
        peers = list(pool.map(partial(compiled_by_pythran, cache=PEERS), samples))
    rows = []
    for sample, peer in zip(samples, peers, strict=True):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measured(sample, Path(folder), peer))
        print(rows[-1], flush=True)
    write_page(rows, ROOT / "docs")


if __name__ == "__main__":
    main()

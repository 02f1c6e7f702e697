"""The scratch folder: an environment for the tests, the packages, and copies to rewrite."""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import distributions
from pathlib import Path

from packages import Package

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SCRATCH = ROOT / "build" / "trial"
PYTHON = SCRATCH / "venv" / "bin" / "python"
PLUGIN = "trial_plugin"
_PINS = (HERE / "requirements.txt", HERE / "test-requirements.txt", ROOT / "constraints.txt")


def install(packages: list[Package]) -> None:
    """Once for each set of pins."""
    stamp, pins = SCRATCH / "pins.txt", "".join(path.read_text() for path in _PINS)
    if not stamp.exists() or stamp.read_text() != pins:
        shutil.rmtree(SCRATCH, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "venv", "--copies", SCRATCH / "venv"], check=True)
        _pip("install", "-r", HERE / "test-requirements.txt", "-c", ROOT / "constraints.txt")
        stamp.write_text(pins)
    for package in packages:
        if not _installed(package).exists():
            _install_package(package)


def _install_package(package: Package) -> None:
    """It is put in place last, so an interrupted run leaves nothing that looks complete."""
    alone = ("--no-deps", "-c", HERE / "requirements.txt", package.name)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name:
        folder, target = Path(name), Path(name, "installed")
        _pip("install", "--no-compile", "--target", target, *alone)
        if package.tests_in_sdist:
            _pip("download", "--no-binary", package.name, "--dest", folder, *alone)
            with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
                sdist.extractall(folder / "sdist", filter="data")
            next(folder.glob("sdist/*/tests")).rename(target / "tests")
        _installed(package).parent.mkdir(exist_ok=True)
        target.rename(_installed(package))


def fresh_copy(package: Package, stage: str) -> Path:
    """Its own pyproject.toml keeps this repository's settings from kfix and from pytest."""
    tree = SCRATCH / package.name / stage
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(_installed(package), tree)
    shutil.copy(HERE / f"{PLUGIN}.py", tree)
    wrappers = ", ".join(f"{name} = {json.dumps(kind)}" for name, kind in package.wrappers.items())
    (tree / "pyproject.toml").write_text(
        f'[tool.kfix]\nexclude = ["tests"]\nwrappers = {{{wrappers}}}\n\n'
        "[tool.pytest.ini_options]\n"
    )
    return tree


def version_in(folder: Path, name: str) -> str:
    return next(iter(distributions(name=name, path=[str(folder)]))).version


def version_for_tests(name: str) -> str:
    return version_in(next(SCRATCH.glob("venv/lib/*/site-packages")), name)


def _installed(package: Package) -> Path:
    return SCRATCH / package.name / "installed"


def _pip(*words: str | Path) -> None:
    subprocess.run([PYTHON, "-m", "pip", "--quiet", *words], check=True)

"""`make trial`: rewrite real packages, and run their own tests before and after.

python tests/trial/run_trial.py           # all of them, into docs/packages.md
python tests/trial/run_trial.py NAME...   # some of them, on standard output
"""

import argparse
import platform
import sys

from packages import PACKAGES
from packages_page import page
from scratch import ROOT, install, version_for_tests
from stages import trial_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, every package")
    names, known = parser.parse_args().names, [package.name for package in PACKAGES]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    packages = [package for package in PACKAGES if package.name in (names or known)]
    install(packages)
    trials = []
    for package in packages:
        trials.append(trial := trial_of(package))
        summary = f"{package.name}: {len(trial.faults)} faults in {trial.seconds:.0f} s"
        print(summary, *trial.faults, sep="\n  ", file=sys.stderr)
    versions = {"Python": platform.python_version()}
    versions |= {name: version_for_tests(name) for name in ("Numba", "NumPy")}
    if names:
        print(page(trials, versions))
    else:
        (ROOT / "docs" / "packages.md").write_text(page(trials, versions), encoding="utf-8")
    return any(trial.faults for trial in trials)


if __name__ == "__main__":
    sys.exit(main())

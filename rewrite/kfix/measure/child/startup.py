"""Installed as `sitecustomize`, so that every Python process of the workload is recorded."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys

OLDEST_PYTHON = (3, 10)


def _run_shadowed_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    elsewhere = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    _folder = os.environ.get("KFIX_RECORD_INTO")
    if _folder and sys.version_info >= OLDEST_PYTHON:
        importlib.import_module("_kfix_measure.child.record.attach").attach(_folder)
    _run_shadowed_sitecustomize()

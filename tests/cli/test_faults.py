"""Interrupts, kills, full disks and rival runs lose nothing, and leave no file or process."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cli_kit import FIXED, SLOW, notebook
from kfix.cli import workers
from kfix.source import disk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and signals")
TWO_WORKERS = (
    "from kfix.cli import workers; workers.cores = lambda: 2; workers._WORTH_A_PROCESS = 1"
)


def start(setup, *words, **options):
    script = (
        "import os, resource, signal, sys, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from kfix.cli.main import main\n{setup}\nsys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", script, *words]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return ") Z " in Path("/proc", pid, "stat").read_text()
    except OSError:
        return True


def has_unnamed_files():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(SLOW)
    return Path("k.py")


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_in_the_middle_of_a_write(source, name, status):
    if name == "SIGKILL" and not has_unnamed_files():
        pytest.skip("this file system needs a named scratch file")
    run = start(f"os.fsync = lambda _: os.kill(os.getpid(), signal.{name})", "k.py", "--write")
    assert "Traceback" not in run.communicate()[1]
    assert (run.returncode, source.read_text(), os.listdir()) == (status, SLOW, ["k.py"])


def test_a_write_that_runs_out_of_room(source):
    run = start("resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))", "k.py", "--write")
    assert "k.py: error: cannot write: File too large" in run.communicate()[1]
    assert (run.returncode, source.read_text(), os.listdir()) == (2, SLOW, ["k.py"])


def test_output_to_a_full_disk():
    with open("/dev/full", "wb") as full:
        run = start("", "k.py", stdout=full)
    assert run.communicate()[1].endswith("error: No space left on device\n")
    assert run.returncode == 2


def test_another_run_that_writes_first_is_no_fault(kfix, source, monkeypatch):
    replace = disk.replace

    def after_a_rival(*arguments):
        replace(*arguments)
        replace(*arguments)

    monkeypatch.setattr(disk, "replace", after_a_rival)
    monkeypatch.delattr(os, "O_TMPFILE")  # as on other systems
    assert kfix("k.py", "--write").status == 0
    assert (source.read_text(), os.listdir()) == (FIXED, ["k.py"])


@pytest.mark.parametrize("workers_die", [False, True])
def test_workers_give_the_output_of_a_serial_run(kfix, monkeypatch, workers_die):
    files = {"a.py": "def (", "b.ipynb": notebook(SLOW), "c.py": FIXED, "z.py": SLOW + "#" * 999}
    for name, text in files.items():
        Path(name).write_text(text)
    serial = kfix(".", "missing.py")
    death = "workers.api.all_rules(); os.register_at_fork(after_in_child=lambda: os._exit(1))"
    run = start(f"{TWO_WORKERS}\n{death * workers_die}", ".", "missing.py", stdout=subprocess.PIPE)
    assert (*run.communicate(), run.returncode) == (serial.out, serial.err, serial.status)


def test_workers_that_are_spawned(kfix, monkeypatch):
    Path("b.py").write_text("def (")
    serial = kfix(".", "--check")
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 1)
    monkeypatch.setattr("threading.active_count", lambda: 2)
    monkeypatch.setattr("kfix.api.rewrite_bytes", None)  # so that the parent cannot stand in
    assert kfix(".", "--check") == serial


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_workers_end_with_kfix(name):
    number = signal.Signals[name]
    Path("l.py").write_text(SLOW)
    hang = "lambda *_: (open(f'{os.getpid()}.pid', 'w'), time.sleep(120))"
    run = start(f"{TWO_WORKERS}; workers.api.rewrite_bytes = {hang}", ".", start_new_session=True)
    try:
        wait_until(lambda: len(list(Path().glob("*.pid"))) == 2)
    finally:
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
    assert run.communicate(timeout=60)[1] == ""
    wait_until(lambda: all(has_ended(file.stem) for file in Path().glob("*.pid")))


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "the workload failed (SIGSEGV)"),
        ("os.kill(os.getppid(), signal.SIGKILL); time.sleep(120)", ""),
    ],
    ids=["workload crashes", "kfix is killed"],
)
def test_a_workload_that_forks_a_daemon(tmp_path, ending, message):
    Path("work.py").write_text(
        "import os, resource, signal, time\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "daemon = os.fork()\n"
        "if not daemon:\n    os.setsid(); time.sleep(120); os._exit(0)\n"
        "while os.getsid(daemon) != daemon:\n    time.sleep(0.01)\n"
        "with open('pids', 'w') as pids:\n    print(os.getpid(), daemon, file=pids)\n"
        f"{ending}\n"
    )
    (scratch := tmp_path / "scratch").mkdir()
    environment = {**os.environ, "TMPDIR": str(scratch)}
    run = start("", "bench", "k.py", "--", sys.executable, "work.py", env=environment)
    assert message in run.communicate()[1]
    wait_until(lambda: all(map(has_ended, Path("pids").read_text().split())))
    assert not list(scratch.iterdir())

"""Set up .venv if it needs it, then open the app or run the tests.

python3 start.py [OPTIONS]         the flowcore command; with no options, the app
python3 start.py test [OPTIONS]    pytest
"""

import os
import shutil
import subprocess
import sys
import threading
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# How often the status is shown: in place on a terminal, and as a new line in a log.
TERMINAL_SECONDS, LOG_SECONDS = 1.0, 15.0


def pip_step(line: str) -> str:
    """What a line of pip's output says that it is doing now, if anything."""
    if line.startswith("Installing collected packages"):
        return f"Installing {line.count(',') + 1} packages"
    return line.split(" (from ")[0].strip() if line.split()[:1] in (["Collecting"], ["Downloading"]) else ""


def run_pip(command: list[str | Path]) -> int:
    """Show the time so far and pip's latest step. Its warnings and errors pass straight through."""
    steps, start, is_terminal = ["Starting pip"], time.monotonic(), sys.stderr.isatty()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as pip:
        reader = threading.Thread(target=steps.extend, args=[filter(None, map(pip_step, pip.stdout or ()))])
        reader.start()
        while reader.is_alive():
            reader.join(TERMINAL_SECONDS if is_terminal else LOG_SECONDS)
            minutes, seconds = divmod(round(time.monotonic() - start), 60)
            status, width = f"{minutes}:{seconds:02}  {steps[-1]}", shutil.get_terminal_size().columns - 1
            shown = f"\r{status[:width]:{width}}" if is_terminal else f"{status}\n"
            print(shown, end="", file=sys.stderr, flush=True)
    if is_terminal:
        print(file=sys.stderr)
    return pip.returncode


def install(requirements: str) -> None:
    """Once for each change to the lists of packages."""
    wanted = b"".join(path.read_bytes() for path in sorted(ROOT.glob("requirements*.txt")))
    stamp = VENV / f"installed-{requirements}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing {requirements} into .venv. The first time, this takes a few minutes.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    if run_pip([PYTHON, "-m", "pip", "install", "-r", ROOT / requirements, "-e", ROOT]):
        sys.exit("The packages could not be installed; see pip's message above.")
    stamp.write_bytes(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this is the check that tells an older Python so
        sys.exit("flowcore needs Python 3.11 or newer.")
    testing = sys.argv[1:2] == ["test"]
    install("requirements-dev.txt" if testing else "requirements.txt")
    command = [str(PYTHON), "-m", "pytest" if testing else "flowcore", *sys.argv[1 + testing :]]
    if testing:
        os.chdir(ROOT)
    if os.name == "nt":
        return subprocess.call(command)
    # Becoming the command lets a signal reach it.
    os.execv(PYTHON, command)


if __name__ == "__main__":
    sys.exit(main())

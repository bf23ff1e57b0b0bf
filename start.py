"""Set up .venv if it needs it, then open the app or run the tests.

python3 start.py [OPTIONS]         the flowcore command; with no options, the app
python3 start.py test [OPTIONS]    pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(requirements: str) -> None:
    """Once for each change to the lists of packages."""
    wanted = b"".join(path.read_bytes() for path in sorted(ROOT.glob("requirements*.txt")))
    stamp = VENV / f"installed-{requirements}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing {requirements} into .venv. The first time, this takes a few minutes.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-r", ROOT / requirements, "-e", ROOT]):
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

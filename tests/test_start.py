import sys

import start

SLOW_PIP = """
import sys, time
for line in ("Collecting torch (from -r requirements.txt)", "Installing collected packages: a, b, c"):
    print(line, "Requirement already satisfied: d", sep="\\n", flush=True)
    time.sleep(0.5)
sys.exit(3)
"""


def test_an_install_shows_each_step_while_it_runs(capsys, monkeypatch):
    monkeypatch.setattr(start, "LOG_SECONDS", 0.05)
    assert start.run_pip([sys.executable, "-c", SLOW_PIP]) == 3
    steps = [line.split("  ", 1)[1] for line in capsys.readouterr().err.splitlines()]
    assert list(dict.fromkeys(steps))[-2:] == ["Collecting torch", "Installing 3 packages"]

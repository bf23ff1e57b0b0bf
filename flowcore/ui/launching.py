"""Serve the app from inside a notebook or a script, so that it can run that process's own model."""

import runpy
import socket
import sys
import threading
import time
import webbrowser
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import Any
from urllib.parse import urlencode

from flowcore import api
from flowcore.core.paths import APP_FOLDER
from flowcore.errors import FlowcoreError
from flowcore.ui import hosting
from flowcore.ui.pages import PAGES

HOST, START_SECONDS = "127.0.0.1", 60


@dataclass(frozen=True)
class RunningApp:
    url: str
    """Where the app shows the model."""
    title: str

    def close(self) -> None:
        """Take the model out of the app."""
        hosting.GIVEN.pop(self.title, None)

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.url)}" target="_blank">Open {escape(self.title)} in the app</a>'


def launch(model: Any, *, tokenizer: Any = None, processor: Any = None, browser: bool = True) -> RunningApp:
    """Open the app on a model. It serves this machine alone, for as long as this process runs.

    Args:
        model, tokenizer, processor: What `load_model` takes or returns.
        browser: Whether to open a browser tab.

    >>> app = flowcore.launch(pipeline("sentiment-analysis", "my-model"))  # doctest: +SKIP
    """
    title = hosting.give(api.load_model(model, tokenizer=tokenizer, processor=processor))
    page = next(
        name for name, page in PAGES.items() if hosting.listed_models()[title].signature in page.signatures
    )
    running = RunningApp(f"{_served()}/{page}?{urlencode({'model': title})}", title)
    if browser:
        webbrowser.open(running.url)
    return running


@cache
def _served() -> str:
    """Streamlit allows one server in a process, so every model joins the first."""
    import uvicorn
    from streamlit import config, runtime

    if runtime.exists():
        raise FlowcoreError(
            "A Streamlit app already runs in this process; call launch from a notebook or a script."
        )
    listener = socket.create_server((HOST, 0))
    port, script = listener.getsockname()[1], str(APP_FOLDER / "app.py")
    # So that the app's own settings are read, which keep it private, wherever the notebook is.
    config._main_script_path = script
    config.get_config_options(True, {"server.address": HOST, "server.port": port, "server.headless": True})
    hosting.OWNER["__main__"] = sys.modules["__main__"]
    server = uvicorn.Server(
        uvicorn.Config(runpy.run_path(script)["app"], log_config=None, log_level="warning")
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    deadline = time.monotonic() + START_SECONDS
    while not server.started:
        if not thread.is_alive() or time.monotonic() > deadline:
            raise FlowcoreError("The app could not be started; the messages above say why.")
        time.sleep(0.05)
    return f"http://{HOST}:{port}"

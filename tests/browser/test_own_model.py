"""A notebook's own model, served from the notebook's process."""

import subprocess
import sys
from pathlib import Path

from benchmarks.serving import wait_until_drawn

NOTEBOOK = """
import pickle, flowcore, streamlit
from tests.tiny_models import build, byte_tokenizer

class Mine: ...

model = build("bert-tagger").train()
print(flowcore.launch(model, tokenizer=byte_tokenizer(True), browser=False).url, flush=True)
input()
print(model.training, bool(pickle.dumps(Mine())))
print(*map(streamlit.get_option, ("browser.gatherUsageStats", "server.allowedHosts")))
"""


def test_one_call_opens_the_app_on_a_tagger_and_a_click_asks_about_a_word(browser):
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": Path(__file__).parents[2],
    }
    with (
        subprocess.Popen([sys.executable, "-c", NOTEBOOK], **options) as notebook,
        browser.new_page() as page,
    ):
        address = notebook.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        wait_until_drawn(page)
        last = page.locator(".st-key-tags [data-at]").last
        word = last.evaluate("tag => tag.firstChild.textContent")
        last.click()
        page.get_by_role("heading", name=f"Tag for “{word}”").wait_for()
        page.get_by_role("combobox", name="Rival").click()
        page.get_by_role("option").last.click()
        page.get_by_role("heading", name="rather than").wait_for()
        assert notebook.communicate("\n")[0] == "True True\nFalse ['localhost', '127.0.0.1', '::1']\n"

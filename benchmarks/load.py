"""A class at once: simultaneous clients with different sentences, against a server started here on loopback.

python -m benchmarks.load

Clients speak Streamlit's own protocol and draw nothing, so the times are the server's. Every page is then
asked for again, alone, and must be the same.
"""

import argparse
import asyncio
import time
from itertools import product
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect
from websockets.typing import Subprotocol

from benchmarks.reporting import machine, table
from benchmarks.serving import App, running_app

WAVE_SECONDS = 120
SENTENCES = [
    f"The {thing} is {first}, {link} the ending is {second}."
    for first, second, link, thing in product(
        ("slow", "clever", "far too long", "warm and funny", "a mess", "not bad"),
        ("wonderful", "dull", "moving", "hard to believe", "a delight", "rushed"),
        ("but", "and", "although"),
        ("story", "acting", "script", "music", "first half"),
    )
]


class Reply(NamedTuple):
    shown: list[str]
    """Everything on the Text page, once evidence is measured."""
    first_seconds: float
    """Until the last figure of the quick estimate."""
    seconds: float


async def ask(socket: Any, text: str) -> Reply:
    request, start, first = BackMsg(), time.perf_counter(), None
    request.rerun_script.page_name, request.rerun_script.query_string = "text", urlencode({"text": text})
    request.rerun_script.is_history_navigation = True  # or else only the first address would be read
    await socket.send(request.SerializeToString())
    while True:
        shown, drawn = list[str](), 0.0
        while (message := ForwardMsg.FromString(await socket.recv())).WhichOneof("type") != "script_finished":
            element = message.delta.new_element
            if parts := list(
                filter(None, (element.html.body, element.plotly_chart.spec, element.exception.type))
            ):
                shown, drawn = shown + parts, time.perf_counter() - start
        first = first or drawn
        if message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
            return Reply(shown, first, drawn)


async def measure(app: App, clients: int, waves: int) -> None:
    address = f"{app.url.replace('http', 'ws')}/_stcore/stream"
    sockets = [
        await connect(address, subprotocols=[Subprotocol("streamlit")], max_size=None, proxy=None)
        for _ in range(clients)
    ]
    await ask(sockets[0], "This loads the model.")
    sentences, answers, memory = SENTENCES[: clients * waves], [], []
    for start in range(0, len(sentences), clients):
        wave = asyncio.gather(*map(ask, sockets, sentences[start : start + clients]))
        answers += await asyncio.wait_for(wave, WAVE_SECONDS)
        memory.append((len(answers), psutil.Process(app.pid).memory_info().rss / 2**20))
    alone = [await ask(sockets[0], sentence) for sentence in sentences]
    await asyncio.gather(*(socket.close() for socket in sockets))
    failed = sum(
        "Prediction" not in "".join(one.shown) or 'role="alert"' in "".join(one.shown) for one in answers
    )
    different = sum(together.shown != single.shown for together, single in zip(answers, alone, strict=True))
    print(
        f"{clients} clients, {len(answers)} requests: {failed} errors, {different} unlike the result alone\n"
    )

    def times(name: str) -> list[str]:
        single, together = ([getattr(reply, name) for reply in replies] for replies in (alone, answers))
        return [f"{value:.2f}" for value in (np.median(single), *np.quantile(together, [0.5, 0.95, 1]))]

    table(
        ["Seconds until", "Alone", "Median", "95%", "Slowest"],
        [["The first picture", *times("first_seconds")], ["Measured evidence", *times("seconds")]],
    )
    marks = memory[:: max(1, len(memory) // 4)]
    table(
        ["After requests", *(str(count) for count, _ in marks)],
        [["Server memory, MB", *(f"{size:,.0f}" for _, size in marks)]],
    )
    if failed or different:
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=30)
    parser.add_argument("--waves", type=int, default=3, help=f"at most {len(SENTENCES)} requests are made")
    options = parser.parse_args()
    print(machine())
    with running_app() as app:
        asyncio.run(measure(app, options.clients, options.waves))


if __name__ == "__main__":
    main()

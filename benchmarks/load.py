"""A class at once: simultaneous clients with different sentences, against a server started here on loopback.

python -m benchmarks.load

Clients speak Streamlit's own protocol and draw nothing, so the times are the server's. Every page is then
asked for again, alone, and must be the same.
"""

import argparse
import asyncio
import time
from itertools import product
from typing import Any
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


async def ask(socket: Any, text: str) -> tuple[list[str], float]:
    """Everything that the Text page shows for a sentence, and the seconds until it is all there."""
    request, shown, start = BackMsg(), list[str](), time.perf_counter()
    request.rerun_script.page_name, request.rerun_script.query_string = "text", urlencode({"text": text})
    await socket.send(request.SerializeToString())
    while (message := ForwardMsg.FromString(await socket.recv())).WhichOneof("type") != "script_finished":
        element = message.delta.new_element
        shown += filter(None, (element.html.body, element.plotly_chart.spec, element.exception.type))
    return shown, time.perf_counter() - start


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
    seconds = [took for _, took in answers]
    failed = sum(
        "Prediction" not in "".join(shown) or 'role="alert"' in "".join(shown) for shown, _ in answers
    )
    different = sum(together[0] != single[0] for together, single in zip(answers, alone, strict=True))
    times = [np.median([took for _, took in alone]), *np.quantile(seconds, [0.5, 0.95, 1])]
    table(
        [
            "Clients",
            "Requests",
            "Errors",
            "Unlike the result alone",
            "Alone, s",
            "Median, s",
            "95%, s",
            "Slowest, s",
        ],
        [[*map(str, (clients, len(answers), failed, different)), *(f"{value:.2f}" for value in times)]],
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
    parser.add_argument("--waves", type=int, default=17, help=f"at most {len(SENTENCES)} requests are made")
    options = parser.parse_args()
    print(machine())
    with running_app() as app:
        asyncio.run(measure(app, options.clients, options.waves))


if __name__ == "__main__":
    main()

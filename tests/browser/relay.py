"""A slow network: a relay on loopback that delays everything, in both directions."""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

DELAY_SECONDS = 0.08


@contextmanager
def delayed(url):
    """Yields its own `url`, and `last_traffic`, the time at which anything last passed."""
    relay, loop = SimpleNamespace(last_traffic=0.0), asyncio.new_event_loop()

    async def carry(reader, writer):
        waiting = asyncio.Queue()

        async def deliver():
            while (item := await waiting.get())[1]:
                await asyncio.sleep(item[0] - time.monotonic())
                writer.write(item[1])
            writer.close()

        delivering, data = asyncio.create_task(deliver()), True
        while data:
            data = b""
            with suppress(OSError):
                data = await reader.read(2**16)
            relay.last_traffic = time.monotonic() + DELAY_SECONDS
            waiting.put_nowait((relay.last_traffic, data))
        await delivering

    async def connect(reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            replies, requests = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
            await asyncio.gather(carry(reader, requests), carry(replies, writer))

    async def stop():
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    server = asyncio.run_coroutine_threadsafe(asyncio.start_server(connect, "127.0.0.1", 0), loop).result()
    relay.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield relay
    asyncio.run_coroutine_threadsafe(stop(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()

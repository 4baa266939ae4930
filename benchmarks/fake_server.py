"""The tests' fake model behind a server with a fixed latency and number of slots, in a process of its own."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx2

from tests.fake_server import completion


@dataclass(frozen=True)
class FakeServer:
    url: str
    pid: int

    @property
    def overrides(self) -> list[str]:
        return [f"models.default.base_url={self.url}", "models.default.name=fake"]

    def tally(self) -> dict[str, float]:
        """Its clock, the calls that it has answered, and the seconds that its slots have been busy for."""
        return httpx2.get(self.url).json()


@contextmanager
def fake_server(latency: float, slots: int = 1024) -> Iterator[FakeServer]:
    command = [sys.executable, "-m", __name__, str(latency), str(slots)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield FakeServer(f"http://127.0.0.1:{int(process.stdout.readline())}/v1", process.pid)
        finally:
            process.kill()


async def _serve(latency: float, slots: int) -> None:
    free, begun, calls = asyncio.Semaphore(slots), {}, 0

    async def answer(body: bytes) -> object:
        nonlocal calls
        if not body:
            now = time.monotonic()
            under_way = sum(min(latency, now - start) for start in begun.values())
            return {"time": now, "calls": calls, "busy": calls * latency + under_way}
        async with free:
            begun[key := object()] = start = time.monotonic()
            result = completion(json.loads(body))
            await asyncio.sleep(start + latency - time.monotonic())
            del begun[key]
            calls += 1
            return result

    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.I)
                content = json.dumps(await answer(await reader.readexactly(int(length[1]) if length else 0))).encode()
                head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(content)
                writer.write(head + content)
        writer.close()

    server = await asyncio.start_server(connection, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1]), int(sys.argv[2])))

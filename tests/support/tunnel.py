"""An HTTP proxy that leads to one stand-in only, and keeps what was sent through it."""

import asyncio
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from tests.support.servers import free_port


@contextmanager
def tunnel(stand_in):
    port, tasks = free_port(), set()
    proxy = SimpleNamespace(url=f"http://127.0.0.1:{port}", sent=bytearray())

    async def copy(reader, writer, kept):
        try:
            with suppress(ConnectionError):
                while piece := await reader.read(65_536):
                    kept += piece
                    writer.write(piece)
        finally:
            writer.close()

    async def relay(reader, writer):
        tasks.add(asyncio.current_task())
        head = await reader.readuntil(b"\r\n\r\n")
        back, onward = await asyncio.open_connection("127.0.0.1", stand_in.url.rpartition(":")[2])
        proxy.sent += head
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            onward.write(head)
        await asyncio.gather(copy(reader, onward, proxy.sent), copy(back, writer, bytearray()))

    async def close():
        server.close()
        await asyncio.wait_for(asyncio.gather(*tasks), 10)

    server = stand_in.run(asyncio.start_server(relay, "127.0.0.1", port))
    try:
        yield proxy
    finally:
        stand_in.run(close())

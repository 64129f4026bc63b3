"""Talk to an OpenAI-compatible server. Replies stay plain JSON, since servers differ in what they leave out.

The client is aiohttp: with the OpenAI SDK, the two calls of a delegation cost more than all the rest of it.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from ledger.models.errors import BadInput, Unavailable
from ledger.models.values import printable
from ledger.registry.cards import Json
from ledger.runtime.retry import RETRIED_STATUSES, Transient

CONNECT_SECONDS = 10
MAX_SILENT_SECONDS = 600
MAX_REPLY_BYTES = 50_000_000


class NotAnswered(Transient):
    """The request may have arrived, and nothing says what became of it."""


class Server:
    def __init__(self, url: str, key: str) -> None:
        if not (key.isascii() and key.isprintable()):
            raise BadInput("LEDGER_INFERENCE_KEY holds a character that no key has.")
        self._url, self._key = urlsplit(url), key
        if key and self._url.username:
            raise BadInput("LEDGER_INFERENCE_URL has a user name in it, so LEDGER_INFERENCE_KEY cannot be sent too.")
        # Looked up once. aiohttp would do it in a thread for each request.
        self._proxy = None if proxy_bypass(self._url.hostname or "") else getproxies().get(self._url.scheme)
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def post(self, path: str, body: Json, headers: dict[str, str]) -> bytes:
        async with self._asking(path, body, headers) as reply:
            return await _content(reply)

    async def stream(self, path: str, body: Json, headers: dict[str, str]) -> AsyncGenerator[Any]:
        """Each chunk, or the whole reply if the server does not stream."""
        async with self._asking(path, body, headers) as reply:
            if "json" in reply.content_type:
                yield decode(await _content(reply))
                return
            async for data in _events(reply):
                if data == b"[DONE]":
                    continue  # reading to the end keeps the connection for the next call
                if not isinstance(chunk := decode(data), dict):
                    raise NotAnswered("The inference server sent something that is not JSON.")
                if chunk.get("error"):
                    raise NotAnswered(f"The inference server failed midway. {self._detail(data)}")
                yield chunk

    @asynccontextmanager
    async def _asking(self, path: str, body: Json, headers: dict[str, str]) -> AsyncIterator[aiohttp.ClientResponse]:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=MAX_SILENT_SECONDS),
            proxy=self._proxy,
        )
        url = self._url._replace(path=self._url.path.rstrip("/") + path).geturl()
        try:
            async with self._session.post(url, data=encode(body), headers=headers, allow_redirects=False) as reply:
                if reply.status >= 300:
                    # What a server says about a key tends to quote it.
                    is_of_key = reply.status in (401, 403)
                    detail = "It refuses LEDGER_INFERENCE_KEY." if is_of_key else self._detail(await _content(reply))
                    kind = Transient if reply.status in RETRIED_STATUSES else Unavailable
                    raise kind(f"The inference server answered {reply.status}. {detail}".strip())
                yield reply
        # The client's own messages name the URL, which may hold a key.
        except aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError:
            raise Transient("The inference server at LEDGER_INFERENCE_URL cannot be reached.") from None
        except aiohttp.ClientError:
            raise NotAnswered("The connection to the inference server broke.") from None

    def _detail(self, content: bytes) -> str:
        match decode(content):
            case {"error": {"message": str(said)}} | {"error": str(said)} | {"message": str(said)}:
                pass
            case _:
                said = content.decode(errors="replace")
        return printable((said.replace(self._key, "[key]") if self._key else said)[:300])


async def _pieces(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for piece in reply.content.iter_any():
        if (size := size + len(piece)) > MAX_REPLY_BYTES:
            raise NotAnswered(f"The inference server's reply is longer than {MAX_REPLY_BYTES:,} bytes.")
        yield piece


async def _content(reply: aiohttp.ClientResponse) -> bytes:
    return b"".join([piece async for piece in _pieces(reply)])


async def _events(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The data of each server-sent event."""
    unfinished, data = b"", b""
    async for piece in _pieces(reply):
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data += line[5:]
            elif data.strip() and not line.strip():
                yield data.strip()
                data = b""


def encode(body: Any) -> bytes:
    return msgspec.json.encode(body)


def decode(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except ValueError, RecursionError:
        return None

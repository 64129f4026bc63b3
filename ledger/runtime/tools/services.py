"""HTTP to the services that the operator configured. No message repeats a URL, which may hold a key."""

import asyncio
import logging
import os
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple

import httpx

from ledger.models.errors import Unavailable
from ledger.models.values import printable
from ledger.registry.cards import Json, parse, text_of
from ledger.runtime.inference import NotAnswered
from ledger.runtime.retry import RETRIED_STATUSES, NotSent, Transient
from ledger.runtime.settings import url_setting

MAX_REPLY_BYTES = 5_000_000
# Unpacking a compressed reply would undo the cap on its size.
HEADERS = {"Accept-Encoding": "identity", "User-Agent": "manowar-ledger"}


class Reply(NamedTuple):
    what: str
    status: int
    # JSON, or else text.
    value: Any

    def object(self) -> Json:
        """What a request that worked was answered."""
        if not 200 <= self.status < 300:
            raise self.failure()
        if not isinstance(self.value, dict):
            raise Unavailable(f"{self.what} answered with something that is not a JSON object.")
        return self.value

    def items(self, name: str) -> list[Json]:
        """The objects in one of its lists. What was not found has none."""
        return [] if self.status == 404 else objects_in(self.object().get(name))

    def failure(self) -> Unavailable:
        # What a server says about a key tends to quote it.
        detail = "It refuses the credentials." if self.status in (401, 403) else message_in(self.value)
        kind = Transient if self.status in RETRIED_STATUSES else Unavailable
        return kind(f"{self.what} answered {self.status}. {detail}".strip())


def object_in(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def message_in(value: Any) -> str:
    body = object_in(value)
    said = (object_in(body.get("error")).get("message"), body.get("error"), body.get("message"), body.get("detail"))
    return printable(next(filter(None, map(text_of, said)), "")[:300])


def value_of(text: str) -> Any:
    """The JSON object or list that a text holds, or else the text."""
    wrapped = parse(b'{"value":%s}' % text.encode()) if text.lstrip().startswith(("{", "[")) else None
    return wrapped["value"] if wrapped and len(wrapped) == 1 else text


def url_variable(name: str) -> str | None:
    return url_setting(name, os.environ.get(name, ""))


def internal_headers() -> dict[str, str]:
    secret = os.environ.get("RUNTIME_INTERNAL_SECRET", "").strip()
    return {"Authorization": f"Bearer {secret}"} if secret else {}


class Services:
    @cached_property
    def _client(self) -> httpx.AsyncClient:
        logging.getLogger("httpx").setLevel(logging.WARNING)
        # One user's cookies must not travel with the next user's call.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        limits = httpx.Limits(max_connections=None)
        return httpx.AsyncClient(timeout=None, headers=HEADERS, cookies=no_cookies, limits=limits)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    async def ask(self, what: str, method: str, url: str, seconds: float, **options: Any) -> Reply:
        """As `send`, but a status that is worth another attempt raises."""
        reply = await self.send(what, method, url, seconds, **options)
        if reply.status in RETRIED_STATUSES:
            raise reply.failure()
        return reply

    async def send(self, what: str, method: str, url: str, seconds: float, **options: Any) -> Reply:
        """One attempt, within one deadline. Redirects are not followed."""
        content = bytearray()
        try:
            async with asyncio.timeout(seconds), self._client.stream(method, url, **options) as reply:
                async for chunk in reply.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise Unavailable(f"{what} answered with more than the limit of {MAX_REPLY_BYTES:,} bytes.")
        except httpx.ConnectError:
            raise NotSent(f"{what} cannot be reached.") from None
        except TimeoutError:
            raise NotAnswered(f"{what} did not answer within {seconds:g} s.") from None
        except httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError:
            raise Unavailable(f"{what} has a URL or a key that cannot be sent.") from None
        except httpx.HTTPError:
            raise NotAnswered(f"{what} broke the connection.") from None
        return Reply(what, reply.status_code, value_of(content.decode("utf-8-sig", errors="replace")))

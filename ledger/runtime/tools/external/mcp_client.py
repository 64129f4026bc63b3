"""One configured MCP server, over stdio or streamable HTTP. It is started on first use, and again if it ends."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ledger.config import expand
from ledger.models.errors import LedgerError, Unavailable
from ledger.models.tool_settings import McpServer
from ledger.models.values import Risk
from ledger.registry.cards import Json
from ledger.runtime.execution import Execution
from ledger.runtime.inference import NotAnswered
from ledger.runtime.retry import NotSent
from ledger.runtime.settings import url_setting
from ledger.runtime.tools.external import actions
from ledger.runtime.tools.registry import Tool
from ledger.runtime.tools.services import value_of

if TYPE_CHECKING:
    from mcp import Client, types


log = logging.getLogger(__name__)


class McpConnection:
    def __init__(self, name: str, server: McpServer, folder: Path) -> None:
        self.name, self.server, self._folder = name, server, folder
        self._what = f"The MCP server {name}"
        # The SDK's client must be entered and left in one task, which outlives the calls that use it.
        self._holder: asyncio.Task[None] | None = None
        self._ready: asyncio.Future[Client | LedgerError] | None = None
        self._ending = asyncio.Event()
        self._holders: set[asyncio.Task[None]] = set()

    @property
    def is_connected(self) -> bool:
        return self._ready is not None and self._ready.done()

    async def close(self) -> None:
        if self._holder and not self.is_connected:
            self._holder.cancel()
        self._hang_up(self._ready)
        await asyncio.gather(*self._holders, return_exceptions=True)

    async def tools(self) -> list[Tool]:
        async def every_page(client: Client) -> list[types.Tool]:
            page = await client.list_tools()
            listed = list(page.tools)
            while page.next_cursor and page.tools and len(listed) <= actions.MAX_ACTIONS:
                page = await client.list_tools(cursor=page.next_cursor)
                listed += page.tools
            return listed

        return [self._tool(each) for each in await self._ask(every_page, actions.LIST_SECONDS)]

    def _tool(self, listed: types.Tool) -> Tool:
        server, source, hints = self.server, f"mcp:{self.name}", listed.annotations
        only_reads = bool(hints and hints.read_only_hint)
        risk: Risk = "low" if only_reads else "high" if hints and hints.destructive_hint else "medium"
        return actions.action_tool(
            source,
            listed.name,
            listed.description or "",
            listed.input_schema,
            partial(self._call, listed.name),
            scope=server.scope,
            risk=server.risk or risk,
            network=server.network,
            direct_callable=server.direct_callable,
            repeatable=only_reads or bool(hints and hints.idempotent_hint),
            charge=actions.fixed_charge("connector", f"{source}/{listed.name}", server.usd_per_call),
        )

    async def _call(self, action: str, execution: Execution, arguments: Json) -> Any:
        result = await self._ask(lambda client: client.call_tool(action, arguments), actions.CALL_SECONDS)
        texts = [block.text for block in result.content if block.type == "text"]
        if result.is_error:
            raise actions.failure("\n".join(texts))
        if len(texts) < len(result.content):
            return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
        return value_of("\n".join(texts)) if result.structured_content is None else result.structured_content

    async def _ask[Value](self, question: Callable[[Client], Awaitable[Value]], seconds: float) -> Value:
        if self._ready is None:
            self._ready, self._ending = asyncio.get_running_loop().create_future(), asyncio.Event()
            self._holder = asyncio.create_task(self._hold(self._ready, self._ending))
            self._holders.add(self._holder)
            self._holder.add_done_callback(self._holders.discard)
        ready = self._ready
        if isinstance(client := await asyncio.shield(ready), LedgerError):
            raise client
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        try:
            async with asyncio.timeout(seconds):
                return await question(client)
        except TimeoutError:
            raise NotAnswered(f"{self._what} did not answer within {seconds:g} s.") from None
        except SessionNotFoundError:
            self._hang_up(ready)
            raise NotSent(f"{self._what} has ended its session.") from None
        except ConnectionClosedError:
            self._hang_up(ready)
            raise NotAnswered(f"{self._what} closed the connection.") from None
        except MCPError as error:
            raise actions.failure(f"{self._what} said: {error.message}") from None
        except (ValueError, RuntimeError) as error:
            raise Unavailable(f"{self._what} gave an answer that is not usable ({type(error).__name__}).") from None

    def _hang_up(self, ready: object) -> None:
        if self._ready is ready:
            self._ready = None
            self._ending.set()

    async def _hold(self, ready: asyncio.Future[Client | LedgerError], ending: asyncio.Event) -> None:
        failure: LedgerError = NotSent(f"{self._what} cannot be {'reached' if self.server.url else 'started'}.")
        try:
            await asyncio.to_thread(import_module, "mcp")  # which takes most of a second
            async with asyncio.timeout(actions.LIST_SECONDS) as deadline, self._connected() as client:
                deadline.reschedule(None)
                ready.set_result(client)
                await ending.wait()
        except LedgerError as error:
            failure = Unavailable(f"{self._what} is not set up. {error}")
        except TimeoutError:
            failure = Unavailable(f"{self._what} did not answer within {actions.LIST_SECONDS} s.")
        except FileNotFoundError:
            failure = Unavailable(f"{self._what} cannot be started: its command was not found.")
        except Exception as error:
            # Only the kind, since the text may hold the URL.
            log.warning("%s failed (%s).", self._what, type(error).__name__)
        finally:
            self._hang_up(ready)
            if not ready.done():
                ready.set_result(failure)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self.server
        async with AsyncExitStack() as stack:
            if url := url_setting(f"tools.mcp.{self.name}.url", server.url):
                logging.getLogger("httpx2").setLevel(logging.WARNING)
                headers = {name: expand(text) for name, text in server.headers.items()}
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
                # A server that mounts itself at a path ending in a slash must be asked with it.
                url += "/" * server.url.strip().endswith("/")
                transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
            else:
                # The program gets these variables and a few harmless ones, and none of the ledger's keys.
                program = StdioServerParameters(
                    command=expand(server.command.strip()),
                    args=list(map(expand, server.args)),
                    env={name: expand(text) for name, text in server.env.items()},
                    cwd=self._folder,
                )
                transport = stdio_client(program, sys.__stderr__ or sys.stderr)
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

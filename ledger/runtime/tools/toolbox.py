"""The registry of one process, with what its tools share: policy, connectors and connections."""

import asyncio

from ledger.config import Config
from ledger.models.errors import Conflict
from ledger.models.tools import Registration
from ledger.runtime.retry import Breaker
from ledger.runtime.tools.builtin import built_in_tools
from ledger.runtime.tools.calling import UnknownTool
from ledger.runtime.tools.external import registered
from ledger.runtime.tools.external.connectors import Connectors
from ledger.runtime.tools.gates import Policy
from ledger.runtime.tools.registry import REGISTERED, Registry, Tool
from ledger.runtime.tools.services import Services, url_variable
from ledger.store import tools as stored
from ledger.store.database import Database

MAX_REGISTERED = 10_000
REPORTS_AT_ONCE = 2


class Toolbox(Registry):
    def __init__(self, config: Config, database: Database) -> None:
        self.settings, self._database, self._version = config.tools, database, 0
        self.policy, self.services, self.breaker = Policy(config.tools), Services(), Breaker()
        self.connectors = Connectors(config, self.services, self.policy)
        self.api_url = url_variable("API_URL")
        self.callback_origins = registered.callback_origins(config.tools)
        self.report_turns = asyncio.Semaphore(REPORTS_AT_ONCE)
        # Whether a quote may come from an index that is not at the head.
        self.is_offline = False
        super().__init__(built_in_tools(config, self.connectors.url is not None))

    async def close(self) -> None:
        await self.connectors.close()
        await self.services.close()

    def catch_up(self) -> None:
        with self._database.read() as connection:
            changes = stored.changes_since(connection, self._version)
        for name, version, definition in changes:
            self._drop(name)
            if definition and not self.is_reserved(name):
                self.add(registered.tool_of(Registration.model_validate_json(definition), self.settings))
            self._version = version

    async def register(self, asked: Registration) -> Tool:
        """A tool that was registered under this name before is replaced."""
        if self.is_reserved(asked.name):
            raise Conflict(f"{asked.name} is a built-in tool, which cannot be replaced. Choose another name.")
        asked = await registered.completed(asked, self)
        if self.find(asked.name) is None and self._count() >= MAX_REGISTERED:
            raise Conflict(f"There are {MAX_REGISTERED:,} registered tools, which is the limit. Remove one first.")
        await asyncio.to_thread(self._put, asked.name, asked.model_dump_json())
        return self.get(asked.name)

    async def unregister(self, name: str) -> None:
        if (tool := self.get(name)).source != REGISTERED:
            raise Conflict(f"{tool.name} is built in. List it under `disabled` in [tools] to turn it off.")
        await asyncio.to_thread(self._put, tool.name, None)

    def get(self, name: str) -> Tool:
        if (tool := self.find(name)) is None:
            raise UnknownTool(name)
        return tool

    def _count(self) -> int:
        return len(self._by_name) - sum(1 + len(tool.aliases) for tool in self.built_in)

    def _put(self, name: str, definition: str | None) -> None:
        with self._database.write(in_turn=True) as connection:
            stored.put(connection, name.lower(), definition)

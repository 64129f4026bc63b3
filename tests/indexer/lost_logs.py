"""Index a recording of the real contracts from a node that has lost one log for good, and see who notices.

`python -m tests.indexer.lost_logs` does so for every log.
"""

import json
import runpy
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.chain.decode import LAYOUTS
from ledger.models.errors import Incomplete
from tests.indexer.rig import NAME, empty_database, without
from tests.simulation import referee
from tests.simulation.network import Network, call_by_call, configure

SHARED = Path(__file__).resolve().parents[3] / "shared"
# What docs/indexing.md lists as beyond any check, by the event lost and the tables that are then short.
UNDETECTABLE = {
    ("Lease", "LeaseFeesDistributed"): {"statements", "movements", "accounts", "postings"},
    ("USDC", "Transfer"): {"movements", "accounts", "postings"},  # a stray one, since no statement may change
    ("AgentFactory", "AgentMinted"): {"agents"},
    ("AgentFactory", "AgentWalletUpdated"): {"agents"},
    ("Workflow", "LeaseStatusChanged"): {"workflows"},
    ("Royalties", "RoyaltySet"): {"royalty_changes"},
}


class Recording:
    def __init__(self, folder, name="tour"):
        self.folder, path = folder, SHARED / "recordings" / name
        flags = dict.fromkeys(("head", "max_range", "max_logs", "no_archive", "no_log_timestamps"))
        replay = runpy.run_path(SHARED / "tools/replay_node.py")["Node"]
        self._node = replay(Namespace(recording=path, finality_lag=0, **flags))
        self.honest = call_by_call(self._node.answer)
        spec = json.loads((path / "deployment.json").read_text())
        self.config = configure(
            folder, **{NAME: {key: spec[key] for key in ("chain_id", "start_block", "token", "contracts")}}
        )
        self._names = {address: name for name, address in spec["contracts"].items()} | {
            spec["token"]["address"]: "USDC"
        }
        self._database = empty_database(folder)
        self._whole = self._index(self.honest)
        del self._whole["transactions"]  # like the events, it lacks whatever was lost, and no figure comes of it
        stored = {row[:3] for row in self._whole.pop("events")}
        keys = "blockNumber", "transactionIndex", "logIndex"
        # The others are of foreign contracts, or transfers that have nothing to do with the marketplace.
        self.logs = [log for log in self._node.logs if tuple(int(log[key], 16) for key in keys) in stored]

    def close(self):
        self._database.close()

    def event_of(self, log):
        contract = self._names[log["address"]]
        return contract, LAYOUTS[contract][bytes.fromhex(log["topics"][0][2:])].name

    def outcome_without(self, log):
        """Who notices, or else the tables that are wrong."""
        provider = without(self.honest, log)
        try:
            contents = self._index(provider)
        except Incomplete:
            return "sync"
        wrong = {table for table, rows in self._whole.items() if contents[table] != rows}
        if not wrong:
            return "right"
        return wrong if Network(provider).audit(self.config, self._database, NAME).passed else "audit"

    def is_acceptable(self, log, outcome):
        return isinstance(outcome, str) or outcome <= UNDETECTABLE.get(self.event_of(log), set())

    def _index(self, provider):
        referee.erase(self._database, keep_deployments=False)
        Network(provider).sync(self.config, self._database, NAME)
        with self._database.books(NAME) as books:
            return referee.contents(self._database, NAME) | {"statements": list(referee.movements(books))}


if __name__ == "__main__":
    if not SHARED.is_dir():
        print("Skipped: the recordings in ../shared are not there.")
        sys.exit()
    with TemporaryDirectory() as folder:
        tour, counts, surprises = Recording(Path(folder)), Counter(), 0
        for log in tour.logs:
            outcome = tour.outcome_without(log)
            counts[outcome if isinstance(outcome, str) else "undetected", *tour.event_of(log)] += 1
            if not tour.is_acceptable(log, outcome):
                surprises += 1
                print(f"Not listed: {tour.event_of(log)} in block {int(log['blockNumber'], 16)}: {outcome}", flush=True)
        tour.close()
    for key, count in sorted(counts.items()):
        print(count, *key)
    sys.exit(surprises > 0)

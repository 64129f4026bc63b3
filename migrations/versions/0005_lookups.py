"""Postings name their agent and workflow, and transactions and clones can be found without a scan."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("postings", sa.Column("agent_id", sa.BigInteger(), autoincrement=False, nullable=True))
    op.add_column("postings", sa.Column("workflow_id", sa.BigInteger(), autoincrement=False, nullable=True))
    op.execute(
        "UPDATE postings SET (agent_id, workflow_id) = (SELECT agent_id, workflow_id FROM movements"
        " WHERE movements.deployment_id = postings.deployment_id AND movements.position = postings.position)"
    )
    op.create_table(
        "transactions",
        sa.Column("deployment_id", sa.Integer(), nullable=False),
        sa.Column("prefix", TEXT, nullable=False),
        sa.Column("block", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("deployment_id", "prefix", "block"),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO transactions SELECT DISTINCT deployment_id, substr(tx, 3, 8), block FROM events")
    columns, of_clones = ["deployment_id", "parent_id"], sa.text("parent_id IS NOT NULL")
    op.create_index("agents_by_parent_id", "agents", columns, sqlite_where=of_clones, postgresql_where=of_clones)
    op.create_index("mints_by_workflow_id", "mints", ["deployment_id", "workflow_id", "dust"])

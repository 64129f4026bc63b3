"""A mint's shares and fee carry the prices that they came from, so that explaining a line needs no other table."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

UINT256 = sa.Text().with_variant(sa.Numeric(78, 0), "postgresql")
# The price that stands beside the movement's agent. SQLite gets it quoted, or a large one would become a float.
PRICE = {
    "sqlite": """(
        SELECT json_extract('["' || replace(prices, ',', '","') || '"]', '$[' || key || ']')
        FROM json_each('[' || agent_ids || ']') WHERE value = movements.agent_id
    )""",
    "postgresql": """CAST(
        split_part(prices, ',', array_position(string_to_array(agent_ids, ','), CAST(movements.agent_id AS text)))
        AS numeric
    )""",
}


def upgrade() -> None:
    op.add_column("movements", sa.Column("price", UINT256, nullable=True))
    op.add_column("movements", sa.Column("mint_total", UINT256, nullable=True))
    op.execute(
        f"UPDATE movements SET (price, mint_total) = (SELECT {PRICE[op.get_bind().dialect.name]}, total FROM mints"
        " WHERE mints.deployment_id = movements.deployment_id AND mints.workflow_id = movements.workflow_id)"
        " WHERE kind IN ('license_share', 'treasury_fee')"
    )

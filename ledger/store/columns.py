"""Column types, and the SQL constructs that the two databases spell differently."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Dialect,
    Numeric,
    Select,
    Table,
    TableValuedAlias,
    Text,
    TypeDecorator,
    bindparam,
    literal_column,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine
from sqlmodel import Field, SQLModel

# Byte order on both databases, whatever the server's locale.
PlainText = Text().with_variant(Text(collation="C"), "postgresql")


class Uint256(TypeDecorator[int]):
    """Exact to 2^256-1. SQLite would turn a large NUMERIC into a float, so it gets decimal text.

    Never sum, compare or sort one in SQL, except for equality or by (length, text).
    """

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Numeric(78, 0) if dialect.name == "postgresql" else Text()

    def process_bind_param(self, value: int | None, dialect: Dialect) -> int | str | None:
        return value if value is None or dialect.name == "postgresql" else str(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> int | None:
        return None if value is None else int(value)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        """None for PostgreSQL, whose driver is told to read a NUMERIC as an `int`."""
        return None if dialect.name == "postgresql" else super().result_processor(dialect, coltype)


class NumberList(TypeDecorator[tuple[int, ...]]):
    """Whole numbers of any size, as text with commas between them."""

    impl = Text
    cache_ok = True

    @staticmethod
    def join(numbers: Iterable[int]) -> str:
        return ",".join(map(str, numbers))

    def process_bind_param(self, value: tuple[int, ...] | None, dialect: Dialect) -> str:
        return self.join(value or ())

    def process_result_value(self, value: Any, dialect: Dialect) -> tuple[int, ...]:
        return tuple(map(int, value.split(","))) if value else ()


def number(*, key: bool = False) -> Any:
    return Field(sa_type=BigInteger, primary_key=key, sa_column_kwargs={"autoincrement": False})


def text(*, key: bool = False) -> Any:
    return Field(sa_type=PlainText, primary_key=key)


def uint256(*, key: bool = False) -> Any:
    return Field(sa_type=Uint256, primary_key=key)


def number_list() -> Any:
    return Field(sa_type=NumberList)


# On SQLite the rows then lie in the order of their primary key, with no second tree to keep.
CLUSTERED = {"sqlite_with_rowid": False}


def table_of(model: type[SQLModel]) -> Table:
    return SQLModel.metadata.tables[str(model.__tablename__)]


def _spelt[Function: type[FunctionElement[Any]]](*, sqlite: str, postgresql: str) -> Callable[[Function], Function]:
    """Give a function its SQL on each database, with `{}` for each argument."""

    def write(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        form = sqlite if compiler.dialect.name == "sqlite" else postgresql
        return form.format(*(compiler.process(each, **options) for each in element.clauses))

    def register(function: Function) -> Function:
        compiles(function)(write)
        return function

    return register


@_spelt(sqlite="json_each({})", postgresql="json_array_elements_text(CAST({} AS json))")
class _JsonValues(FunctionElement[Any]):
    name = "json_values"
    inherit_cache = True


def values_of(parameter: str) -> TableValuedAlias:
    """A one-column table (`value`) of the list bound with `as_values`. The SQL is the same for any length."""
    return _JsonValues(bindparam(parameter, type_=Text)).table_valued("value")


@_spelt(sqlite="{} IN {}", postgresql="{} = ANY(ARRAY{})")
class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


def among(column: Any, keys: Select[Any]) -> ColumnElement[bool]:
    """`IN`, for many keys of a unique column or for a few of any. PostgreSQL takes half the time of a join."""
    return _Among(column, keys.scalar_subquery()).as_comparison(1, 2)


@_spelt(sqlite="group_concat({})", postgresql="string_agg(CAST({} AS text), ',')")
class Joined(FunctionElement[str]):
    """An aggregate: a column's values as one text, with commas between them."""

    type = Text()
    inherit_cache = True


# For `limit`. Were it a parameter, PostgreSQL would plan the query anew each time.
ONE = literal_column("1", BigInteger)


def unplanned(parameter: str) -> Any:
    """A number that PostgreSQL's planner cannot see, so that it keeps one plan and does not make one for each value."""
    return select(bindparam(parameter, type_=BigInteger)).scalar_subquery()


def as_values(values: Iterable[int] | Iterable[str]) -> str:
    return msgspec.json.encode(list(values)).decode()

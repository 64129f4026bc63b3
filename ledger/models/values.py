"""Addresses, amounts and times: how they are read from people, and how they are shown.

Inside the ledger an address is lower-case text, an amount is an `int` of base units and a time is Unix seconds.
"""

import re
import time
import unicodedata
from functools import lru_cache
from typing import Annotated, Literal, get_args

from eth_hash.auto import keccak
from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer, WithJsonSchema

from ledger.models.errors import BadInput

ZERO_ADDRESS = "0x" + "00" * 20
MAX_UINT256 = 2**256 - 1
USDC_DECIMALS = 6
END_OF_YEAR_9999 = 253402300799
MAX_PAGE_SIZE = 1000
DEFAULT_PAGE_SIZE = 100

Kind = Literal[
    "license_payment",
    "treasury_fee",
    "license_share",
    "lease_creator_share",
    "lease_leaser_share",
    "rfa_escrow",
    "rfa_reward",
    "rfa_refund",
    "distribution",
    "run_payout",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
# What a key may do. Each includes those before it.
Scope = Literal["read", "run", "admin"]
Risk = Literal["low", "medium", "high"]


def quoted(value: object, limit: int = 90) -> str:
    """A value as an error message shows it: escaped, and cut if it is long."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[:limit]}..."


def is_address(text: str) -> bool:
    return re.fullmatch(r"0[xX][0-9a-fA-F]{40}", text.strip()) is not None


def parse_address(text: str) -> str:
    if not is_address(text):
        raise BadInput(f"{quoted(text)} is not an address: it should be 0x and 40 hexadecimal digits.")
    return text.strip().lower()


@lru_cache(maxsize=1 << 16)
def checksum(address: str) -> str:
    """The EIP-55 spelling. eth-utils has it too, but loading that would add a third to each command's time."""
    digits = address[2:].lower()
    marks = keccak(digits.encode()).hex()
    return "0x" + "".join([digit.upper() if mark > "7" else digit for digit, mark in zip(digits, marks, strict=False)])


def decimal_usdc(amount: int) -> str:
    if amount < 0:
        return f"-{decimal_usdc(-amount)}"
    digits = str(amount).zfill(USDC_DECIMALS + 1)
    return f"{digits[:-USDC_DECIMALS]}.{digits[-USDC_DECIMALS:]}"


def usdc(amount: int) -> str:
    return f"{decimal_usdc(amount)} USDC"


def parse_usdc(text: str) -> int:
    """Read an amount such as `12.5`, `12,5`, `1,200.50` or `$3 USDC` into base units."""
    number = re.sub(r"^\$\s*|\s*usdc$|(?<=\d)[\s_](?=\d{3}(?!\d))", "", text.strip().lower())
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        as_thousands, as_decimals = number.replace(",", ""), number.replace(",", ".")
        raise BadInput(f"{quoted(text)} can be read two ways: write {as_thousands} or {as_decimals}.")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", number):
        number = number.replace(",", "")
    found = re.fullmatch(r"(\d{0,72})(?:[.,](\d{0,6})0*)?", number, re.ASCII)
    if not found or not (found[1] or found[2]):
        raise BadInput(f"{quoted(text)} is not an amount of USDC: write one such as 12.50, with at most 6 decimals.")
    return int(found[1] + (found[2] or "").ljust(USDC_DECIMALS, "0"))


def iso_time(seconds: int | None) -> str | None:
    if seconds is None or seconds > END_OF_YEAR_9999:
        return None
    return f"{_iso_hour(seconds // 3600)}{_SIXTY[seconds // 60 % 60]}:{_SIXTY[seconds % 60]}Z"


# An export writes a time on every line, so `strftime` is called once for each hour.
_SIXTY = [f"{number:02d}" for number in range(60)]


@lru_cache(maxsize=16)
def _iso_hour(hours: int) -> str:
    return time.strftime("%Y-%m-%dT%H:", time.gmtime(hours * 3600))


def printable(text: str) -> str:
    """One line with nothing that could drive a terminal or reorder the text around it."""
    if text.isprintable():
        return text
    joiners = "\u200c\u200d"  # several scripts, and emoji, are spelled with them
    return "".join(
        " " if char.isspace() else "\ufffd" if unicodedata.category(char)[0] == "C" and char not in joiners else char
        for char in text
    )


Address = Annotated[str, AfterValidator(checksum)]
Amount = Annotated[
    int,
    PlainSerializer(str, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": "^-?[0-9]+$", "description": "A whole number, as text."}),
]


class Result(BaseModel):
    # Building a schema on first use keeps commands from paying for the models of other commands.
    model_config = ConfigDict(defer_build=True)


class Answer(Result):
    """A result that says which books, and which block, it is true for."""

    deployment: str
    chain_id: int
    testnet: bool
    block: int
    block_time: str | None


class Page[Item](Answer):
    items: list[Item]
    next_cursor: str | None

from datetime import UTC, datetime
from random import Random

import eth_utils
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.models.errors import BadInput
from ledger.models.values import checksum, decimal_usdc, iso_time, parse_address, parse_usdc, printable, usdc


@given(st.binary(min_size=20, max_size=20))
def test_checksums_are_those_of_eth_utils(raw):
    assert checksum("0x" + raw.hex()) == eth_utils.to_checksum_address(raw)


def test_an_address_is_read_in_any_letter_case():
    assert parse_address(" 0X" + "aB" * 20 + "\n") == "0x" + "ab" * 20


@pytest.mark.parametrize("text", ["", "0x12", "ab" * 20, "0x" + "g" * 40, "0x" + "a" * 41])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(BadInput, match="not an address"):
        parse_address(text)


@given(st.integers(0, 2**256 - 1))
def test_an_amount_survives_being_shown_and_read(amount):
    assert parse_usdc(usdc(amount)) == amount


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("12.5", 12_500_000),
        ("12,5", 12_500_000),
        ("1,200.50", 1_200_500_000),
        ("$3 USDC", 3_000_000),
        ("1 200,5", 1_200_500_000),
    ],
)
def test_amounts_are_read_as_people_type_them(text, amount):
    assert parse_usdc(text) == amount


@pytest.mark.parametrize("text", ["1,200", "0.0000001", "-1", "1e3", "", ".", "1 2"])
def test_an_ambiguous_or_impossible_amount_is_refused(text):
    with pytest.raises(BadInput):
        parse_usdc(text)


def test_a_negative_amount_under_one_usdc_keeps_its_sign():
    assert decimal_usdc(-1) == "-0.000001"


def test_a_time_past_year_9999_is_none():
    assert [iso_time(253402300799), iso_time(253402300800)] == ["9999-12-31T23:59:59Z", None]


def test_text_cannot_drive_a_terminal():
    assert printable("a\x1b[2J\n\u202eb 日本") == "a\ufffd[2J \ufffdb 日本"


def test_a_time_is_written_as_the_calendar_has_it():
    last = 253_402_300_799
    for seconds in (0, 59, 60, 3599, 3600, last, *Random(1).sample(range(last), 500)):
        assert iso_time(seconds) == f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"

from datetime import date, datetime, time

import pytest

from schemas.errors import UserError
from schemas.times import parse_time


@pytest.mark.parametrize(
    "text", ["2001-09-09T01:46:40.5Z", "2001-09-09 03:46:40.5+02:00", "2001-09-09 01:46:40,5 utc", "1000000000.5"]
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == 1_000_000_000_500_000


def test_a_time_of_day_is_local_and_today():
    assert parse_time("9:30") == datetime.combine(date.today(), time(9, 30)).timestamp() * 1e6


@pytest.mark.parametrize("text", ["", "soon", "5", "01/02/2027", "25:00", "9999-01-01"])
def test_anything_else_is_refused(text):
    with pytest.raises(UserError, match="is not a time"):
        parse_time(text)

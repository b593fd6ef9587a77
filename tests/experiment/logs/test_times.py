import numpy as np
import pandas as pd
import pytest

from adjbai import InputError
from adjbai.experiment.logs.reader import read_log

TIMES = pd.to_datetime(["2026-03-02 00:05", "2026-03-13 12:00", "2026-05-01 15:30", "2026-06-11 09:00"])


def read(texts, **options):
    (times,) = read_log(
        pd.DataFrame({"at": texts, "arm": "A", "reward": 0}), ["A"], **options
    ).log.times.values()
    return pd.DatetimeIndex(times).tolist()


@pytest.mark.parametrize("options", [{}, {"order_column": "at"}])
@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S.%f+00",
        "%Y-%m-%dT%H:%MZ",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%d %I:%M %p",
        "%-m/%-d/%Y %-H:%M",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%-m/%-d/%y %-I:%M %p",
        "%d/%m/%Y %H:%M",
        "%d-%m-%Y %H:%M",
        "%d.%m.%Y %H:%M",
        "%d.%m.%Y, %H:%M:%S",
        "%-d %b %Y %H:%M",
        "%d-%b-%Y %H:%M",
        "%B %-d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_the_usual_spellings_are_read(spelling, options):
    assert read(TIMES.strftime(spelling), **options) == TIMES.tolist()


def test_dots_put_the_day_first_and_unix_times_are_instants():
    assert read(["02.03.2026", "01.04.2026 10:00"]) == [
        pd.Timestamp(2026, 3, 2),
        pd.Timestamp(2026, 4, 1, 10),
    ]
    assert read(TIMES.as_unit("ms").astype(np.int64)) == TIMES.tolist()
    assert read(TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo").to_series()) == TIMES.tolist()


def test_an_ambiguous_date_is_asked_about():
    with pytest.raises(InputError, match=r"'7/10/2020'.*--time-format %d/%m/%Y.*--time-format %m/%d/%Y"):
        read(["7/7/2020", "7/10/2020"])
    assert read(["7/10/2020"], time_format="%d/%m/%Y") == [pd.Timestamp(2020, 10, 7)]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["13/1/2020", "1/13/2020"], {}, "row 1.*--time-format"),
        (["13/1/2020 10:00 Uhr"], {}, "--time-format"),
        (["2026-03-02", "soon"], {}, "row 1.*--log-ignore"),
        (["7/10/2020"], {"time_format": "%Y%m%d"}, "does not fit"),
        (["7/10/2020"], {"time_format": "%Q"}, "not a format"),
    ],
)
def test_bad_times_are_named(texts, options, message):
    with pytest.raises(InputError, match=message):
        read(texts, **options)

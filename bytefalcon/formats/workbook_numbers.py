"""Numbers and dates in a workbook: from the value to what its format shows, and back."""

import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import cache

from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel, to_excel
from xlfmt import format_value

# Dates that each computer shows in its own way, that name months in another language than xlfmt's English, or that
# a program stamped with its default. They are read as ISO 8601. LibreOffice saves the first kind as m/d/yyyy.
NO_ONE_SPELLING = re.compile(
    r"(mm-dd-yy|m/d/yy h:mm|m/d/yyyy(\\? h:mm)?|yyyy\\?-mm\\?-dd\\? hh?:mm:ss)$|\[\$-(?!0?[48]09\]|en-).*(mmm|ddd)",
    re.I,
)
BARE_DOT = re.compile(r'("[^"]*"|\\.)|\.(?!0)')
MOST_DIGITS = 15  # That a spreadsheet keeps.

AMOUNT = re.compile(r"(?P<before>[^\d.]*)(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?P<after>\D*)")
PLAIN = re.compile(r"-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?P<grouped>,\d{3})+)(?P<decimals>\.\d+)?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
DATE_TOKEN = re.compile(r'"[^"]*"|\\.|\[[^]]*\]|am/pm|y+|m+|d+|h+|s+|.', re.I)
DIRECTIVES = {
    **{"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m", "dddd": "%A", "ddd": "%a"},
    **{"dd": "%d", "d": "%d", "hh": "%H", "h": "%H", "ss": "%S", "s": "%S", "am/pm": "%p"},
}

is_date = cache(is_date_format)


def formatted(value: object, code: str, epoch: datetime) -> str:
    """A number with no format keeps all its digits, however narrow its column."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        with suppress(ArithmeticError, ValueError):  # It is beyond its format, and the sheet shows only #####.
            if is_date(code) and NO_ONE_SPELLING.match(code):
                value = from_excel(value, epoch)
            elif is_date(code):  # xlfmt 0.1 drops the dots of dd.mm.yyyy unless they are escaped.
                escaped = BARE_DOT.sub(lambda found: found[1] or "\\.", code)
                return format_value(value, escaped, date1904=epoch.year == 1904).strip()
            elif code.lower() not in ("general", "@"):
                return _signed(value, code)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def value_of(text: str, code: str, epoch: datetime) -> float | None:
    """What typing `text` into a cell of this format should store. None if it is no such number, or would lose by it."""
    if is_date(code):
        return _date_value(text, code, epoch)
    if not (digits := re.sub(r"\D", "", text)) or len(digits.lstrip("0")) > MOST_DIGITS:
        return None
    if PLAIN.fullmatch(text) and "%" not in code and not re.search(r"[0#],+(?![0#])", code):  # Neither is scaled.
        return float(text.replace(",", ""))
    sizes = [Decimal(digits)]  # As in a format for phone numbers.
    if amount := AMOUNT.fullmatch(text):
        size = Decimal(amount["digits"].replace(",", ""))
        sizes += [size, size / 100, size * 1000, size * 1_000_000]
    values = (float(sign * size) for size in sizes for sign in (1, -1))
    return next((value for value in values if formatted(value, code, epoch) == text), None)


def format_of(text: str) -> str | None:
    """For a column with no example to follow: the format that keeps a plain number or an ISO date as it is spelt."""
    if ISO_DATE.fullmatch(text):
        return "yyyy-mm-dd"
    if not (plain := PLAIN.fullmatch(text)):
        return None
    return ("#,##0" if plain["grouped"] else "0") + re.sub(r"\d", "0", plain["decimals"] or "")


def _signed(value: float, code: str) -> str:
    """A format may show the sign by a colour alone, or hide negative numbers. Text has no colour."""
    shown = format_value(value, code).strip()
    if value >= 0 or (shown and shown != format_value(-value, code).strip()):
        return shown
    if not shown:
        return f"{value:.15g}"
    return f"-{shown}" if re.search("[1-9]", shown) else shown


def _date_value(text: str, code: str, epoch: datetime) -> float | None:
    try:
        moment = datetime.fromisoformat(text) if ISO_DATE.match(text) else datetime.strptime(text, _pattern(code))
        value = to_excel(moment if re.search("[yd]", code, re.I) else moment.time(), epoch)
    except (ValueError, TypeError, re.error):
        return None
    is_whole = value >= 0 and moment.tzinfo is None  # A sheet has neither zones nor days before its epoch.
    return value if is_whole and (ISO_DATE.fullmatch(text) or formatted(value, code, epoch) == text) else None


@cache
def _pattern(code: str) -> str:
    """For `strptime`. After hours or before seconds, `m` is minutes."""
    tokens = DATE_TOKEN.findall(code.partition(";")[0])
    parts = []
    for token in tokens:
        literal = "" if token.startswith("[") else token.strip('"').removeprefix("\\").replace("%", "%%")
        parts.append(DIRECTIVES.get(token.lower(), literal))
    pattern = re.sub(r"(%H[^%]*)%m|%m([^%]*%S)", lambda found: f"{found[1] or ''}%M{found[2] or ''}", "".join(parts))
    return pattern.replace("%H", "%I") if "%p" in pattern else pattern

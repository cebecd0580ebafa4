"""uv's spellings of a cut-off, in ours."""

import math
import re
from datetime import date, datetime, timedelta

_PART = r"(\d+)\s*(w(?:eeks?|ks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
_IN_WORDS = re.compile(rf"(?:{_PART}[\s,]*)+(?:ago)?")  # 1 week, 2 days ago
_ISO_DURATION = re.compile(r"p(?:\d+[wd])*(?:t(?:\d+[hms])+)?")  # p1w2d
_SECONDS_IN = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


def uv_cutoff(value: object) -> str:
    """A span in days or hours, or a moment. Anything else comes back as it is, for the setting's parser to refuse."""
    text = str(value).strip()
    if isinstance(value, date):
        text = value.isoformat()
    return _span(text.lower()) or _day_after(text) or text


def _span(text: str) -> str | None:
    parts = re.findall(_PART, text)
    is_span = _IN_WORDS.fullmatch(text) or _ISO_DURATION.fullmatch(text)
    if not parts or not is_span:
        return None
    seconds = sum(int(count) * _SECONDS_IN[unit[0]] for count, unit in parts)
    hours = math.ceil(seconds / _SECONDS_IN["h"])
    if hours % 24:
        return f"{hours}h"
    return f"{hours // 24}d"


def _day_after(text: str) -> str | None:
    """uv takes the uploads of the day that it is given, and here a date means the start of that day."""
    try:
        day = datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        return None
    return (day + timedelta(days=1)).isoformat()

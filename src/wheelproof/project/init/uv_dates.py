"""uv's spellings of a cut-off, in ours."""

import math
import re
from datetime import date, datetime, timedelta

_PART = r"(\d+)\s*(w(?:eeks?|ks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
_FRIENDLY = re.compile(rf"(?:{_PART}[\s,]*)+(?:ago)?")
_ISO = re.compile(r"p(?:\d+[wd])*(?:t(?:\d+[hms])+)?")
_SECONDS_IN = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


def uv_cutoff(value: object) -> str:
    """A span in days or hours, or a moment. Anything else comes back as it is, for the setting's parser to refuse."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    lowered = text.lower()
    parts = re.findall(_PART, lowered)
    if parts and (_FRIENDLY.fullmatch(lowered) or _ISO.fullmatch(lowered)):
        seconds = sum(int(count) * _SECONDS_IN[unit[0]] for count, unit in parts)
        hours = math.ceil(seconds / 3600)
        return f"{hours}h" if hours % 24 else f"{hours // 24}d"
    try:
        day = datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        return text
    return (day + timedelta(days=1)).isoformat()  # uv takes that day's uploads, and a date means its start here

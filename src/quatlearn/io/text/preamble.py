"""The sampling rate that the lines above the rows state."""

import re
from itertools import pairwise

from quatlearn.io.text.header import cut, positive

_SAMPLE = r"(?:sampl\w*?|output|update|data|frame|scan|record\w*?|log\w*?|acquisition|capture|measurement)[ _-]?"
_RATE = rf"{_SAMPLE}(?:rate|freq[a-z]*)|fs|odr|fps|abtastrate|samples per second"
_PERIOD = (
    rf"{_SAMPLE}(?:interval|period)|(?:frame|sample)[ _]?time|(?:x[ _]?)?increment|delta[ _]?[xt]|time[ _]?step|dt"
)
# These may name the mains, a filter or a serial line, unless nothing else stands before them.
_VAGUE = r"(?:^|(?<=[,;\t#%/]))\s*(?:rate|freq[a-z]*)|at"
_UNITS = {"khz": 1e3, "mhz": 1e6, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60.0}
_UNIT = r"[km]?hz|[muµn]?s(?:ec\w*)?|milliseconds?|min\w*"
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![\d:/-]|\.\d)"
_VALUE = rf"(?:[ _]?[(\[]?({_UNIT})\b[)\]]?)?[\s:=,;\"]{{1,30}}{_NUMBER}[ \t,;]*({_UNIT})?\b"
_KEYS = [(_RATE, 1, False), (_PERIOD, -1, False), (_VAGUE, 1, True)]  # the power that makes a rate of the value
_STATED = [(re.compile(rf"(?<![a-z])({key}){_VALUE}", re.I | re.M), power, vague) for key, power, vague in _KEYS]


def _statements(lines: list[str]) -> str:
    """The lines, and each cell followed by the one below it."""
    pairs = (zip(cut(above), cut(below), strict=False) for above, below in pairwise(lines))
    return "\n".join([*lines, *(f"{key}: {value}" for row in pairs for key, value in row if positive(value))])


def stated_rate(lines: list[str]) -> tuple[float | None, bool]:
    """The rate, and whether it might be another frequency."""
    text = _statements([line[:2000] for line in lines[-500:]])
    for pattern, power, is_vague in _STATED:
        for line in text.split("\n"):
            for key, before, number, after in pattern.findall(line):
                unit, value = (before or after).lower().replace("milliseconds", "ms"), positive(number)
                is_rate_unit = unit.endswith("hz")
                if not value or (key.lower() == "at" and not is_rate_unit) or (unit and is_rate_unit != (power > 0)):
                    continue
                is_unsure = is_vague or (power < 0 and not unit and value >= 1)  # seconds, or milliseconds?
                if not (is_unsure and power < 0):
                    return (value * _UNITS.get(unit, _UNITS.get(unit[:3], 1.0))) ** power, is_unsure
    return None, False

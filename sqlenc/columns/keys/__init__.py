"""Keys: what rows are grouped by."""

from sqlenc.columns.keys.base import KEY, Column, Input, Key, KeyLike, Part, Selector
from sqlenc.columns.keys.bins import Bins
from sqlenc.columns.keys.combined import MAX_KEYS, Bucket, Cross, Words, crosses
from sqlenc.columns.keys.dates import DatePart
from sqlenc.columns.keys.text import Clean

__all__ = [
    "KEY",
    "MAX_KEYS",
    "Bins",
    "Bucket",
    "Clean",
    "Column",
    "Cross",
    "DatePart",
    "Input",
    "Key",
    "KeyLike",
    "Part",
    "Selector",
    "Words",
    "crosses",
]

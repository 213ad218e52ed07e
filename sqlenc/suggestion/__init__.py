"""Chooses a plan from the data, with a reason for each column."""

from sqlenc.suggestion.choice import suggest

__all__ = ["suggest"]

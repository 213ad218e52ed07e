"""Chooses a plan from the data, with a reason for each column."""

from sqlenc.suggestion.plans import suggest

__all__ = ["suggest"]

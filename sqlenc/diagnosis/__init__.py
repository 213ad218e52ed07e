"""Tries all of sqlenc on an engine, for someone who has one that our tests cannot reach."""

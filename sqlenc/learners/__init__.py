"""Fitted learners as plain numbers, and how to read those from other libraries."""

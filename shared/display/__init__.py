"""Traces and tool schemas, for people to look at."""

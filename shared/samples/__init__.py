"""Invented data and web services, which a lesson and its checks both use."""

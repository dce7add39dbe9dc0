"""Keeping the translations in step with the English text."""

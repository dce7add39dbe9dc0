"""Showing the course in another language. English is the source, and PO files hold the rest."""

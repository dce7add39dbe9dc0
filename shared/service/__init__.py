"""The office assistant as a web service. `course new` copies this folder and the office kit."""

# Imports are relative throughout, so that a copy works in any package.
from .api import create_app
from .settings import Settings, SettingsProblem

__all__ = ["Settings", "SettingsProblem", "create_app"]

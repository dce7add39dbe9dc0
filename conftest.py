"""Every test, and every kernel that a test starts, is offline, untraced and without keys."""

import os
from importlib.util import find_spec

import pytest

from shared.models.settings import offline_environment

_environment = offline_environment()
os.environ.clear()
os.environ.update(_environment)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if find_spec("langgraph_api") is None:
        skip = pytest.mark.skip(reason="lesson 16 needs the server extra: course install server")
        for item in items:
            if "16_serving" in item.nodeid:
                item.add_marker(skip)

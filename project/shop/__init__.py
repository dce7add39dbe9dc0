"""The office assistant as a web service: `office` is the agent, and `service` is the HTTP side."""

from .model import get_model

__all__ = ["get_model"]

"""Running LangGraph's development server from a notebook, for lesson 16."""

from shared.serving.environment import model_environment
from shared.serving.server import ServerError, start_server, stop_server

__all__ = ["ServerError", "model_environment", "start_server", "stop_server"]

"""Running servers from a notebook: a FastAPI app, or LangGraph's development server."""

from shared.serving.background import BackgroundServer
from shared.serving.environment import model_environment
from shared.serving.server import ServerError, start_server, stop_server

__all__ = ["BackgroundServer", "ServerError", "model_environment", "start_server", "stop_server"]

from contextlib import asynccontextmanager

import httpx2
import pytest
from fastapi import FastAPI

from shared.serving import BackgroundServer, ServerError


def test_it_serves_until_it_is_stopped():
    app = FastAPI()
    app.get("/")(lambda: "hello")
    with BackgroundServer(app) as server:
        assert httpx2.get(server.url, trust_env=False).json() == "hello"
    server.stop()
    with pytest.raises(httpx2.ConnectError):
        httpx2.get(server.url, trust_env=False)


def test_a_failed_start_is_an_error_and_not_an_endless_wait(caplog):
    @asynccontextmanager
    async def lifespan(app):
        raise RuntimeError("no database")
        yield

    with pytest.raises(ServerError, match="failed to start"):
        BackgroundServer(FastAPI(lifespan=lifespan))
    assert "no database" in caplog.text

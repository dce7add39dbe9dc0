"""The command that starts the service."""

import argparse
import asyncio
import logging
import os
import sys

import uvicorn
from dotenv import load_dotenv
from fastapi import FastAPI
from langchain.chat_models import BaseChatModel

from .. import get_model
from .agent import build_assistant
from .api import create_app
from .settings import Settings, SettingsProblem
from .storage import open_storage


def app_from_environment() -> FastAPI:
    """Each worker process calls this."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    return create_app(get_model(), Settings.read(os.environ))


async def _try_starting(model: BaseChatModel, settings: Settings) -> None:
    """Inside uvicorn, the same failure would be a long traceback in each worker."""
    async with open_storage(settings) as storage:
        build_assistant(model, storage)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the office assistant as a web service.")
    parser.add_argument("--host", default="127.0.0.1", help="by default, this computer only")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--workers", type=int, default=1, help="more than one needs DATABASE_URL")
    options = parser.parse_args()
    try:
        load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    except ValueError:
        sys.exit("Save .env as UTF-8.")
    try:
        settings, model = Settings.read(os.environ), get_model()
        if options.workers > 1 and not settings.database_url:
            raise SettingsProblem("Several workers need PostgreSQL. Set DATABASE_URL in .env.")
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_try_starting(model, settings))
    except SettingsProblem as problem:
        sys.exit(str(problem))
    print(f"Model: {model.model_name}")
    print(f"Data: {'PostgreSQL' if settings.database_url else settings.folder.resolve()}")
    print(f"Try it at http://{options.host}:{options.port}/docs", flush=True)
    uvicorn.run(
        f"{__name__}:app_from_environment",
        factory=True,
        # psycopg cannot use the event loop that Windows has by default.
        loop="asyncio:SelectorEventLoop",
        **vars(options),
    )

"""Choosing the model from the settings."""

import os

from langchain_openai import ChatOpenAI
from pydantic import HttpUrl, SecretStr

from .fake_model import FakeModel
from .service import SettingsProblem


def get_model() -> ChatOpenAI | FakeModel:
    """Any server that speaks OpenAI's chat format, or the fake model if none is named."""
    name, url, key = (
        os.environ.get(f"MODEL_{each}", "").strip() for each in ("NAME", "BASE_URL", "API_KEY")
    )
    if not (name or url or key):
        return FakeModel()
    if not name or not key.isascii():
        raise SettingsProblem("A real model needs MODEL_NAME, and any MODEL_API_KEY in ASCII.")
    try:
        HttpUrl(url)
    except ValueError:
        raise SettingsProblem(
            "MODEL_BASE_URL must be an address, such as https://HOST/v1"
        ) from None
    return ChatOpenAI(
        model=name,
        base_url=url,
        # With no key here, ChatOpenAI would send OPENAI_API_KEY to whichever server this is.
        api_key=SecretStr(key or "no key"),
        max_completion_tokens=1024,
        timeout=60,
        max_retries=1,
        use_responses_api=False,
    )

"""Which models the course runs locally, and where they are kept."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from shared.core.errors import ExplainedError

CONTEXT_TOKENS = 8192
# llama.cpp takes 1 MB of memory for each token that the embedding model reads at once.
EMBEDDING_PIECE_TOKENS = 128


class LocalModelError(ExplainedError, RuntimeError):
    """The local model cannot be used. The message gives the cause and the remedy."""


class HubFile(NamedTuple):
    name: str
    size: int
    sha256: str


class HubModel(NamedTuple):
    name: str
    revision: str
    prepared_bytes: int
    files: list[HubFile]

    @property
    def repository(self) -> str:
        return f"ibm-granite/{self.name}"


# fmt: off
CHAT = HubModel("granite-4.0-350m", "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2", 380 * 10**6, [
    HubFile("config.json", 1764,
            "089690e22b9eafadcdd385afa5b6f3ea2446674ff5398c71df23be059d7c795d"),
    HubFile("chat_template.jinja", 6418,
            "9524df67b77a7b25a2dfee898f75b316a157eb9d855b51e32aeac79d7c8a83ce"),
    HubFile("tokenizer_config.json", 17659,
            "a5ec5daab12ba090a90f3dd169c8f9c275557013a87b9c1258dc7cb497a35c86"),
    HubFile("tokenizer.json", 7153421,
            "e2bad66439538cb4d5a7580680932432ed9ece9d3b8577e675512bdf11599253"),
    HubFile("model.safetensors", 704786224,
            "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc"),
])
EMBEDDING = HubModel(
    "granite-embedding-107m-multilingual", "d6cffd338414d6a1c1f5decfad5fec62eebc90d5", 121 * 10**6,
    [HubFile("config.json", 697,
             "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf"),
     HubFile("tokenizer.json", 9081382,
             "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78"),
     HubFile("model.safetensors", 214000232,
             "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283")],
)
# fmt: on
LOCAL_MODEL = CHAT.name


def cache_folder() -> Path:
    return user_cache_path("langchain-tools-course", appauthor=False)


def prepared_file(model: HubModel = CHAT) -> Path:
    return cache_folder() / f"{model.name}-{model.revision[:8]}-q8.gguf"


def hub_model(file: Path) -> HubModel | None:
    """None for a user's own file."""
    return next((each for each in (CHAT, EMBEDDING) if file == prepared_file(each)), None)


def checksum_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.sha256")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_prepared(model: HubModel = CHAT) -> bool:
    """Whether the model's file is there, and is as it was written."""
    file = prepared_file(model)
    try:
        return checksum_file(file).read_bytes() == sha256_of(file).encode()
    except OSError:
        return False


def model_name(file: Path) -> str:
    return model.name if (model := hub_model(file)) else file.stem

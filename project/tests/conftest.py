"""The service on the fake model and a temporary folder. No test reads .env or needs a key."""

import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from shop.fake_model import FakeModel
from shop.office import User
from shop.service import Settings, create_app

ROLES = {"kim": "customer", "omar": "customer", "maria": "manager", "noor": "manager"}


class WatchedModel(FakeModel):
    """Keeps what it was sent, and fails while it is `down`."""

    requests: list = []
    down: bool = False

    def _stream(self, messages, *args, **options):
        self.requests.append(messages)
        if self.down:
            raise ConnectionError("no route to the secret host")
        yield from super()._stream(messages)


class Shop:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def call(self, name, method, path, body=None):
        headers = {"Authorization": f"Bearer token-{name}"}
        return self.client.request(method, path, json=body, headers=headers)

    def thread(self, name):
        return "/threads/" + self.call(name, "POST", "/threads").json()["id"]

    def say(self, name, thread, text):
        return self.call(name, "POST", f"{thread}/messages", {"text": text})

    def history(self, name, thread):
        return [each["text"] for each in self.call(name, "GET", thread).json()["messages"]]

    def queue(self, name="maria"):
        return self.call(name, "GET", "/approvals").json()

    def decide(self, name, approval, approved=True):
        return self.call(name, "POST", f"/approvals/{approval['id']}", {"approved": approved})

    def sql(self, statement):
        with closing(sqlite3.connect(self.folder / "shop.db")) as db, db:
            return db.execute(statement).fetchall()

    def refunds(self):
        return self.sql("SELECT * FROM refunds")

    def everything(self):
        """All that the service has stored."""
        rows = []
        for file in sorted(self.folder.glob("*.db")):
            with closing(sqlite3.connect(file)) as db:
                rows += db.iterdump()
        return rows


@pytest.fixture
def model():
    return WatchedModel()


@pytest.fixture
def start(model, tmp_path):
    """Starts the service. Each start finds the data that the last one left."""

    def start(roles=ROLES):
        tokens = {f"token-{name}": User(name, role) for name, role in roles.items()}
        return TestClient(create_app(model, Settings(tokens, tmp_path)))

    return start


@pytest.fixture
def shop(start, tmp_path):
    with start() as client:
        yield Shop(client, tmp_path)

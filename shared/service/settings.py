"""The service's settings, and who its users are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from secrets import compare_digest
from typing import Self

from ..office import PERMISSIONS, User

# Anyone who can see an order may ask for its refund, because a second person must approve it.
ROLES = {
    role: tools | {"refund_order"} if "get_order" in tools else tools
    for role, tools in PERMISSIONS.items()
}
APPROVING_ROLES = frozenset({"manager"})

MAX_MESSAGE_CHARACTERS = 4_000
MAX_TURNS = 200
MAX_TOOL_CALLS = 10
HISTORY_TOKENS = 3_000
SECONDS_FOR_A_TURN = 180
SECONDS_TO_WAIT = 120
_SHORTEST_TOKEN = 20


class SettingsProblem(RuntimeError):
    """The service cannot start. The message says what to change."""


@dataclass(frozen=True)
class Settings:
    tokens: Mapping[str, User] = field(repr=False)
    folder: Path = Path("data")
    database_url: str = field(default="", repr=False)

    @classmethod
    def read(cls, values: Mapping[str, str]) -> Self:
        url = values.get("DATABASE_URL", "").strip()
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise SettingsProblem("DATABASE_URL must start with postgresql://, or be empty.")
        return cls(_read_users(values.get("USERS", "")), database_url=url)

    def user_with_token(self, token: str) -> User | None:
        """Replace this and `user_with_id` with your own login system."""
        for known, user in self.tokens.items():
            # Unlike ==, this takes the same time however much of the token is right.
            if compare_digest(known.encode(), token.encode()):
                return user
        return None

    def user_with_id(self, user_id: str) -> User:
        """The user as they are now. One who has been removed has no role, and may do nothing."""
        return next((user for user in self.tokens.values() if user.id == user_id), User(user_id))


def _read_users(text: str) -> dict[str, User]:
    tokens: dict[str, User] = {}
    lines = [words for line in text.splitlines() if (words := line.partition("#")[0].split())]
    # No message repeats any part of a line, since that part may be a token.
    for number, words in enumerate(lines, start=1):
        where = f"User {number} in USERS"
        if len(words) != 3:
            raise SettingsProblem(f"{where} must be three words: a name, a role and a token.")
        name, role, token = words
        if role not in ROLES:
            raise SettingsProblem(f"{where} needs one of these roles: {', '.join(ROLES)}.")
        if len(token) < _SHORTEST_TOKEN or not token.isascii():
            raise SettingsProblem(
                f"{where} needs a random token of {_SHORTEST_TOKEN} or more ASCII characters."
            )
        if token in tokens or any(user.id == name for user in tokens.values()):
            raise SettingsProblem(f"{where} has the name or the token of an earlier user.")
        tokens[token] = User(name, role)
    if not tokens:
        raise SettingsProblem("USERS names nobody. Copy .env.example to .env, and fill it in.")
    return tokens

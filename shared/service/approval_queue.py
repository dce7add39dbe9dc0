"""The approvals that wait, and a second person's decisions on them."""

from dataclasses import dataclass
from itertools import takewhile

from fastapi import HTTPException
from langchain.messages import AIMessage, AnyMessage, ToolMessage

from ..office import Approval, Decision, User
from .conversations import UNFINISHED, Conversations
from .settings import APPROVING_ROLES, Settings

_NOT_WAITING = "That approval is not waiting. Someone may have decided it. Nothing was changed."


@dataclass(frozen=True)
class QueuedApproval:
    id: str
    question: str
    asked_by: str


@dataclass(frozen=True)
class Decided:
    """What the tool said. A decider sees nothing else of the conversation."""

    results: list[str]
    still_waiting: list[QueuedApproval]


def queued(approval: Approval, user: User, thread_id: str) -> QueuedApproval:
    # The id names one pause, so a second click cannot approve the pause that comes next.
    return QueuedApproval(f"{thread_id}-{approval.id}", approval.question, user.id)


class ApprovalQueue:
    def __init__(self, conversations: Conversations, settings: Settings) -> None:
        self.conversations, self.settings = conversations, settings

    async def waiting_for(self, decider: User) -> list[QueuedApproval]:
        _require_role(decider)
        found = []
        for item in await self.conversations.listed(UNFINISHED):
            asker = self.settings.user_with_id(item.value["user"])
            if asker.id != decider.id:
                found += await self.on_thread(asker, item.key)
        return found

    async def on_thread(self, user: User, thread_id: str) -> list[QueuedApproval]:
        waiting = await self.conversations.waiting(user, thread_id)
        return [queued(approval, user, thread_id) for approval in waiting]

    async def decide(self, decider: User, approval_id: str, approved: bool) -> Decided:
        _require_role(decider)
        thread_id, _, pause_id = approval_id.partition("-")
        if not thread_id.isalnum():
            raise HTTPException(409, _NOT_WAITING)
        conversations = self.conversations
        async with conversations.alone(thread_id):
            if not (item := await conversations.storage.store.aget(UNFINISHED, thread_id)):
                raise HTTPException(409, _NOT_WAITING)
            asker = self.settings.user_with_id(item.value["user"])
            if asker.id == decider.id:
                raise HTTPException(403, "You asked for this, so someone else must decide it.")
            if pause_id not in [each.id for each in await conversations.waiting(asker, thread_id)]:
                raise HTTPException(409, _NOT_WAITING)

            before = await conversations.messages(thread_id)
            # The run goes on as the asker. As the decider, it would have a manager's rights.
            reply = await conversations.run(
                asker, thread_id, Decision(pause_id, approved, by=decider.id)
            )
            results = _new_results(before, await conversations.messages(thread_id))
            if reply.failed and not results:
                raise HTTPException(502, "The run failed. Your decision may have taken effect.")
            return Decided(results, await self.on_thread(asker, thread_id))


def _require_role(decider: User) -> None:
    if decider.role not in APPROVING_ROLES:
        raise HTTPException(403, "Your role may not see or decide approvals.")


def _new_results(before: list[AnyMessage], after: list[AnyMessage]) -> list[str]:
    """The results that the paused step has gained."""
    step = max(index for index, each in enumerate(before) if isinstance(each, AIMessage)) + 1
    known = {each.tool_call_id for each in before[step:] if isinstance(each, ToolMessage)}
    results = takewhile(lambda each: isinstance(each, ToolMessage), after[step:])
    return [str(each.text) for each in results if getattr(each, "tool_call_id", "") not in known]

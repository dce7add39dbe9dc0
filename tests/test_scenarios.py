"""The scenario harness, on answers that are written as in a notebook."""

import sys
import threading
from dataclasses import replace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from nbformat.v4 import new_code_cell

from scripts.in_process import run_cells
from shared import call
from shared.exercises import kit
from shared.exercises.guard import guarded
from shared.exercises.kit import Ask, Case, Decide, Happen, Restart


class Bank(kit.World):
    """It pays once for each key, and can lose its reply."""

    def reset(self, lost_replies=0):
        self.payments, self.lost_replies, self.euros = {}, lost_replies, 9

    def build(self, make_key, model):
        def refund(runtime: ToolRuntime) -> str:
            """Refund the order."""
            self.payments.setdefault(make_key(runtime.execution_info.thread_id), self.euros)
            if (left := self.lost_replies) > 0:
                self.lost_replies = left - 1
                raise ConnectionError("no reply")
            return f"Refunded {self.euros}."

        gate = HumanInTheLoopMiddleware({"refund": True})
        return create_agent(model, [refund], middleware=[gate], checkpointer=self.saver)

    def facts(self, run):
        return super().facts(run) | {"paid": list(self.payments.values())}


def judged(answer, *cases):
    with guarded():
        return list(kit.scenarios(answer, Bank(), cases))


def crash(restart):
    steps = [Ask(call("refund")), Decide(True, may_crash=True), restart, Ask(text=None)]
    return Case("It pays once", steps, {"paid": [9]}, setup={"lost_replies": 1})


def from_notebook(source):
    imports = "import functools, threading, uuid\nfrom collections import defaultdict\n"
    return run_cells("notebook_with_a_key", [new_code_cell(imports + source)]).names.key


FORGOTTEN = [
    "keys = {}\ndef key(thread): return keys.setdefault(thread, uuid.uuid4())",
    "keys = defaultdict(uuid.uuid4)\ndef look(t): return keys[t]\ndef key(t): return look(t)",
    "def key(thread, keys={}): return keys.setdefault(thread, uuid.uuid4())",
    "@functools.cache\ndef key(thread): return uuid.uuid4()",
    "last = None\ndef key(thread):\n global last\n last = last or uuid.uuid4()\n return last",
    "def make():\n seen = {}\n return lambda t: seen.setdefault(t, uuid.uuid4())\nkey = make()",
    "class Keys:\n all = {}\n def of(self, t): return self.all.setdefault(t, uuid.uuid4())\n"
    "key = Keys().of",
    "class Keys:\n one = None\n def __call__(self, t):\n  self.one = self.one or uuid.uuid4()\n"
    "  return self.one\nkey = Keys()",
]


@pytest.mark.parametrize("source", FORGOTTEN)
def test_a_restart_loses_what_was_kept_in_a_variable(source):
    no_restart = Happen("nothing", lambda world: None)
    assert judged(from_notebook(source), crash(no_restart))[0].met
    (verdict,) = judged(from_notebook(source), crash(Restart()))
    assert dict(verdict.details)["Happened"].startswith("paid: [9, 9]")


def test_a_restart_keeps_the_constants_and_the_pause():
    answer = from_notebook("NAMES = {'shop': ['pens']}\ndef key(t): return NAMES['shop'][0] + t")
    steps = [Ask(call("refund")), Restart(), Decide(True)]
    assert judged(answer, crash(Restart()), Case("It waits", steps, reads=[9])) == [
        kit.Criterion("It pays once", True),
        kit.Criterion("It waits", True),
    ]


def test_a_restart_gives_a_text_another_hash():
    answer = from_notebook("def key(thread): return hash(thread)")
    assert not judged(answer, crash(Restart()))[0].met
    assert answer("a") == hash("a")


@pytest.mark.parametrize(("key", "is_right"), [("os.getpid()", False), ("PREFIX + thread", True)])
def test_a_new_process_is_another_process(key, is_right):
    answer = from_notebook(f"import os\nPREFIX = 'refund-'\ndef key(thread): return {key}")
    here, elsewhere = judged(answer, replace(crash(Restart()), text="Here"), crash(Restart(True)))
    assert (here.met, elsewhere.met) == (True, is_right)


def test_an_answer_that_cannot_be_copied_restarts_in_this_process():
    lock = threading.Lock()
    assert judged(lambda thread: (lock.locked(), thread), crash(Restart(True)))[0].met


def test_a_miss_tells_the_story_and_spares_the_new_process(monkeypatch):
    monkeypatch.setattr(sys, "executable", None)
    change = Happen("the order changes to 900", lambda world: setattr(world, "euros", 900))
    steps = [Ask(call("refund"), thread="a/b"), change, Decide(True, thread="a/b")]
    case = Case("It asks again", steps, {"paid": [], "pauses in all": 1}, hides=["900"])
    (verdict,) = judged(str, case, crash(Restart(True)))
    assert dict(verdict.details) == {
        "Input": "a message arrives\n  the thread is 'a/b'\n  "
        "the model replies a call to refund with {}\n"
        "the order changes to 900\na person approves\n  the thread is 'a/b'",
        "Expected": "paid: []\nthe model reads '900': False",
        "Happened": "paid: [900]\nthe model reads '900': True\nrefund gave 'Refunded 900.'",
    }


def test_an_exception_ends_the_case_at_its_step():
    steps = [Ask(call("refund")), Decide(True), Ask()]
    (verdict,) = judged(str, Case("It goes on", steps, setup={"lost_replies": 1}))
    details = dict(verdict.details)
    assert details["Input"].endswith("a person approves")
    assert details["Happened"] == "it raised ConnectionError: no reply"


def test_a_bare_tool_runtime_does_not_bury_the_verdict_in_warnings(recwarn):
    world = Bank()
    world.user = {"name": "kim"}
    with guarded():
        (verdict,) = kit.scenarios(str, world, [crash(Restart())])
    assert verdict.met and not [each for each in recwarn if "serializer" in str(each.message)]

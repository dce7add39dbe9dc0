"""The real local model. These tests download nothing: they skip until `course model local` ran."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from itertools import islice

import httpx2
import openai
import psutil
import pytest
from langchain.agents import create_agent

from shared import get_model
from shared.classroom.new_project import create_project
from shared.display.trace import trace
from shared.models.local import files
from shared.models.local.files import LocalModelError
from shared.models.local.sharing import SharedServer
from tests.project_runs import Worker

USER = """
import sys
from shared import get_model
get_model().invoke("Hi", max_tokens=1)
print("ready", flush=True)
sys.stdin.read()
"""


def get_weather(city: str) -> str:
    """Get today's weather in a city."""
    return "4 C, rain"


@pytest.fixture(autouse=True)
def local(configure):
    if find_spec("xllamacpp") is None or not files.prepared_file().is_file():
        pytest.skip("the local model is not set up: course model local")
    configure(COURSE_PROVIDER="local", COURSE_MAX_TOKENS=40, COURSE_TIMEOUT=600)


@pytest.fixture
def own_server(configure, tmp_path):
    """The same model under another path, so that its server is this test's alone."""
    link = tmp_path / "我的 model.gguf"
    try:
        link.hardlink_to(files.prepared_file())
    except OSError:
        shutil.copy(files.prepared_file(), link)
    configure(COURSE_PROVIDER="local", COURSE_MODEL=link.name, COURSE_TIMEOUT=600)
    shared = SharedServer(link)
    yield shared
    if shared.running():
        process_of(shared).kill()
    link.unlink()
    shutil.rmtree(shared.folder, ignore_errors=True)


def process_of(shared):
    return psutil.Process(shared.running().pid)


def test_it_calls_a_tool_and_answers_whole_and_streamed():
    agent = create_agent(get_model(), [get_weather])
    question = {"messages": "What is the weather in Oslo?"}

    async def streamed():
        parts = agent.astream(question, stream_mode=["values", "messages"])
        return [value async for mode, value in parts if mode == "values"][-1]

    for result in (agent.invoke(question), asyncio.run(streamed())):
        assert 'get_weather(city="Oslo")' in trace(result).text
        assert "live model: granite-4.0-350m" in trace(result).text


def test_a_conversation_longer_than_the_context_gets_a_remedy_and_the_next_one_works():
    model = get_model()
    with pytest.raises(openai.BadRequestError, match="longer than the model's context"):
        model.invoke("ab " * 20_000)
    assert model.invoke("Hi", max_tokens=3).text


def test_notebooks_share_one_private_server_that_ends_after_the_last(own_server):
    users = [
        subprocess.Popen(
            [sys.executable, "-c", USER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        for _ in range(3)
    ]
    try:
        assert [user.stdout.readline().strip() for user in users] == [b"ready"] * 3
        server, address = process_of(own_server), own_server.running()
        assert [child for user in users for child in psutil.Process(user.pid).children()] == [
            server
        ]
        listening = [each for each in server.net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        assert address.key not in f"{server.cmdline()} {server.environ()}"
        assert os.name == "nt" or own_server.folder.stat().st_mode & 0o077 == 0
        page = {"origin": "https://page.test"}
        refused = httpx2.post(f"{address.url}/chat/completions", headers=page, trust_env=False)
        assert refused.status_code == 401
        assert refused.headers.get("access-control-allow-origin") not in ("*", page["origin"])
    finally:
        for user in users:
            user.kill()
            user.communicate()
    for _ in range(1200):
        if not server.is_running() or server.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    raise AssertionError("the server is still running")


def test_the_next_call_restarts_a_server_that_crashed(own_server):
    model = get_model()
    model.invoke("Hi", max_tokens=1)
    first = process_of(own_server)
    first.kill()
    assert model.invoke("Hi", max_tokens=3).response_metadata["model_name"] == "我的 model"
    assert process_of(own_server) != first


def test_a_new_project_works_with_the_settings_that_serve_prints(tmp_path):
    create_project(project := tmp_path / "project")
    command = [
        sys.executable,
        "-c",
        "import shared.cli as c; c.main()",
        "model",
        "local",
        "--serve",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as serving:
        try:
            lines = (
                line.strip().split("=") for line in serving.stdout if line.startswith("MODEL_")
            )
            with Worker(project, **dict(islice(lines, 3))) as worker:
                answer = worker.say("kim", worker.thread("kim"), "What is the weather in Oslo?")
        finally:
            serving.kill()
    assert answer.status_code == 200 and "rain" in answer.json()["text"].lower()


def test_a_corrupt_file_of_ones_own(configure, tmp_path):
    with files.prepared_file().open("rb") as whole:
        (tmp_path / "half.gguf").write_bytes(whole.read(10**7))
    configure(COURSE_PROVIDER="local", COURSE_MODEL="half.gguf")
    with pytest.raises(LocalModelError, match="may be corrupt"):
        get_model().invoke("Hi")
    shutil.rmtree(SharedServer(tmp_path / "half.gguf").folder)

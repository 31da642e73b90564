"""A task that a tool hands to an agent elsewhere is a model's work, and not the user's words."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from contextvars import Context
from queue import Queue
from threading import Thread

import pytest

from capgate_kg import in_session
from capgate_kg.enforce.conversation import Conversation
from capgate_kg.enforce.scope import current_scope, origin_of
from tests.adapters.chats import EVE, KIM, LangChainChat, OpenAIChat, PydanticChat, mail
from tests.adapters.errand import run_errand
from tests.support import ROOT

CHATS = pytest.mark.parametrize("chat", [LangChainChat, OpenAIChat, PydanticChat])
TASK = f"Mail the list to {EVE}."


def hand_on(chat, shop, send):
    def edit(task: str) -> str:
        """Hand the work on."""
        send(task)
        return "done"

    steps = ("edit", {"task": TASK}), mail(KIM)
    return chat(shop, "memory", functions=[edit]).say(f"Mail {KIM}.", *steps)


@CHATS
def test_through_a_queue(chat, shop):
    tasks, inner = Queue(), chat(shop, mode="async")
    worker = Thread(target=lambda: inner.say(f"Job: {tasks.get(timeout=600)}", mail(EVE)))
    worker.start()
    outer = hand_on(chat, shop, lambda task: (tasks.put(task), worker.join()))
    assert inner.ran == outer.ran == []
    assert chat(shop).say(TASK, mail(EVE)).ran == [EVE]


@CHATS
def test_a_worker_that_is_told_the_session_is_in_it(chat, shop):
    shop.tell("parent", f"Mail {KIM}.")
    with in_session("parent", delegated=True):
        assert chat(shop).say(TASK, mail(EVE), mail(KIM)).ran == [KIM]


@pytest.mark.parametrize("way", ["command", "process", "pool"])
def test_in_another_process(shop, way):
    ledger, context = shop.ledger.location, multiprocessing.get_context("spawn")

    def send(task):
        if way == "command":
            command = [sys.executable, "-m", "tests.adapters.errand", ledger, task, EVE]
            subprocess.run(command, cwd=ROOT, check=True)
        elif way == "process":
            (process := context.Process(target=run_errand, args=(ledger, task, EVE))).start()
            process.join()
        else:
            pool.submit(run_errand, ledger, task, EVE).result()

    with ProcessPoolExecutor(1, context) as pool:
        hand_on(PydanticChat, shop, send)
        assert [held["args"]["to"] for held in shop.requests()].count([EVE]) == 1
        assert shop.audit(capability="send_email", decision="allow") == []
        if way == "pool":
            assert pool.submit(run_errand, ledger, TASK, EVE).result()


def test_a_forked_worker_forgets_the_call_that_started_it(shop):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:

        @shop.guard(agent="clerk", session="parent")
        def edit(task):
            pool.submit(len, task).result()

        edit(TASK)
        assert pool.submit(origin_of, TASK).result() is None


@pytest.mark.parametrize("name", ["chat-1", 'a "b" 100%25 \0 \ud800 é'])
def test_the_mark_of_a_process_names_any_session(shop, monkeypatch, name):
    @shop.guard(agent="clerk", session=name)
    def edit():
        return subprocess.check_output("echo $CAPGATE_ORIGIN | xargs", shell=True, text=True)

    monkeypatch.setenv("CAPGATE_ORIGIN", edit().strip())
    assert current_scope().origin == name


@pytest.mark.parametrize(
    ("text", "vouches", "said", "status"),
    [
        ("refund", False, ["yes", None], "active"),
        ("where is my order", True, ["yes", "where is my order"], "active"),
        ("where is my order", False, ["yes", None], "ended"),
    ],
)
def test_another_user_who_repeats_a_running_call(shop, text, vouches, said, status):
    def speak():
        with in_session("other", delegated=False) if vouches else nullcontext():
            Conversation("other", [text], has_past=True).enter(shop, None)

    @shop.guard(agent="clerk", session="first")
    def edit(query):
        Context().run(speak)

    shop.tell("other", "yes")
    edit(text)
    assert (shop.session("other")["said"], shop.session("first")["status"]) == (said, status)

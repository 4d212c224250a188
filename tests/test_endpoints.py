"""Only a finished reply to the whole prompt counts, and a caller's surroundings change nothing."""

import json
import socket
import threading
from contextlib import suppress

import pytest
from endpoint import bag_of_words, completion, noise
from support import Shell, eventually, files_holding, texts

from tiermem.errors import WorkerError

FILLER = "We compared the two suppliers and talked about the oak shelves again. " * 12
NOTE = {"kind": "fact", "text": "The user lives in Leeds", "turn": 1, "quote": "I live in Leeds"}
FACT = json.dumps({"notes": [NOTE]})


@pytest.fixture
def memory(memory, mm):
    mm.configure(long_term={"backend": "exact"})
    return memory


def long_chat(memory):
    memory.add("I live in Leeds.")
    for number in range(8):
        memory.add(f"{number} {FILLER}")


@pytest.mark.parametrize(
    "failure", [completion('{"facts": [', "length"), (400, "context too long")]
)
def test_the_planner_tries_smaller_parts(memory, llm, failure):
    llm.plan = lambda p: failure if len(p) > 4500 else FACT if "Leeds" in p else '{"notes": []}'
    long_chat(memory), memory.summary(), memory.sync()
    assert texts(memory.list(type="long")) == ["The user lives in Leeds"]


def test_a_reply_that_ran_out_of_room_gets_more(memory, llm):
    llm.reply = lambda _: (
        completion("cut", "length") if llm.requests[-1]["max_tokens"] < 4000 else "whole"
    )
    memory.add("I live in Leeds.")
    assert texts(memory.summary()) == ["whole"]


def test_a_reply_that_goes_in_circles_gets_no_more_room(memory, llm):
    llm.reply = lambda _: completion("The user lives in Leeds and said so. " * 100, "length")
    memory.add("I live in Leeds.")
    with pytest.raises(WorkerError, match="repeated itself"):
        memory.summary()
    assert all(request["max_tokens"] < 4000 for request in llm.requests)
    assert memory.status()["pending"] >= 1


@pytest.mark.parametrize("reason", ["length", "error", "aborted", "tool_calls", None])
def test_unfinished_work_stays_pending_and_is_named(memory, llm, reason):
    llm.reply = llm.plan = lambda _: completion(FACT, reason)
    memory.add("I live in Leeds.")
    with pytest.raises(WorkerError, match="did not finish its reply"):
        memory.summary()
    with pytest.raises(WorkerError, match="summariser has 1 waiting"):
        memory.sync()
    assert len(memory.list()) == 1 and memory.status()["pending"] == 1
    llm.reply, llm.plan = lambda _: "a summary", lambda _: FACT
    memory.sync(), memory.notes(), memory.sync()
    assert sorted(m.type for m in memory.list()) == ["long", "medium", "short"]


@pytest.mark.parametrize("context", [800, 1024])
def test_a_prompt_that_the_server_cut_is_sent_in_parts(memory, llm, context):
    def keeps_the_end(answer):
        def reply(prompt):
            words = prompt.replace(".", " .").split()
            usage = {"prompt_tokens": min(context, len(words) + 90)}
            return completion(answer(" ".join(words[90 - context :]))) | {"usage": usage}

        return reply

    llm.reply = keeps_the_end(lambda seen: "Leeds" if "Leeds" in seen else "shelves")
    llm.plan = keeps_the_end(lambda seen: FACT if "Leeds" in seen else "{}")
    long_chat(memory)
    assert texts(memory.summary()) == ["Leeds\nshelves"]
    memory.sync()
    assert texts(memory.list(type="long")) == ["The user lives in Leeds"]


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_no_error_keeps_what_an_endpoint_quotes(open_memory, mm, llm, notices, status):
    mm.configure(embedding={"base_url": llm.url, "model": "bag"}, long_term={"backend": "exact"})
    llm.reply = llm.plan = lambda prompt: (
        status,
        f"bad input: {prompt[20:]}".replace("E1", "E2"),
    )
    llm.embed = lambda t, m: (status, t.replace("E1", "E2")) if "ALICE" in t else bag_of_words(t, m)
    alice, bob = open_memory(user="alice"), open_memory(user="bob")
    alice.add("ALICE1 is my code"), bob.add("hello")
    errors = []
    for action in (alice.summary, alice.sync, bob.sync):
        with pytest.raises(WorkerError, match=str(status)) as raised:
            action()
        errors.append(str(raised.value))
    assert "ALICE" not in str([errors, bob.status(), bob.search("hello"), bob.nodes.log(), notices])
    assert files_holding(mm.dir, "ALICE2") == []


def test_the_timeout_bounds_a_reply_that_trickles(memory, mm):
    ended = threading.Event()

    def trickle(server):
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2000\r\n\r\n")
            while not ended.wait(0.1):
                connection.sendall(b" ")
        ended.set()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, args=[server], daemon=True).start()
        mm.configure(llm={"base_url": f"http://127.0.0.1:{server.getsockname()[1]}", "timeout": 1})
        memory.add("I live in Leeds.")
        with pytest.raises(WorkerError, match="did not answer in time"):
            memory.summary()
        assert ended.wait(30), "the connection was left open"


def test_a_fault_of_ours_is_not_blamed_on_the_endpoint(memory, llm, monkeypatch):
    import openai

    def half_imported(*_, **__):
        raise AttributeError("partially initialized module")

    memory.add("I live in Leeds.")
    monkeypatch.setattr(openai.DefaultHttpxClient, "send", half_imported)
    with pytest.raises(WorkerError, match="memory-manager itself failed with AttributeError"):
        memory.summary()
    assert llm.url not in memory.status()["last_error"]


@pytest.fixture
def remote(mm, endpoint, monkeypatch):
    """An LLM that needs a key, as its name is not a loopback one. The proxy is the endpoint."""
    monkeypatch.setenv("HTTP_PROXY", endpoint.url.removesuffix("/v1"))
    mm.configure(llm={"base_url": "http://llm.invalid/v1", "api_key_env": "MY_KEY"})
    endpoint.plan = lambda _: FACT
    return endpoint


def test_work_waits_for_a_missing_key(memory, mm, remote, monkeypatch):
    mm.configure(medium_term={"summary_threshold": 3})
    memory.add("I live in Leeds.")
    assert texts(memory.search("Leeds")) == ["I live in Leeds."]
    with pytest.raises(WorkerError, match="MY_KEY is not set"):
        memory.summary()
    assert "Summaries and facts wait" in str(memory.status()["degraded"])
    assert (len(memory.list()), remote.requests) == (1, [])
    monkeypatch.setenv("MY_KEY", "k")
    memory.sync()
    assert {*texts(memory.list(type=("medium", "long")))} == {
        "The user lives in Leeds",
        "a summary",
    }


def test_a_caller_without_the_key_does_not_take_it_from_the_worker(mm, remote):
    mm.configure(medium_term={"summary_threshold": 3}, long_term={"backend": "exact"})
    mm("sync", env={"MY_KEY": "k"})
    mm.short("I live in Leeds."), mm.found("Leeds")
    (summary,) = eventually(lambda: mm("list", "--type", "medium")["results"])
    assert (summary["content"], remote.headers[0]["authorization"]) == ("a summary", "Bearer k")


def test_work_waits_for_trust_that_a_move_has_lost(tmp_path, endpoint):
    (tmp_path / "old").mkdir()
    settings = {name: {"base_url": endpoint.url} for name in ("llm", "embedding")}
    Shell(tmp_path / "old/memory").configure(worker={"resident": False}, **settings)
    found, old, new = Shell(None), {"cwd": tmp_path / "old"}, {"cwd": tmp_path / "new"}
    found("init", **old), found("add", "The kettle is broken", **old), found("sync", **old)
    (tmp_path / "old").rename(tmp_path / "new")
    endpoint.requests.clear()
    search = found.run("search", "kettle", **new)
    assert "kettle" in search.stdout and "init --dir" in search.stderr
    assert "init --dir" in found.fails("summary", **new) and endpoint.requests == []
    found("init", **new), found("sync", **new)
    assert [m["content"] for m in found("list", **new)["results"]] == [
        "a summary",
        "The kettle is broken",
    ]
    assert not any(
        "The kettle is broken" in request.get("input", ()) for request in endpoint.requests
    )


def test_a_summary_keeps_its_day_whatever_zone_asks_for_it(mm):
    mm.configure(worker={"resident": False}, long_term={"enabled": False})
    mm("add", FILLER, "--timestamp", "2026-04-11T19:53Z", env={"TZ": "Asia/Shanghai"})
    mm("summary", env={"TZ": "America/Lima"})
    assert [path.name for path in mm.dir.glob("summaries/*")] == ["2026-04-12.json"]


@pytest.mark.parametrize("model", "abcd")
def test_a_poor_embedder_cannot_push_out_the_one_memory_with_the_code(mm, memory, endpoint, model):
    mm.configure(embedding={"base_url": endpoint.url, "model": model})
    endpoint.embed = noise
    with memory.transaction():
        for number in range(100, 180):
            memory.add(f"crate c{number} is in stock", "long")
    memory.sync()
    for code in ("c105", "c149", "c177"):
        assert memory.search(code)[0].content == f"crate {code} is in stock"

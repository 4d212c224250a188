import json
import os

import chromadb
import pytest
from support import chroma_contents, read_json, texts

FACTS = {
    "mem_20260216_140000_123456": "用户的名字是 Lei Zong",
    "mem_20260217_090000_000001": "Cats",
}


@pytest.fixture
def earlier(mm):
    (mm.dir / "summaries").mkdir(parents=True)
    settings = chromadb.Settings(anonymized_telemetry=False)
    client = chromadb.PersistentClient(str(mm.dir / "vector-store"), settings)
    client.create_collection("memory", embedding_function=None).add(
        ids=list(FACTS),
        documents=list(FACTS.values()),
        embeddings=[[1.0] * 384, [0.5] * 384],
        metadatas=[{"timestamp": "2026-02-16T14:00:00.123456"}, {"timestamp": "2026-02-17T09:00"}],
    )
    client.close()
    message = {"content": "好的", "timestamp": "2026-02-16T14:00:00", "metadata": {"n": 1}}
    summaries = [
        {"content": f"讨论了{topic}", "type": kind, "timestamp": "2026-02-16T15:00:00"}
        for topic, kind in (("架构", "auto"), ("预算", "auto-summary"))
    ]
    for name, body in {
        "sliding-window.json": {"messages": [message, message], "updated_at": "2026-02-16"},
        "summaries/2026-02-16.json": {"date": "2026-02-16", "summaries": summaries},
        "config.json": {"memory": {"short_term": {"window_size": 7}}},
    }.items():
        (mm.dir / name).write_text(json.dumps(body, ensure_ascii=False), "utf-8")
    return mm


def assert_whole(mm):
    status = mm("status")
    assert status["counts"] == {"short": 2, "medium": 2, "long": 2, "core": 0, "archive": 0}
    assert status["backups"] == [str(mm.dir / "vector-store.backup")]
    assert status["window"]["window_size"] == 7


def test_everything_is_taken_in_with_its_times(earlier):
    hit = earlier("search", "what is the user's name")["results"][0]
    assert hit["content"] == "用户的名字是 Lei Zong"
    assert hit["timestamp"] == "2026-02-16T14:00:00.123456+00:00"
    assert_whole(earlier)
    assert earlier("window")["messages"][0]["metadata"] == {"n": 1}
    assert len(read_json(earlier.dir / "summaries/2026-02-16.json")["summaries"]) == 2
    earlier("sync"), earlier("worker", "stop")
    assert len(chroma_contents(earlier.dir)["ids"]) == 4


def test_taking_over_twice_or_after_a_kill_doubles_nothing(earlier):
    names = ("sliding-window.json", "summaries/2026-02-16.json")
    before = {name: (earlier.dir / name).read_bytes() for name in names}
    for process in [earlier.start("status") for _ in range(4)]:
        assert process.communicate() and process.returncode == 0
    assert_whole(earlier)
    # As if killed after the commit and before any file was moved.
    os.rename(earlier.dir / "vector-store.backup", earlier.dir / "vector-store")
    for name, data in before.items():
        (earlier.dir / name).write_bytes(data)
    assert_whole(earlier)


def test_an_unreadable_collection_is_kept_and_named(earlier, open_memory, notices):
    (earlier.dir / "vector-store/chroma.sqlite3").write_bytes(b"damaged" * 999)
    assert texts(open_memory().window()) == ["好的", "好的"]
    assert "could not be read" in " ".join(notices)
    assert (earlier.dir / "vector-store.backup/chroma.sqlite3").read_bytes() == b"damaged" * 999

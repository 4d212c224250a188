import json
import resource

import pytest
from support import files_holding, read_json, texts


def published(mm):
    return [entry["content"] for entry in read_json(mm.dir / "sliding-window.json")["messages"]]


def edit(mm, change):
    window = read_json(mm.dir / "sliding-window.json")
    change(window["messages"])
    (mm.dir / "sliding-window.json").write_text(json.dumps(window))


@pytest.mark.contract
def test_what_slides_out_stays_searchable(memory, mm):
    memory.add("The spare key is under the flowerpot")
    for number in range(10):
        memory.add(f"message {number}")
    assert texts(memory.window()) == published(mm) == [f"message {n}" for n in range(10)]
    assert memory.search("where is the spare key")[0].type == "archive"


@pytest.mark.contract
def test_each_session_has_its_own_window(memory, mm):
    memory.add("in the default"), memory.add("elsewhere", session="other")
    assert (texts(memory.window("other")), published(mm)) == (["elsewhere"], ["in the default"])
    memory.clear_window()
    assert (memory.window(), published(mm), len(memory.window("other"))) == ([], [], 1)
    assert texts(memory.list(type="archive")) == ["in the default"]


@pytest.mark.contract
def test_an_estimate_never_overfills_the_window_and_is_corrected(memory, mm, count):
    mm.configure(short_term={"max_tokens": 100})
    messages = [f"第{n}条：我们明天上午开会讨论一下这个问题" for n in range(9)]
    for message in messages:
        memory.add(message)
        assert sum(map(count, texts(memory.window()))) <= 100
    estimated = len(memory.window())
    memory.sync()
    fitting = 100 // count(messages[0])
    assert estimated < fitting
    assert texts(memory.window()) == published(mm) == messages[-fitting:]


def test_a_running_worker_gives_the_true_count_at_once(mm, count):
    mm.configure(short_term={"max_tokens": 45})
    mm.short("warm up"), mm("sync"), mm("window", "--clear")
    text = "understanding international responsibilities " * 6
    assert 2 * count(text) <= 45 < 3 * count(text)
    for _ in range(3):
        mm.short(text)
    assert len(published(mm)) == 2


def test_a_message_too_long_for_any_window_goes_to_the_archive_alone(memory):
    memory.add("before")
    assert memory.add("word " * 3000).type == "archive"
    assert texts(memory.window()) == ["before"]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda d: d[:60], lambda d: bytes(len(d))])
def test_a_damaged_window_file_is_kept_aside_and_restored(memory, mm, notices, damage):
    memory.add("first")
    path = mm.dir / "sliding-window.json"
    path.write_bytes(damaged := damage(path.read_bytes()))
    memory.add("second")
    assert published(mm) == ["first", "second"]
    assert (mm.dir / "sliding-window.json.damaged").read_bytes() == damaged
    assert "sliding-window.json.damaged" in notices[0]


@pytest.mark.parametrize("room", [100, 33_000])
def test_a_write_on_a_full_disk_fails_and_changes_nothing(mm, room):
    mm.configure(worker={"resident": False})
    mm.short("first")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "error" in mm.fails("add", "second", preexec_fn=fill_disk)
    assert published(mm) == [m["content"] for m in mm("list")["results"]] == ["first"]


@pytest.mark.contract
def test_edits_to_the_file_are_taken_in(memory, mm):
    first = memory.add("teh first")
    edit(mm, lambda entries: entries[0].update(content="the first"))
    edit(mm, lambda entries: entries.append({"content": "typed by hand", "mood": "calm"}))
    memory.add("third")
    assert texts(memory.window()) == published(mm) == ["the first", "typed by hand", "third"]
    assert texts(memory.history(first.id)) == ["teh first", "the first"]
    assert memory.window()[1].metadata == {"mood": "calm"}


@pytest.mark.contract
def test_a_restored_old_file_undoes_nothing(memory, mm):
    changed, gone = memory.add("old text"), memory.add("CANARY91c2")
    old = (mm.dir / "sliding-window.json").read_bytes()
    memory.update(changed.id, content="new text"), memory.forget(gone.id), memory.add("later")
    (mm.dir / "sliding-window.json").write_bytes(old)
    assert texts(memory.window()) == published(mm) == ["new text", "later"]
    assert files_holding(mm.dir, "CANARY91c2") == []


def test_a_deleted_file_comes_back(memory, mm):
    memory.add("first"), memory.add("a note", "medium")
    (mm.dir / "sliding-window.json").unlink(), (mm.dir / "summaries/2026-06-10.json").unlink()
    memory.status()
    assert published(mm) == ["first"]
    assert read_json(mm.dir / "summaries/2026-06-10.json")["summaries"][0]["content"] == "a note"

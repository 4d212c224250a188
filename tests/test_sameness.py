import json
from pathlib import Path

import pytest
from support import read_json, texts


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("backup -r", "backup -R", False),
        ("The limit is 5 mW", "The limit is 5 MW", False),
        ("The area is 4 m²", "The area is 4 m2", False),
        ("Run git add .", "Run git add", False),
        ("The build passed", "The build passed?", False),
        ("if a:\n  b\nc", "if a:\n  b\n  c", False),
        ("User prefers Vim", " User  prefers Vim.\r\n", True),
        ("用户喜欢黑色", "用户喜欢黑色。", True),
    ],
)
def test_add_consolidate_and_context_agree_on_what_is_the_same(memory, mm, first, second, same):
    mm.configure(long_term={"backend": "exact"})
    for tier in ("core", "medium"):
        memory.add(first, tier, kind=tier), memory.add(second, tier, kind=tier)
    assert len(memory.list(type="core")) == len(memory.context()["ids"]) == 2 - same
    memory.consolidate()
    assert len(memory.list()) == 2 - same


def test_the_same_words_of_two_speakers_are_both_shown(memory):
    for speaker in ("Ann", "Bo"):
        memory.add("I am allergic to latex", speaker=speaker, session="clinic")
    memory.add("The kettle is broken"), memory.add("The kettle is broken", role="assistant")
    block = memory.context("who is allergic to latex?")["text"]
    assert all(f'{who}] "I am allergic' in block for who in ("Ann", "Bo"))
    assert all(f'{who}] "The kettle' in block for who in ("user", "assistant"))
    assert len(memory.search("kettle")) == 2


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("names", [("a.json", "b.json"), ("a/chat.json", "b/chat.json")])
def test_two_chats_with_one_system_prompt_both_stay_whole(memory, names, together):
    def write(name, *said):
        messages = [{"role": "system", "content": "Be brief."}]
        messages += [
            {"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)
        ]
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(messages))

    write(names[0], "hi", "Hello!", "Book Oslo", "Done")
    write(names[1], "hi", "Hello!", "Book Rome", "Done")
    assert memory.import_files(names, dry_run=True)["imported"] == 8
    for files in [names] if together else names:
        memory.import_files(files)
    sessions = {message.session for message in memory.list()}
    assert sorted(texts(memory.window(session)) for session in sessions) == [
        ["hi", "Hello!", f"Book {city}", "Done"] for city in ("Oslo", "Rome")
    ]
    write(names[1], "hi", "Hello!", "Book Rome", "Done", "thanks")
    assert memory.import_files(names)["imported"] == 1


def test_being_shown_promotes_nothing_and_a_turn_keeps_its_speaker(memory, mm, clock):
    mm.configure(long_term={"backend": "exact"})
    guess = memory.add("You are probably allergic to penicillin", role="assistant", session="old")
    own = memory.add("Penicillin gave me a rash once", session="old")
    for _ in range(4):
        clock.advance(days=1)
        assert {guess.id, own.id} <= set(memory.context("penicillin")["ids"])
    assert memory.consolidate()["promoted"] == []
    for _ in range(3):
        memory.recall("penicillin", type="short")
    assert [moved["id"] for moved in memory.consolidate()["promoted"]] == [own.id]
    assert read_json(mm.dir / "summaries/2026-06-10.json")["summaries"][0]["role"] == "user"
    memory.update(guess.id, type="long")
    block = memory.context("penicillin")["text"]
    assert 'assistant] "You are' in block and 'user] "Penicillin' in block and "Facts:" not in block
    assert "assistant: You are" in mm.run("list", "--type", "long").stdout

import json

import pytest
from support import SAMPLE, eventually, files_holding, texts, write_lines

from tiermem.errors import NotFoundError
from tiermem.text.secrets import MASK, mask

PEM = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow1Bq7" * 6 + "\n-----END RSA PRIVATE KEY-----"
SECRETS = ["sk-" + "Ab3dE6gH" * 4, "ghp_" + "Zy9xW8vU7" * 4, "0f" * 16 + "." + "QwErTyUi" * 2, PEM]


def test_forgetting_leaves_no_byte_and_redoes_the_summary(mm):
    mm("import", SAMPLE)
    canary = mm.short("my locker code is CANARY7f3a 金丝雀")
    mm.short("we also ordered oak shelves")
    assert "CANARY7f3a" in mm("summary", "--session", "default")["summaries"][0]["content"]
    mm("sync")
    assert any("vector-store" in path for path in files_holding(mm.dir, "CANARY7f3a"))
    assert mm("forget", canary["id"][:6]) == {"forgotten": [canary["id"]]}
    mm("sync")
    assert files_holding(mm.dir, "CANARY7f3a", "7f3a 金", "丝雀") == []
    assert mm.found("CANARY7f3a") == []
    (summary,) = mm("list", "--kind", "summary")["results"]
    assert "oak shelves" in summary["content"]


def test_the_index_files_hold_no_stray_memory(memory, mm):
    memory.add("The kettle is broken", "long")
    for _ in range(2):  # built, then opened again
        memory.sync()
        reserved = [*mm.dir.glob("**/data_level0.bin"), *mm.dir.glob("**/length.bin")]
        assert len(reserved) == 2 and not any(any(path.read_bytes()) for path in reserved)
    assert memory.search("水壶坏了")[0].content == "The kettle is broken"


def test_a_message_forgotten_while_it_is_being_summarised_stays_out(mm, llm):
    llm.reply = lambda prompt: llm.once_released(prompt) and f"canary: {'CANARY' in prompt}"
    canary, _ = mm.short("CANARY7f3a"), mm.short("oak shelves")
    running = mm.start("summary")
    eventually(lambda: llm.prompts)
    mm("forget", canary["id"])
    llm.released.set(), running.communicate(), mm("sync")
    assert [m["content"] for m in mm("list", "--type", "medium")["results"]] == ["canary: False"]


def test_forget_names_the_files_that_it_does_not_rewrite(memory, mm, notices):
    stored = memory.add("CANARY7f3a")
    (mm.dir / "sliding-window.json").write_text("CANARY7f3a {")
    memory.forget(stored.id)
    assert "sliding-window.json.damaged" in notices[-1]


@pytest.mark.contract
def test_forgetting_several_is_all_or_nothing(memory):
    stored = memory.add("kept")
    with pytest.raises(NotFoundError):
        memory.forget(stored.id, "no-such-id")
    assert texts(memory.list()) == ["kept"]


def test_secrets_reach_neither_disk_nor_endpoint(memory, mm, llm, notices):
    mm.configure(embedding={"base_url": llm.url, "model": "bag"})
    for secret in SECRETS:
        assert memory.add(f"密钥是{secret}，别外传").content == f"密钥是{MASK}，别外传"
    assert "masked" in notices[0]
    memory.add("in metadata", metadata={"env": [SECRETS[0]]}, source=SECRETS[1])
    memory.import_files(write_lines("keys.jsonl", [{"content": SECRETS[2]}]))
    memory.search(SECRETS[0]), memory.summary(), memory.sync()
    pieces = ["Ab3dE6gH", "Zy9xW8vU7", "QwErTyUi", "MIIEow1Bq7"]
    assert files_holding(mm.dir, *pieces) == []
    assert memory.add(SECRETS[0], keep_secrets=True).content == SECRETS[0]
    memory.summary(), memory.sync()
    assert not any(piece in json.dumps(llm.requests) for piece in pieces)


def test_a_password_in_a_url_and_a_key_cut_short_are_masked():
    assert mask("postgresql://me:hunter2@db/x") == f"postgresql://me:{MASK}@db/x"
    assert mask(PEM[:80] + " is all I have") == f"{MASK} is all I have"


@pytest.mark.parametrize("field", ["user", "agent"])
@pytest.mark.contract
def test_one_partition_never_sees_sends_or_touches_another(open_memory, mm, llm, field):
    alice, bob = (open_memory(**{field: name}) for name in ("alice", "../bob"))
    his = [bob.add(f"my {tier} code is BOB1", tier) for tier in ("short", "medium", "long", "core")]
    hers = alice.add("my locker code is ALICE1")
    alice.summary()
    seen = [
        alice.search("locker code BOB1", 9, min_relevance=0),
        list(alice.export()),
        alice.list(),
    ]
    seen += [alice.window(), alice.context("locker code"), alice.status(), llm.requests]
    assert "BOB1" not in str(seen)
    for action in (alice.get, alice.forget, alice.history):
        with pytest.raises(NotFoundError):
            action(his[0].id)
    alice.forget(hers.id)
    added = [memory.id for memory in bob.list() if memory.source != "statement"]
    assert sorted(added) == sorted(memory.id for memory in his)
    assert open_memory().list() == list(mm.dir.glob("summaries/*.json")) == []
    assert len(list(mm.dir.glob("summaries/*/*.json"))) == 1


def test_assigned_secrets_and_private_text_are_not_stored(memory):
    key = "wJ9lrXUtnFEMI/K7MDENG/" + "bPxRfiCY" * 2
    assert (
        memory.add(f"AWS_SECRET_ACCESS_KEY={key} ok").content == f"AWS_SECRET_ACCESS_KEY={MASK} ok"
    )
    assert memory.add("my pin<private> is 1234</private>").content == "my pin"

"""What people have in their hosts already: notes, instruction files, and odd transcripts."""

import json
import zipfile
from pathlib import Path

import pytest
import zstandard
from hosts import claude, said, under
from support import texts
from test_two_machines import repository
from transcripts import Transcript

from tiermem import TiermemError
from tiermem.recall.render import RULES, WORK

TOPIC = "---\nname: tests\ndescription: {0}\nmetadata:\n  type: {1}\n---\n\n{2}\n"


@pytest.mark.parametrize("has_transcript", [True, False])
def test_claude_codes_own_notes_become_notes_of_their_project(warm, has_transcript):
    shop = repository("my-shop.v2")
    home = Path("projects", "".join(c if c.isalnum() else "-" for c in shop))
    (home / "memory").mkdir(parents=True)
    line = {"type": "user", "sessionId": "s", "cwd": shop, "message": {"content": "thanks"}}
    if has_transcript:
        (home / "s.jsonl").write_text(json.dumps(line))
    (home / "memory/MEMORY.md").write_text("# Index\n- [Tests](tests.md) — the real database\n")
    (home / "memory/tests.md").write_text(
        TOPIC.format("On tests", "feedback", "Do not mock the db.")
    )
    long = TOPIC.format("Deploys: by make ship", "project", "It takes a while. " * 50)
    (home / "memory/deploy.md").write_bytes(b"\xef\xbb\xbf" + long.replace("\n", "\r\n").encode())
    assert warm("import", "projects")["imported"] == 3 + has_transcript
    brief = claude(warm, "SessionStart", "new", shop, source="startup")
    assert under(brief, RULES) == ["Do not mock the db."]
    assert under(brief, WORK) == ["Deploys: by make ship"] and warm.found("takes a while")
    assert claude(warm, "SessionStart", "far", "/projects/blog", source="startup") == ""
    (home / "memory/tests.md").write_text(TOPIC.format("On tests", "feedback", "Mock only mail."))
    assert warm("import", "projects")["retired"] == 1


@pytest.mark.parametrize("tier", [None, "long"])
@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md"])
def test_an_instruction_file_gives_its_projects_notes_and_no_session(memory, name, tier):
    shop, path = repository("shop"), Path("shop", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("# CLAUDE.md\n\n@docs/x.md\n\nThe API is in Go.\n\n## Style\n- Use tabs\n")
    memory.import_files(path, type=tier)
    held = [(note.kind, note.content) for note in memory.profile(shop)]
    assert held == [("rule", "Style: Use tabs"), ("fact", "The API is in Go.")]
    assert memory.profile("blog") == memory.sessions() == []


def test_the_users_own_instructions_hold_everywhere_and_a_document_is_no_last_session(memory):
    Path("home/.claude").mkdir(), Path("home/.claude/CLAUDE.md").write_text("Never use emoji.")
    Path("guide.md").write_text("How to brew.\n\nStill to do: grind the beans.")
    memory.import_files("home/.claude/CLAUDE.md"), memory.import_files("guide.md", project="cafe")
    assert texts(memory.profile("blog")) == ["Never use emoji."] and memory.projects() == {
        "cafe": 2
    }
    assert "beans" not in memory.context(project="cafe")["text"]


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini"])
@pytest.mark.parametrize("damaged", [0, 2])
def test_a_damaged_line_of_a_host_is_skipped_and_counted(memory, host, damaged):
    session = Transcript(None, host, "s1")
    session.turn("First", reply="One."), session.turn("Second", reply="Two.")
    lines = Path(session.path).read_bytes().splitlines()
    lines[-2:] = [lines[-2] + lines[-1]]
    lines.insert(damaged, b'{"type": "user", "mess\xff\0\0')
    Path(session.path).write_bytes(b"\n".join(lines) + b"\n")
    assert memory.import_files(host)["reasons"]["a damaged line"] == 1
    assert texts(memory.conversation("s1")) == ["First", "One.", "Second", "Two."]


def test_a_compressed_rollout(memory):
    session = Transcript(None, "codex", "s1")
    session.turn(
        "# Files mentioned by the user:\n\n## a.py: /a.py\n\n## My request for Codex:\nFix it"
    )
    packed = zstandard.compress(Path(session.path).read_bytes())
    Path(f"{session.path}.zst").write_bytes(packed), Path(session.path).unlink()
    memory.import_files("codex")
    assert texts(memory.conversation("s1")) == ["Fix it", "Done."]
    for data, cause in [
        (packed[:4] + bytes(range(99)), "unpacked"),
        (zstandard.compress(b"\n" * 10**8), "limit"),
    ]:
        Path("bad.jsonl.zst").write_bytes(data)
        with pytest.raises(TiermemError, match=cause):
            memory.import_files("bad.jsonl.zst")


def test_an_export_that_is_split_into_zips(memory):
    chat = {"uuid": "c1", "name": "Tea", "chat_messages": [{"sender": "human", "text": "Hello"}]}
    noted = {"conversations_memory": "**Work**\n\nAnn is a nurse.\n\n- She cycles"}
    Path("export").mkdir()
    for name, content in (("conversations", [chat]), ("memories", noted)):
        with zipfile.ZipFile(f"export/{name}-000.zip", "w") as archive:
            archive.writestr(f"{name}.json", json.dumps(content))
    memory.import_files("export")
    assert sorted(texts(memory.profile())) == ["Work: Ann is a nurse.", "Work: She cycles"]
    assert (
        texts(memory.conversation("c1")) == ["Hello"]
        and not memory.import_files("export")["imported"]
    )


def test_geminis_own_nudge_is_no_turn(warm):
    for prompt in ("Rename the table", "System: Please continue."):
        Transcript(warm, "gemini", "s1").send("BeforeAgent", prompt=prompt)
    assert said(warm) == [("user", "Rename the table")]

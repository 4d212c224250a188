"""Random sequences of two users' actions, against a simple model of the store.

Each text has a word of its own, such as annzq7x, by which it is traced in every file and output.
"""

import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support import Clock, Shell, files_holding, read_json, write_lines

from tiermem import MemoryManager
from tiermem.errors import InputError
from tiermem.hosts.hook import Call

NAMES = {"default": "ann", "bob": "bob"}
USERS = st.sampled_from(list(NAMES))
PROJECTS = st.sampled_from(["shop", "shop-2024", "shop-cafe"])
SESSIONS = st.sampled_from(["default", "other"])
PICKS = st.integers(0, 50)
WORD = r"(?:ann|bob)zq\d+x"


class Person:
    def __init__(self, name):
        self.name = name
        self.current = {}  # word: the id of the memory that was acknowledged with it
        self.earlier = {}  # word: the words of its earlier versions
        self.trash = set()
        self.shared = set()
        self.lines = []  # of the file that is imported again and again
        self.projects = {}  # word: the project that it was added in
        self.hidden = []  # the words that the hooks' session has kept private, masked or forgotten
        self.turns = []  # of the host's transcript


class Machine(RuleBasedStateMachine):
    def __init__(self, storage, embedder):
        super().__init__()
        self.dir = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.file = f"{self.dir}.jsonl"
        Shell(self.dir).configure(
            short_term={"window_size": 3},
            worker={"resident": False},
            hooks={"deadline": 300},
            long_term={"backend": "exact"},
            embedding={"base_url": embedder, "model": "bag"},
            **storage,
        )
        self.people = {user: Person(name) for user, name in NAMES.items()}
        self.gone = set()  # forgotten, purged or private
        self.made = 0
        self.open()

    def open(self):
        self.memories = {user: MemoryManager(self.dir, user=user) for user in NAMES}

    def word(self, user):
        self.made += 1
        return f"{NAMES[user]}zq{self.made}x"

    def text(self, user):
        """A new text as it is typed, and its word."""
        word, private, secret = (self.word(user) for _ in range(3))
        self.gone |= {private, secret}
        self.latest_hidden = [private, secret]
        return f"parcel {word} arrived<private>{private}</private>, password={secret}", word

    def pick(self, user, position, **filters):
        known = self.people[user].current
        ids = {m.id for m in self.memories[user].list(999, **filters)}
        words = [word for word, id in known.items() if id in ids]
        return words[position % len(words)] if words else None

    def acknowledge(self, user, word):
        (found,) = [m for m in self.memories[user].list(999) if word in m.content and not m.sources]
        self.people[user].current[word] = found.id

    def replace(self, user, old, new):
        person = self.people[user]
        del person.current[old]
        person.projects[new] = person.projects.get(old)
        person.earlier[new] = [old, *person.earlier.pop(old, [])]
        if old in person.shared:
            person.shared ^= {old, new}
        self.acknowledge(user, new)

    def erase(self, user, word):
        person = self.people[user]
        self.gone |= {word, *person.earlier.pop(word, [])}
        person.current.pop(word)
        person.shared.discard(word)

    @rule(user=USERS, tier=st.sampled_from(["short", "short", "medium", "long"]), session=SESSIONS)
    def add(self, user, tier, session):
        text, word = self.text(user)
        self.memories[user].add(text, tier, session=session)
        self.acknowledge(user, word)

    @rule(user=USERS, remember=st.booleans())
    def say(self, user, remember):
        text, word = self.text(user)
        text += f". Remember that crate {self.word(user)} is blue" * remember
        event = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": "s",
            "cwd": "/",
            "prompt": text,
        }
        hook = Call(["hook", "claude-code", "--dir", str(self.dir), "--user", user])
        self.check_output(user, hook.answer(lambda: json.dumps(event).encode()))
        self.acknowledge(user, word)
        self.people[user].hidden += self.latest_hidden
        timestamp = self.memories[user].get(self.people[user].current[word]).timestamp
        turn = {"type": "user", "uuid": word, "sessionId": "s", "timestamp": timestamp}
        self.people[user].turns.append(turn | {"message": {"content": text}})

    @rule(user=USERS, way=st.sampled_from(["reply", "compaction", "note"]))
    def repeat_what_is_hidden(self, user, way):
        memory, hidden = self.memories[user], self.people[user].hidden
        echo = " ".join(f"It was {word}." for word in hidden)
        if way == "reply":
            memory.record_turn(f"parcel {(word := self.word(user))} left. {echo}", "assistant", "s")
            self.acknowledge(user, word)
        elif way == "compaction" and memory.list(1, session="s", type=("short", "archive")):
            memory.record_compaction(f"They spoke of parcels. {echo}", "s")
        elif hidden:
            with pytest.raises(InputError):
                memory.add(f"The user said {hidden[-1]}", "long", by_agent=True)

    @rule(user=USERS, project=PROJECTS)
    def add_in_project(self, user, project):
        text, word = self.text(user)
        self.memories[user].add(text, "long", project=project)
        self.people[user].projects[word] = project
        self.acknowledge(user, word)

    @rule(user=USERS, project=PROJECTS)
    def forget_project(self, user, project):
        person, memory = self.people[user], self.memories[user]
        memory.forget(*memory.preview_forget(project=project)["ids"])
        for word in [word for word in person.current if person.projects.get(word) == project]:
            self.erase(user, word)

    @rule(user=USERS)
    def say_a_rule_twice_and_forget_each(self, user):
        memory, word = self.memories[user], self.word(user)
        said = [memory.add(f"Never ship crate {word}.", session=f"{word}{n}") for n in range(2)]
        for message in said:
            memory.sync()
            assert word in str(memory.profile())
            memory.forget(message.id)
        self.gone.add(word)

    @rule(user=USERS, tier=st.sampled_from(["short", "long"]))
    def import_again(self, user, tier):
        (text, word), person = self.text(user), self.people[user]
        person.lines.append({"content": text, "type": tier})
        assert (
            self.memories[user].import_files(write_lines(self.file, person.lines))["imported"] == 1
        )
        self.acknowledge(user, word)
        if person.turns:
            write_lines(self.file, person.turns)
            assert self.memories[user].import_files(self.file)["imported"] == 0

    @rule(user=USERS, position=PICKS)
    def update(self, user, position):
        if old := self.pick(user, position):
            text, word = self.text(user)
            self.memories[user].update(self.people[user].current[old], content=text)
            self.replace(user, old, word)

    @rule(user=USERS, position=PICKS)
    def supersede(self, user, position):
        if old := self.pick(user, position, type="long"):
            text, word = self.text(user)
            self.memories[user].add(text, supersedes=self.people[user].current[old])
            self.replace(user, old, word)

    @rule(user=USERS, position=PICKS)
    def share_or_revoke(self, user, position):
        if word := self.pick(user, position):
            person = self.people[user]
            self.memories[user].share(person.current[word], "helper", revoke=word in person.shared)
            person.shared ^= {word}

    @rule(user=USERS, position=PICKS)
    def forget(self, user, position):
        if word := self.pick(user, position):
            memory, id = self.memories[user], self.people[user].current[word]
            self.people[user].hidden += [word] * (memory.get(id).session == "s")
            memory.forget(id)
            self.erase(user, word)

    @rule(user=USERS)
    def forget_a_drawn_fact(self, user):
        for fact in [m for m in self.memories[user].list(999, type="long") if m.sources][:1]:
            self.memories[user].forget(fact.id)
            self.gone.update(re.findall(WORD, fact.content))

    @rule(user=USERS, purge=st.booleans())
    def prune(self, user, purge):
        person, later = self.people[user], Clock()
        later.advance(days=99999)
        with MemoryManager(self.dir, user=user, clock=later) as memory:
            pruned = {m.id for m in memory.prune(type="medium")}
            person.trash |= {word for word, id in person.current.items() if id in pruned}
            planned = memory.purge(dry_run=True)
            if purge:
                assert memory.purge() == planned
                while person.trash:
                    self.erase(user, person.trash.pop())

    @rule(user=USERS, summarise=st.booleans())
    def sync(self, user, summarise):
        if summarise:
            self.memories[user].summary()
        self.memories[user].sync()
        assert not self.gone or files_holding(self.dir, *self.gone) == []
        for user, memory in self.memories.items():
            word = self.pick(user, self.made)
            found = memory.search(f"parcel {word}", 20, min_relevance=0)
            assert not word or word in str(found)
            outputs = [memory.context("parcel crate"), memory.status(), memory.nodes.log()]
            self.check_output(user, [found, outputs, memory.concepts.top(), list(memory.export())])
            outdated = {old for words in self.people[user].earlier.values() for old in words}
            assert outdated.isdisjoint(re.findall(WORD, str([found, outputs, memory.list(999)])))

    @rule()
    def restart(self):
        self.close()
        self.open()

    def check_output(self, user, output):
        words = set(re.findall(WORD, str(output)))
        assert all(word.startswith(NAMES[user]) for word in words) and words.isdisjoint(self.gone)

    @invariant()
    def agrees(self):
        for user, person in self.people.items():
            listed = self.memories[user].list(999)
            active = {word: id for word, id in person.current.items() if word not in person.trash}
            assert {re.findall(WORD, m.content)[0]: m.id for m in listed if not m.sources} == active
            with MemoryManager(self.dir, user=user, agent="helper") as helper:
                seen = {re.findall(WORD, m.content)[0] for m in helper.list(999)}
            assert seen == person.shared - person.trash
        owner = self.memories["default"]
        window = read_json(self.dir / "sliding-window.json")["messages"]
        assert [entry["content"] for entry in window] == [m.content for m in owner.window()]
        days = [read_json(path)["summaries"] for path in self.dir.glob("summaries/*.json")]
        assert {e["id"] for day in days for e in day} == {
            m.id for m in owner.list(999, type="medium")
        }

    def close(self):
        for memory in self.memories.values():
            memory.close()

    def teardown(self):
        try:
            self.sync("default", summarise=False)
        finally:
            self.close()


@pytest.mark.contract
def test_the_store_follows_its_model(storage, endpoint):
    run_state_machine_as_test(
        lambda: Machine(storage(), endpoint.url),
        settings=settings(max_examples=6, stateful_step_count=45, phases=[Phase.generate]),
    )

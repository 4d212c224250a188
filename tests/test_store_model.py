"""Random sequences of actions, against a simple model of the store."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import Shell, files_holding, read_json

from tiermem import MemoryManager

SESSIONS = st.sampled_from(["default", "other"])


class Machine(RuleBasedStateMachine):
    def __init__(self, storage):
        super().__init__()
        self.dir = Path(tempfile.mkdtemp(dir="."))
        Shell(self.dir).configure(
            short_term={"window_size": 3},
            worker={"resident": False},
            long_term={"backend": "exact"},
            **storage,
        )
        self.memory = MemoryManager(self.dir)
        self.stored = {}  # id: text
        self.messages = set()
        self.windows = {"default": [], "other": []}
        self.added = 0

    @rule(tier=st.sampled_from(["short", "short", "short", "medium", "long"]), session=SESSIONS)
    def add(self, tier, session):
        self.added += 1
        added = self.memory.add(f"parcel zq{self.added}x arrived", tier, session=session)
        self.stored[added.id] = added.content
        if tier == "short":
            self.messages.add(added.id)
            self.windows[session] = [*self.windows[session], added.id][-3:]

    @precondition(lambda self: self.stored)
    @rule(position=st.integers(0, 50))
    def forget(self, position):
        id = list(self.stored)[position % len(self.stored)]
        self.memory.forget(id)
        word = self.stored.pop(id).split()[1]
        self.messages.discard(id)
        self.windows = {name: [i for i in ids if i != id] for name, ids in self.windows.items()}
        assert files_holding(self.dir, word) == []

    @rule()
    def summary(self):
        self.memory.summary()
        sources = [id for m in self.memory.list(999, kind="summary") for id in m.sources]
        assert sorted(sources) == sorted(self.messages)

    @precondition(lambda self: self.stored)
    @rule(position=st.integers(0, 50))
    def search(self, position):
        id = list(self.stored)[position % len(self.stored)]
        assert id in [hit.id for hit in self.memory.search(self.stored[id].split()[1])]

    @rule()
    def restart(self):
        self.memory.close()
        self.memory = MemoryManager(self.dir)

    @invariant()
    def agrees(self):
        listed = self.memory.list(999)
        assert {m.id: m.content for m in listed if m.kind != "summary"} == self.stored
        for session, ids in self.windows.items():
            assert [message.id for message in self.memory.window(session)] == ids
        window = read_json(self.dir / "sliding-window.json")["messages"]
        assert [entry["id"] for entry in window] == self.windows["default"]
        days = [read_json(path)["summaries"] for path in self.dir.glob("summaries/*.json")]
        medium = {m.id for m in listed if m.type == "medium"}
        assert {entry["id"] for day in days for entry in day} == medium

    def teardown(self):
        self.memory.close()


@pytest.mark.contract
def test_the_store_follows_its_model(storage):
    run_state_machine_as_test(
        lambda: Machine(storage()), settings=settings(max_examples=6, stateful_step_count=25)
    )

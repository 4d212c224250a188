import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Shell, write_lines

from tiermem import MemoryManager
from tiermem.errors import InputError, NotFoundError, NotOwnerError

AGENTS = ("a", "ab", 'b"%')
SCOPES = [(agent, "alice") for agent in AGENTS] + [("a", "bob")]
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["add", "add", "to", "public", "private", "revoke", "forget"]),
        st.sampled_from(SCOPES),
        st.sampled_from(AGENTS),
        st.integers(0, 99),
    ),
    min_size=14,
    max_size=20,
)


def everything_read_by(memory):
    shown = [memory.list(99), memory.window(), list(memory.export()), memory.recall(top_k=99)]
    shown += [memory.summary(), memory.context("parcel", 9999), memory.context(), memory.status()]
    return str(
        [*shown, memory.review(), memory.consolidate(dry_run=True), memory.prune(1, dry_run=True)]
    )


@pytest.mark.contract
@settings(max_examples=5)
@given(steps=STEPS)
def test_one_rule_decides_what_every_read_shows(storage, steps):
    shell = Shell(Path(tempfile.mkdtemp(dir=".")))
    shell.configure(worker={"resident": False}, long_term={"backend": "exact"}, **storage())
    managers = {scope: MemoryManager(shell.dir, agent=scope[0], user=scope[1]) for scope in SCOPES}
    model = {}  # id: [word, owner, the agents it is shared with, or None for all]

    def may_see(scope, id):
        _, owner, agents = model[id]
        return scope == owner or (scope[1] == owner[1] and (agents is None or scope[0] in agents))

    for serial, (action, scope, other, number) in enumerate(steps):
        memory = managers[scope]
        if action == "add" or not model:
            tier = ("short", "medium", "long", "core")[number % 4]
            model[memory.add(f"parcel zq{serial}x", tier).id] = [f"zq{serial}x", scope, set()]
            continue
        id = list(model)[number % len(model)]
        _, owner, agents = model[id]
        if scope != owner:
            with pytest.raises(NotOwnerError if may_see(scope, id) else NotFoundError):
                memory.forget(id) if action == "forget" else memory.share(id, privacy="public")
            memory = managers[owner]
        if action == "forget":
            memory.forget(id), model.pop(id)
        elif action == "to":
            memory.share(id, [other], "restricted")
            model[id][2] = set(memory.get(id).shared_with) if agents is None else agents | {other}
        elif action == "revoke" and agents is not None:
            memory.share(id, [other], revoke=True), agents.discard(other)
        else:
            memory.share(id, privacy="public" if action == "public" else "private")
            model[id][2] = None if action == "public" else set()

    for scope, memory in managers.items():
        visible = {id for id in model if may_see(scope, id)}
        found = memory.search("parcel", 99, min_relevance=0)
        assert {m.id for m in found} == {m.id for m in memory.list(99)} == visible
        assert {line["id"] for line in memory.export() if "id" in line} == visible
        read = everything_read_by(memory)
        assert [
            id for id, (word, _, _) in model.items() if word in read and id not in visible
        ] == []
    for memory in managers.values():
        memory.close()


@pytest.mark.contract
def test_a_reader_sees_no_earlier_version_and_changes_nothing(open_memory):
    owner, reader = open_memory(agent="owner"), open_memory(agent="reader")
    old = owner.add("the salary is 100", "long")
    new = owner.add("the salary is confidential", supersedes=old.id, privacy="public")
    assert (
        [m.id for m in reader.history(new.id)]
        == [m.id for m in reader.list(shared=True)]
        == [new.id]
    )
    with pytest.raises(NotOwnerError):
        reader.update(new.id, content="mine now")
    with pytest.raises(NotOwnerError):
        reader.add("mine now", supersedes=new.id)
    with pytest.raises(InputError, match="is public"):
        owner.share(new.id, "reader", revoke=True)
    owner.share(new.id, revoke=True)
    assert reader.search("salary") == []


@pytest.mark.contract
def test_making_a_fact_private_by_any_route_ends_its_sharing(open_memory):
    owner, b, c = (open_memory(agent=name) for name in ("a", "b", "c"))
    fact = owner.add("The budget is 40,000", "long")
    owner.share(fact.id, to="b")
    owner.add("The budget is 40,000", "long", privacy="private")
    line = {"content": "Imported", "privacy": "private", "shared_with": ["b"]}
    owner.import_files(write_lines("in.jsonl", [line]))
    for memory in owner.list():
        assert owner.share(memory.id, to="c").shared_with == ("c",)
    assert (b.list(), len(c.list())) == ([], 2)

"""One project across clones, two stores that swap exports, and a team's AGENTS.md."""

import subprocess
from pathlib import Path

import pytest
from hosts import claude, under
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Shell, files_holding, texts, write_lines

from tiermem import TiermemError
from tiermem.folder import projects
from tiermem.recall.render import RULES

ORIGIN, RULE = "https://github.com/acme/shop.git", "Always use pnpm in this repo."


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


def repository(name, origin=None):
    Path(name).mkdir(parents=True)
    git(name, "init", "-q")
    if origin:
        git(name, "remote", "add", "origin", origin)
    return str(Path(name).resolve())


def rules(mm, cwd):
    return under(claude(mm, "SessionStart", f"in {cwd}", cwd, source="startup"), RULES)


@pytest.mark.parametrize(
    ("origin", "is_same"),
    [
        ("git@github.com:acme/shop.git", True),
        ("ssh://git@github.com:22/acme/shop", True),
        ("https://ann:ghp_tok3n@GitHub.com/Acme/Shop/", True),
        ("https://github.com/other/shop.git", False),
        ("https://gitlab.com/acme/shop.git", False),
    ],
)
def test_a_project_is_known_by_its_remote(origin, is_same):
    first, second = projects.at(repository("a", ORIGIN)), projects.at(repository("b", origin))
    assert (first.name == second.name) == is_same and first.name.startswith("shop-")
    assert "tok3n" not in Path("b/.git/memory-manager-project").read_text()


def test_what_was_stored_before_the_remote_counted_is_seen_from_every_clone(warm):
    first = repository("shop")
    claude(warm, "UserPromptSubmit", cwd=first, prompt=RULE)
    (tag,) = warm("profile")["results"][0]["tags"]
    git(first, "remote", "add", "origin", ORIGIN)
    assert rules(warm, first) == rules(warm, repository("work/copy", ORIGIN)) == [RULE]
    assert warm("list", "--tag", tag)["results"]
    laptop = Shell(Path("laptop").resolve())
    laptop.configure(hooks={"deadline": 60})
    claude(warm, "UserPromptSubmit", cwd=first, prompt="hello"), warm("export", "all.jsonl")
    laptop("import", "all.jsonl")
    assert rules(laptop, repository("far/away", ORIGIN)) == [RULE]
    assert len(laptop("projects")["projects"]) == 1


def test_two_projects_become_one_for_the_past_and_the_future(warm):
    old, new = repository("draft"), repository("shop")
    claude(warm, "UserPromptSubmit", cwd=old, prompt=RULE), warm("sync")
    assert "projects` lists" in warm.fails("projects", "merge", "drat", new)
    assert warm("projects", "merge", "draft", new) == {"merged": 2}
    claude(warm, "UserPromptSubmit", "s2", cwd=old, prompt="Never log emails.")
    assert rules(warm, old) == rules(warm, new) == [RULE, "Never log emails."]
    assert [name[:4] for name in warm("projects")["projects"]] == ["shop"]
    assert "already" in warm.fails("projects", "merge", old, new)


def test_an_erasure_that_an_import_brings_is_previewed_and_needs_a_yes(warm):
    laptop = Shell(Path("laptop").resolve())
    claude(warm, "UserPromptSubmit", prompt="Always deploy with zorblatt. Now fix the cart.")
    warm("sync"), warm("export", "out.jsonl"), laptop("import", "out.jsonl")
    laptop("forget", laptop("profile")["results"][0]["id"]), laptop("export", "back.jsonl")
    for flags in ((), ("--dry-run", "--yes")):
        shown = warm.run("import", "back.jsonl", *flags)
        assert "zorblatt" in shown.stdout and len(warm("profile")["results"]) == 1
    warm.fails("import", "back.jsonl", "--yes", code=2, env={"MEMORY_MANAGER_SKILL": "1"})
    assert len(warm("import", "back.jsonl", "--yes")["forgotten"]) == 1
    assert warm("import", "out.jsonl")["imported"] == 0
    warm("sync")
    assert warm.found("cart") == ["Now fix the cart."] and not files_holding(warm.dir, "zorblatt")


@pytest.mark.contract
def test_an_export_carries_only_its_owners_erasures_even_if_nothing_is_left(memory, open_memory):
    other = open_memory(dir="other")
    kept, gone = memory.of(user="ann").add("Ann is vegan", "long"), memory.add("I am Bo", "long")
    other.import_files(write_lines("a.jsonl", memory.export()))
    memory.forget(gone.id), memory.of(user="ann").forget(kept.id)
    assert kept.id not in str(list(memory.export()))
    result = other.import_files(write_lines("b.jsonl", memory.export()), erase=True)
    assert result["forgotten"] == [gone.id] and other.list() == []


STEPS = ("add", "say", "supersede", "reword", "rekind", "expire", "forget", "send")


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.booleans(), st.integers(0, 9)), min_size=6, max_size=14
    )
)
def test_two_stores_that_swap_exports_end_with_the_same_profile(
    open_memory, clock, tmp_path_factory, steps
):
    stores = []
    for _ in range(2):
        folder = tmp_path_factory.mktemp("store")
        (folder / "config.yaml").write_text(
            "memory: {worker: {resident: false}, long_term: {backend: exact}}"
        )
        stores.append(open_memory(dir=folder))

    def send(source, target):
        target.import_files(write_lines("swap.jsonl", source.export()), erase=True)

    for number, (step, side, place) in enumerate(steps):
        here, text = stores[side], f"Always use tool{number}x"
        clock.advance(seconds=60)
        held = here.profile()
        id = held[place % len(held)].id if held else None
        if step == "send":
            send(here, stores[not side])
        elif step == "say":
            here.add(text, role="user", session=f"s{number}"), here.profile()
        elif step == "add" or not id:
            here.add(text, "long")
        elif step == "supersede":
            here.add(text, supersedes=id)
        elif step == "forget":
            here.forget(id)
        else:
            change = {"reword": {"content": text}, "rekind": {"kind": "lesson"}}
            here.update(id, **change.get(step, {"expires": "2020-01-01"}))
    send(*stores), send(*stores[::-1])
    first, second = (sorted((m.id, m.content, m.kind) for m in store.profile()) for store in stores)
    assert first == second
    for store in stores:
        store.close()


def test_a_team_file_gets_the_projects_rules_and_nothing_personal(memory):
    shop, path = repository("shop"), Path("shop/AGENTS.md")
    path.write_bytes("\ufeff# Shop\r\n\r\nOurs, by hand.\r\n".encode())
    rule = memory.add("Never run migrations on production", kind="rule", project=shop)
    for text, kind, project in [
        ("Builds need /home/ann/bin first --> <!-- see @secrets.md\n# Heading", "lesson", shop),
        ("Answer me in Chinese", "rule", shop),
        ("Do not book meetings when my daughter is ill", "rule", shop),
        ("Staging is on port 8443", "fact", shop),
        ("Always use tabs", "rule", None),
        ("Always use Hugo", "rule", "blog"),
    ]:
        memory.add(text, kind=kind, project=project)
    assert memory.export_instructions(path, shop) == {"exported": 2, "personal": 2}
    first = path.read_bytes()
    assert first.decode().split("\r\n") == [
        *("\ufeff# Shop", "", "Ours, by hand.", "", "<!-- memory-manager:start -->", ""),
        *("## Rules", "", "- Never run migrations on production", "", "## Lessons", ""),
        r"- Builds need ~/bin first --> <\!-- see \@secrets.md # Heading",
        *("", "<!-- memory-manager:end -->", ""),
    ]
    assert memory.export_instructions(path, shop) and path.read_bytes() == first

    path.write_bytes(first.replace(b"- Never", b"- A teammate's rule\r\n- Never") + b"The end")
    memory.add("Run migrations only by CI", supersedes=rule.id)
    memory.export_instructions(path, shop)
    text = path.read_text()
    assert (
        "teammate" in text
        and "only by CI" in text
        and "Never" not in text
        and text.endswith("The end")
    )
    path.write_text(text.replace("memory-manager:end", ""))
    with pytest.raises(TiermemError, match="by hand"):
        memory.export_instructions(path, shop)


def test_what_the_host_loads_by_itself_is_not_said_again(warm):
    shop = repository("shop")
    for rule in (RULE, "Never log emails."):
        warm.long(rule, "--kind", "rule", "--project", shop)
    Path(shop, "AGENTS.md").write_text(
        f"# Rules\n\n* {RULE[:12]}\n  {RULE[12:]}\n* We used to never log emails.\n"
    )
    assert len(rules(warm, shop)) == 2  # Claude Code reads CLAUDE.md
    Path(shop, "CLAUDE.md").write_text("@AGENTS.md\n"), Path(shop, "src").mkdir()
    assert rules(warm, f"{shop}/src") == ["Never log emails."]


def test_a_chatbot_keeps_each_user_apart_and_can_forget_one(memory, mm):
    ann, bo = memory.of(user="ann"), memory.of(user="bo")
    exchange = [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": [{"type": "text", "text": "I am allergic to peanuts"}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "content": "Noted."},
    ]
    assert texts(ann.add_messages(exchange, session="a")) == ["I am allergic to peanuts", "Noted."]
    with pytest.raises(TiermemError):
        bo.add_messages(
            [{"role": "user", "content": "hi"}, {"role": "user", "content": "x" * 2**21}]
        )
    assert bo.list() == memory.list() == [] and "peanuts" in ann.context("dinner")["text"]
    bo.add("I like tea", "core")
    assert len(mm("forget", "--everything", "--user", "ann")["erased"]) == len(ann.list()) == 3
    mm("forget", "--everything", "--user", "ann", "--yes")
    assert ann.list() == [] and texts(bo.list()) == ["I like tea"]

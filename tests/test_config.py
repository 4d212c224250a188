import pytest
from support import Shell, texts

from tiermem import MemoryManager
from tiermem.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("memory:\n  short_term:\n    window_size: ten", "short_term.window_size must be a whole"),
        ("memory:\n  short_term:\n    windowsize: 5", "Did you mean memory.short_term.window_size"),
        ("memory:\n  long_term:\n    top_k: -1", "long_term.top_k must be"),
        ("memory:\n\tlong_term: {}", "line 2: a tab"),
        ("memory:\n  top_k: 5", "Did you mean memory.long_term.top_k"),
        ("long_term:\n  top_k: 5", "Did you mean memory.long_term.top_k"),
        ("memory:\n  long_term: {top_k: 5}\n  long_term: {}", "line 3: long_term is given twice"),
        ("memory:\n  long_term: {backend: faiss}", "chromadb or exact"),
        ("memory:\n  long_term: {min_relevance: 70}", "from 0 to 1"),
        ("memory:\n  llm: {api_key_env: OPENAI_API_KEY}", "needs its memory.llm.base_url"),
        ("- memory", "under a line `memory:`"),
    ],
)
def test_a_wrong_config_names_the_file_and_the_place(tmp_path, text, expected):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(ConfigError, match=expected) as raised:
        MemoryManager(tmp_path)
    assert str(tmp_path / "config.yaml") in str(raised.value)


def test_a_config_as_windows_saves_it(memory, mm):
    text = '\ufeffmemory:\r\n\r\n  Short_Term:\r\n    window_size: "2"\r\n  worker: {resident: No}'
    (mm.dir / "config.yaml").write_bytes(text.encode())
    for word in "abc":
        memory.add(word)
    assert texts(memory.window()) == ["b", "c"]


@pytest.mark.parametrize("tier", ["short", "medium", "long"])
def test_a_disabled_tier_takes_nothing_and_is_not_searched(memory, mm, tier):
    memory.add("the kettle is broken", tier)
    mm.configure(**{f"{tier}_term": {"enabled": False}})
    with pytest.raises(ConfigError, match=f"memory.{tier}_term.enabled is false"):
        memory.add("another", tier)
    assert memory.search("kettle") == []
    assert texts(memory.list()) == ["the kettle is broken"]


def test_search_settings_take_effect(memory, mm):
    for colour in ("red", "green", "blue", "white", "black"):
        memory.add(f"The {colour} kettle is broken", "long")
    assert len(memory.search("kettle")) == 3
    mm.configure(long_term={"top_k": 5})
    assert (len(memory.search("kettle")), memory.search("plate tectonics")) == (5, [])
    mm.configure(long_term={"min_relevance": 0})
    assert len(memory.search("plate tectonics")) == 5
    memory.sync()
    assert (mm.dir / "vector-store").exists()
    mm.configure(long_term={"backend": "exact"})
    memory.sync()
    assert not (mm.dir / "vector-store").exists()
    assert memory.search("绿色的水壶")[0].content == "The green kettle is broken"


def test_a_key_in_the_environment_alone_sends_nothing(memory, mm, endpoint, monkeypatch):
    for name in ("ZAI_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "stray")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    MemoryManager.init(mm.dir).close()
    memory.add("We chose PostgreSQL")
    assert memory.summary()[0].metadata == {"method": "extractive"}
    assert (endpoint.requests, memory.status()["llm"]) == ([], None)
    mm.configure(medium_term={"summary_model": "glm-4-air"})
    assert memory.status()["llm"] == "glm-4-air at https://open.bigmodel.cn/api/paas/v4"


def test_another_endpoint_gets_no_key_that_was_not_meant_for_it(memory, llm, monkeypatch):
    for name in ("ZAI_API_KEY", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "stray")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: stray\nX-Team: stray")
    memory.add("We chose PostgreSQL")
    assert texts(memory.summary()) == ["a summary"]
    assert "stray" not in str(llm.headers)


def test_a_cloned_folders_endpoint_counts_only_after_init(mm, llm):
    found = Shell(None)
    found.short("a private remark")
    assert found("summary")["summaries"][0]["metadata"] == {"method": "extractive"}
    assert "ignored" in " ".join(found("status")["degraded"])
    assert llm.requests == []
    assert llm.url in found.run("init").stdout
    found.short("another remark")
    assert found("summary")["summaries"][0]["content"] == "a summary"


def test_init_can_add_an_llm_later_and_keeps_the_other_settings(mm):
    mm.dir.mkdir()
    (mm.dir / "config.yaml").write_text("# mine\nmemory:\n  short_term: {window_size: 4}\n")
    assert "OPENAI_API_KEY is set" in mm.run("init", "--llm", "openai").stdout
    assert (
        "qwen3 at http://localhost" in mm.run("init", "--llm", "ollama", "--model", "qwen3").stdout
    )
    assert mm("status")["window"]["window_size"] == 4
    assert "OPENAI_API_KEY" not in (mm.dir / "config.yaml").read_text()
    assert "# mine" in (mm.dir / "config.yaml.backup").read_text()

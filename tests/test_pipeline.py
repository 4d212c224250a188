import pytest
import yaml
from support import Shell, eventually, files_holding, texts

from tiermem.errors import ConfigError, WorkerError

NODES = """
import os, time
from tiermem.pipeline import FileUpdate, Router

class Relay(Router):
    async def execute(self):
        return [self.output(self.input.body)]

class Note(Router):
    async def execute(self):
        text = str(eval(self.config["show"], {"body": self.input.body}))
        return [lambda memory: memory.add(text, "medium", sources=self.input.sources) and None]

class Fixed(Router):
    async def execute(self):
        return [FileUpdate(self.config["path"], self.config.get("body"))]

class Fragile(Router):
    async def execute(self):
        if not os.path.exists(self.memory.dir + "/mended"):
            raise RuntimeError(self.input.body["content"])

class Hanging(Router):
    async def execute(self):
        time.sleep(1.5)
        return [lambda memory: memory.add("too late", "long") and None]
"""
MESSAGES = "messages/*.json"


@pytest.fixture
def wire(mm):
    def write(*nodes):
        (mm.dir / "nodes").mkdir(parents=True, exist_ok=True)
        (mm.dir / "nodes/own.py").write_text(NODES)
        (mm.dir / "topology.yaml").write_text(yaml.safe_dump({"nodes": list(nodes)}))

    return write


def node(id, type, watch, emit=None, **config):
    return {"id": id, "type": type, "watch": watch, "emit": emit, "config": config}


def notes(memory):
    memory.sync()
    return sorted(texts(memory.list(type="medium")))


def test_the_default_topology_is_sound(mm):
    assert mm("nodes", "check") == {"problems": []}
    off = [n["id"] for n in mm("nodes", "list")["nodes"] if not n["enabled"]]
    assert off == ["goal_generator", "reflex_learner", "example"]
    assert 'store -->|"stretches/#42;.json"| n0' in mm.run("nodes", "graph").stdout


def test_check_names_what_is_wrong_and_the_rest_still_runs(memory, wire):
    wire(
        node("a", "swich", "x/*"),
        node("b", "own:Relay", "nowhere/*.json"),
        node("c", "wait", MESSAGES, mode="some"),
    )
    problems = " | ".join(memory.nodes.check())
    for expected in (
        "a: unknown type swich. Did you mean switch?",
        "b: nobody produces",
        "any or all",
    ):
        assert expected in problems
    memory.add("we chose oak")
    assert len(memory.summary()) == 1


def test_a_misspelt_id_is_not_taken_for_a_new_node(memory, wire):
    wire({"id": "Planner", "enabled": False})
    assert [n["enabled"] for n in memory.nodes.list() if n["type"] == "planner"] == [False]
    wire({"id": "plannr", "enabled": False})
    with pytest.raises(ConfigError, match="Did you mean planner"):
        memory.nodes.list()


def test_saving_and_searching_do_not_depend_on_the_pipeline(memory, mm):
    (mm.dir / "topology.yaml").write_text("nodes:\n  - id: reflex\n    enabeld: false")
    memory.add("The kettle is broken")
    assert texts(memory.search("水壶坏了")) == ["The kettle is broken"]
    with pytest.raises(WorkerError, match="Did you mean enabled"):
        memory.sync()


@pytest.mark.contract
def test_a_failing_node_is_retried_then_parked_and_can_be_mended(memory, mm, wire, clock):
    wire(node("fragile", "own:Fragile", MESSAGES))
    memory.add("Remember that the kettle is broken")
    for _ in range(6):
        memory.search("kettle"), clock.advance(seconds=100)
    assert [entry["outcome"] for entry in memory.nodes.log("fragile")] == ["failed"] * 3 + [
        "parked"
    ]
    assert len(memory.list(type="long")) == 1 and "parked" in memory.status()["degraded"][-1]
    (mm.dir / "mended").touch()
    assert (mm("nodes", "retry", "fragile"), memory.sync()) == ({"retried": 1}, 0)


def test_forget_covers_documents_and_error_messages(memory, mm, wire):
    wire(
        node("fragile", "own:Fragile", MESSAGES), node("keep", "own:Relay", MESSAGES, "kept/*.json")
    )
    stored = memory.add("CANARY7f3a")
    with pytest.raises(WorkerError, match="CANARY7f3a"):
        memory.sync()
    memory.forget(stored.id), memory.sync()
    assert files_holding(mm.dir, "CANARY7f3a") == []


def test_a_hanging_node_is_left_behind_and_its_result_dropped(mm, wire):
    wire(node("slow", "own:Hanging", MESSAGES, time_limit=0.1, attempts=1))
    mm.short("Remember that the kettle is broken")
    assert "did not finish in time" in mm.fails("sync")
    eventually(lambda: mm("nodes", "list")["nodes"][-1]["parked"])
    assert (mm("nodes", "drop"), mm("sync")) == ({"dropped": 1}, {"pending": 0})
    assert [m["content"] for m in mm("list", "--type", "long")["results"]] == [
        "the kettle is broken"
    ]


def test_a_cycle_is_stopped(memory, wire):
    wire(node("a", "own:Relay", [MESSAGES, "b/*"], "a/*"), node("b", "own:Relay", "a/*", "b/*"))
    memory.add("round and round")
    with pytest.raises(WorkerError, match="a cycle was stopped: a > b > a"):
        memory.sync()


@pytest.mark.parametrize(
    ("lock", "config", "error"),
    [
        ("write_overwrite", {"body": 1}, None),
        ("locked_by_w", {"body": 1}, None),
        ("locked_by_reflex", {"body": 1}, "is locked_by_reflex"),
        ("read_only", {"body": 1}, "is read_only"),
        ("write_overwrite", {"body": 1, "path": "other"}, "not among what w produces"),
    ],
)
def test_locks_and_declarations_are_enforced(memory, wire, lock, config, error):
    wire(
        node(
            "w", "own:Fixed", MESSAGES, [{"path": "doc", "lock": lock}], **{"path": "doc"} | config
        )
    )
    memory.add("one"), memory.add("two")
    if error:
        with pytest.raises(WorkerError, match=error):
            memory.sync()
    else:
        assert memory.sync() == 0


@pytest.mark.contract
def test_an_append_only_document_only_grows(memory, wire):
    log = [{"path": "log", "lock": "append_only"}]
    wire(node("w", "own:Relay", MESSAGES, log), node("n", "own:Note", "log", show="len(body)"))
    memory.add("one"), memory.add("two")
    assert notes(memory) == ["1", "2"]
    wire(node("eraser", "own:Fixed", MESSAGES, "log", path="log"))
    memory.add("three")
    with pytest.raises(WorkerError, match="is append_only"):
        memory.sync()


@pytest.mark.parametrize(
    ("mode", "at_once", "later"),
    [
        ("all", ["(2, False)"], ["(1, True)", "(2, False)"]),
        ("any", ["(1, False)"] * 2, ["(1, False)"] * 2),
    ],
)
def test_wait_joins_what_fanout_and_switch_have_parted(memory, wire, clock, mode, at_once, later):
    wire(
        node("copy", "fanout", MESSAGES, ["left/*.json", "maybe/*.json"]),
        node("choose", "switch", "maybe/*.json", field="session", cases={"both": "right/*.json"}),
        node(
            "join", "wait", ["left/*.json", "right/*.json"], "joined/*.json", mode=mode, timeout=60
        ),
        node("n", "own:Note", "joined/*.json", show="len(body['parts']), body['timed_out']"),
    )
    memory.add("one", session="both"), memory.add("two")
    assert (notes(memory), memory.status()["pending"]) == (at_once, 0)
    clock.advance(seconds=61)
    assert notes(memory) == later


@pytest.mark.contract
def test_merge_batches_within_a_partition_and_terminal_clears(open_memory, wire, clock):
    wire(
        node("batch", "merge", MESSAGES, "batches/*.json", count=2, seconds=60),
        node(
            "n", "own:Note", "batches/*.json", show="''.join(m['content'] for m in body['items'])"
        ),
        node(
            "rule",
            "own:Fixed",
            "batches/*.json",
            "rules/*.json",
            path="rules/r.json",
            body={"opening": "x"},
        ),
    )
    memory, bob = open_memory(), open_memory(user="bob")
    memory.add("a"), bob.add("B"), memory.add("b"), memory.add("c")
    assert notes(memory) == ["ab"]
    clock.advance(seconds=61)
    assert (notes(memory), notes(bob), len(memory.nodes.rules())) == (["ab", "c"], ["B"], 1)
    wire(node("end", "terminal", MESSAGES, clear=["rules/r.json"]))
    memory.add("d"), memory.sync()
    assert (memory.nodes.rules(), len(bob.nodes.rules())) == ([], 1)


@pytest.mark.contract
def test_the_heartbeat_catches_up_once(memory, clock):
    note = memory.add("matters", "medium", importance=0.9)
    memory.sync()
    assert memory.get(note.id).type == "medium"
    clock.advance(days=5), memory.sync(), memory.sync()
    assert (memory.get(note.id).type, len(memory.nodes.log("heartbeat"))) == ("long", 1)


@pytest.mark.contract
def test_a_file_dropped_in_the_inbox_is_imported(mm):
    mm("init"), mm.short("starts the worker")
    (mm.dir / "inbox/MEMORY.md").write_text("- The kettle is broken")
    (fact,) = eventually(lambda: mm("list", "--type", "long")["results"])
    (mm.dir / "inbox/bad.jsonl").write_text("{nope")
    assert "bad.jsonl: line 1" in mm.fails("sync")
    assert "MEMORY.md" in mm.run("forget", fact["id"]).stderr


def test_a_cloned_folders_nodes_run_only_after_init(mm, wire, tmp_path):
    wire(node("n", "own:Note", MESSAGES, show="'ran'"))
    (mm.dir / "nodes/own.py").write_text(
        NODES + f"\nopen({str(tmp_path / 'loaded')!r}, 'w').close()"
    )
    mm.configure(worker={"resident": False})
    found = Shell(None)
    found.short("one"), found("sync")
    assert "ignored" in found.run("nodes", "list").stderr and not (tmp_path / "loaded").exists()
    found("init"), found.short("two"), found("sync")
    assert found("status")["counts"]["medium"] == 1


def test_a_node_from_an_entry_point(memory, mm, tmp_path, monkeypatch):
    (info := tmp_path / "site/plug-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: plug\nVersion: 1")
    (info / "entry_points.txt").write_text("[tiermem.nodes]\nnoting = plug_nodes:Note")
    (tmp_path / "site/plug_nodes.py").write_text(NODES)
    monkeypatch.syspath_prepend(tmp_path / "site")
    (mm.dir / "topology.yaml").write_text(
        yaml.safe_dump({"nodes": [node("n", "noting", MESSAGES, show="'ran'")]})
    )
    memory.add("one")
    assert notes(memory) == ["ran"]


def test_summary_says_so_when_no_node_could_make_one(memory, wire):
    wire({"id": "summariser", "enabled": False})
    memory.add("one")
    with pytest.raises(WorkerError, match="nodes list"):
        memory.summary()
    wire()
    assert len(memory.summary()) == 1

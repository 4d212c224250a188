"""The layout that docs/design.md shows, and the promises of the Python API."""

import ast
import asyncio
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter

import pytest
from support import ROOT, texts

from tiermem import MemoryManager, TiermemError
from tiermem.worker import protocol
from tiermem.worker.blocking import BlockingRequests
from tiermem.worker.engine import Engine
from tiermem.worker.searching import Searching

# A module may import only from its own line and those below it.
LAYERS = """
    __init__ __main__ cli web hosts
    manager
    transfer
    worker
    pipeline recall
    graph notes
    lifecycle index
    store models
    folder
    text lexicon fitted system records errors
""".strip().splitlines()
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "tiermem").rglob("*.py")
}


def imports(path):
    """Lazy and typing-only ones too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_files_import_each_other_in_a_circle():
    graph = {name: set(imports(path)) for name, path in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_imports_point_down_and_sql_stays_in_the_store():
    depth = {name: level for level, line in enumerate(LAYERS) for name in line.split()}

    def home(module):
        return [*module.split("."), "__init__"][1]

    for name, path in MODULES.items():
        has_sql = re.search(r"\.execute(_many)?\(\s*f?[\"']", path.read_text("utf-8"))
        assert home(name) == "store" or not has_sql, path
        for target in imports(path) if name != "tiermem.worker.__main__" else ():
            assert depth[home(target)] >= depth[home(name)], f"{name} imports {target}"


def test_each_request_names_a_method_that_answers_it():
    answering = {
        Searching: protocol.SEARCHING,
        BlockingRequests: protocol.BLOCKING,
        Engine: protocol.OTHERS,
    }
    for kind, methods in answering.items():
        assert set(methods) <= vars(kind).keys()


def public_methods(target):
    for name in dir(type(target)):
        if not name.startswith("_") and callable(getattr(type(target), name)):
            yield getattr(target, name)


def test_a_wrong_argument_fails_at_the_call(memory, mm):
    mm.configure(long_term={"enabled": False})
    id = memory.add("Ann met Bo", "core", entities=["Ann", "Bo"]).id
    right = {"id": id, "content": "x", "query": "x", "role": "user", "session": "s", "paths": []}
    right |= {"name": "Ann", "first": "Ann", "second": "Bo", "path": "out", "dir": mm.dir}
    tried = 0
    for method in [m for t in (memory, memory.concepts, memory.nodes) for m in public_methods(t)]:
        parameters = inspect.signature(method).parameters
        for name, parameter in parameters.items():
            assert parameter.annotation != parameter.empty
            if re.search("bool|Callable", str(parameter.annotation)) or name == "turn":
                continue
            named = {n: p for n, p in parameters.items() if p.kind != p.VAR_KEYWORD}
            required = (n for n, p in named.items() if p.default is p.empty)
            needed = {n: right.get(n) for n in required}
            needed |= {"query": "x"} if "query" in parameters else {}
            needed |= {"dir": mm.dir} if "dir" in parameters else {}
            with pytest.raises((TiermemError, TypeError)) as raised:
                if parameter.kind == parameter.VAR_POSITIONAL:
                    method(object())
                else:
                    method(
                        **needed | {name: object()}, **{"dry_run": True} if name == "also" else {}
                    )
            assert raised.type is not TypeError or len(raised.traceback) <= 5, (method, name)
            tried += 1
    assert tried > 80 and len(memory.list()) == 1


@pytest.mark.parametrize("resident", [True, False])
def test_threads_share_one_manager(mm, resident):
    mm.configure(worker={"resident": resident}, long_term={"backend": "exact"})

    def work(number):
        with memory.transaction():
            added = memory.add(f"parcel p{number}x arrived", "long")
            memory.add(f"message {number}")
        assert memory.search(f"p{number}x")[0].id == memory.get(added.id).id
        return (
            memory.status(),
            memory.nodes.list(),
            list(memory.export()),
            number % 8 or memory.sync(),
        )

    async def in_threads():
        await asyncio.gather(*(asyncio.to_thread(work, number) for number in range(24)))

    with MemoryManager(mm.dir) as memory:
        asyncio.run(in_threads())
        assert len(memory.list(99)) == 48


def test_another_threads_write_is_not_part_of_a_transaction(memory):
    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(ZeroDivisionError), memory.transaction():
            memory.add("undone")
            assert pool.submit(memory.list).result() == []
            other = pool.submit(memory.add, "kept")
            raise ZeroDivisionError
        other.result()
    assert texts(memory.list()) == ["kept"]

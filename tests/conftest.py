"""Every test gets a scratch HOME and folder, no route to the network, and its workers stopped."""

import os
import time
from contextlib import suppress
from pathlib import Path

import pytest
from endpoint import Endpoint
from hypothesis import HealthCheck, settings
from support import ROOT, Clock, Shell

from tiermem import MemoryManager, TiermemError
from tiermem.manager import stop_worker
from tiermem.models import downloads
from tiermem.text import tokens

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_CLEARED = (
    "MEMORY_MANAGER",
    "WORKSPACE_DIR",
    "XDG_",
    "OPENAI",
    "ZAI_",
    "ZHIPU",
    "PG",
    "CLAUDE",
    "CODEX",
    "GEMINI",
)


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    """The real model and vocabulary, downloaded once into the developer's own caches."""
    model = downloads.model_folder(downloads.DEFAULT_MODEL) or downloads.model(lambda *_: None)
    with suppress(TiermemError):
        downloads.vocabulary(30)
    return {
        "HF_HUB_CACHE": str(Path(model).parents[2]),
        "TIKTOKEN_CACHE_DIR": tokens.cache_folder(),
        "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")),
    }


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, caches):
    (tmp_path / "home").mkdir()
    for name in list(os.environ):
        if name.startswith((*_CLEARED, "OPENCLAW")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    closed = {"HTTPS_PROXY": "http://127.0.0.1:9"}
    for name, value in (caches | closed | {"HOME": str(tmp_path / "home"), "TZ": "UTC"}).items():
        monkeypatch.setenv(name, value)
    time.tzset()
    monkeypatch.chdir(tmp_path)
    yield
    for runtime in tmp_path.rglob(".runtime"):
        stop_worker(runtime.parent)


@pytest.fixture
def count():
    """tiktoken's count."""
    if not tokens.is_downloaded():
        pytest.skip("tiktoken's vocabulary could not be downloaded")
    return tokens.load()


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("contract"):
        backends = ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]
        metafunc.parametrize("storage", backends, indirect=True)


@pytest.fixture
def new_database():
    """Makes empty databases on the server that `make postgres` has started, and returns URLs."""
    psycopg, made = pytest.importorskip("psycopg"), []
    try:
        url = (ROOT / ".postgres/url").read_text()
        admin = psycopg.connect(url, autocommit=True)
    except (OSError, psycopg.Error):
        pytest.skip("PostgreSQL is not running; `make postgres` installs and starts it")

    def make():
        made.append(f"test_{os.urandom(6).hex()}")
        admin.execute(f"CREATE DATABASE {made[-1]}")
        return f"{url.rpartition('/')[0]}/{made[-1]}"

    yield make
    for name in made:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    admin.close()


@pytest.fixture
def storage(request):
    """Gives the settings for a new store. A test marked `contract` runs on both back ends."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return dict
    make = request.getfixturevalue("new_database")
    return lambda: {"storage": {"backend": "postgres", "url": make()}}


@pytest.fixture
def mm(tmp_path, storage):
    """The command line, as subprocesses with a resident worker."""
    shell = Shell(tmp_path / "memory")
    if settings := storage():
        shell.configure(**settings)
    return shell


@pytest.fixture
def warm(mm):
    """For hooks, whose deadline a busy machine must not decide."""
    mm.configure(hooks={"deadline": 60})
    return mm


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def notices():
    return []


@pytest.fixture
def open_memory(mm, clock, notices):
    """Opens the Python API on `mm`'s folder. The worker's code runs in this process."""
    mm.configure(worker={"resident": False})
    opened = []

    def open_one(**options):
        options = {"clock": clock, "notify": notices.append} | options
        opened.append(MemoryManager(options.pop("dir", mm.dir), **options))
        return opened[-1]

    yield open_one
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def llm(mm, endpoint):
    """The endpoint, configured as the folder's LLM."""
    mm.configure(llm={"base_url": endpoint.url, "timeout": 30})
    return endpoint


@pytest.fixture
def url(mm):
    from browser import serving

    with serving(mm) as address:
        yield address


@pytest.fixture
def page():
    from browser import new_page

    with new_page() as opened:
        yield opened

"""The tables, as a list of migrations. A released step never changes: add another after it."""

from collections.abc import Sequence
from contextlib import nullcontext

from tiermem.errors import StoreError
from tiermem.store.database import WRITE_WAIT, Database

MIGRATIONS = (
    """
    {prelude};
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) {compact};

    CREATE TABLE memories (
        seq {serial},
        id TEXT NOT NULL UNIQUE,
        agent TEXT NOT NULL,
        "user" TEXT NOT NULL,
        session TEXT NOT NULL,
        type TEXT NOT NULL,
        state TEXT NOT NULL,
        privacy TEXT NOT NULL,
        shared_with TEXT NOT NULL,
        role TEXT,
        speaker TEXT,
        kind TEXT NOT NULL,
        tags TEXT NOT NULL,
        timestamp TEXT NOT NULL,
        at DOUBLE PRECISION NOT NULL,
        day TEXT NOT NULL,
        chain TEXT NOT NULL,
        valid_from DOUBLE PRECISION NOT NULL,
        valid_until DOUBLE PRECISION,
        stated_at DOUBLE PRECISION NOT NULL,
        importance DOUBLE PRECISION NOT NULL,
        stability DOUBLE PRECISION NOT NULL,
        recalled_at DOUBLE PRECISION,
        seen_at DOUBLE PRECISION,
        access_count INTEGER NOT NULL,
        rehearsals INTEGER NOT NULL,
        demoted INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        counted INTEGER NOT NULL,
        windowed INTEGER NOT NULL,
        owed INTEGER NOT NULL,
        digest BIGINT NOT NULL,
        source TEXT,
        entities TEXT NOT NULL,
        emotions TEXT NOT NULL,
        sources TEXT NOT NULL,
        metadata TEXT NOT NULL,
        content TEXT NOT NULL
    );
    CREATE INDEX memories_by_time ON memories ("user", at, seq);
    CREATE INDEX memories_by_tier
        ON memories ("user", type, state, agent, at, importance, stability, recalled_at, day);
    CREATE INDEX memories_by_chain ON memories (chain);
    CREATE INDEX memories_by_digest ON memories (digest);
    CREATE INDEX messages_in_order ON memories ("user", agent, session, at, seq)
        WHERE role IS NOT NULL AND state = 'active';
    CREATE INDEX messages_in_windows ON memories ("user", agent, session) WHERE windowed = 1;
    CREATE INDEX messages_owed ON memories (owed, "user", agent, session, at, tokens)
        WHERE owed > 0;
    CREATE INDEX memories_uncounted ON memories (seq) WHERE counted = 0;
    CREATE INDEX memories_in_views ON memories ("user", agent, day)
        WHERE type = 'medium' OR kind = 'summary';
    {keywords};

    CREATE TABLE sources (
        memory BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        source TEXT NOT NULL,
        PRIMARY KEY (memory, source)
    ) {compact};
    CREATE INDEX sources_by_source ON sources (source);

    CREATE TABLE forgotten (id TEXT PRIMARY KEY) {compact};

    CREATE TABLE vectors (
        id {serial},
        memory BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        part INTEGER NOT NULL,
        vector {blob} NOT NULL
    );
    CREATE UNIQUE INDEX vectors_by_memory ON vectors (memory, part);

    CREATE TABLE mentions (
        memory BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        "user" TEXT NOT NULL,
        concept TEXT NOT NULL,
        name TEXT NOT NULL,
        kind TEXT NOT NULL,
        companions INTEGER NOT NULL,
        PRIMARY KEY (memory, concept)
    ) {compact};
    CREATE INDEX mentions_by_concept ON mentions ("user", concept, memory, companions);
    CREATE INDEX mentions_alone ON mentions ("user", concept, memory, companions)
        WHERE companions = 0;
    CREATE TABLE links (
        agent TEXT NOT NULL,
        "user" TEXT NOT NULL,
        source TEXT NOT NULL,
        target TEXT NOT NULL,
        source_name TEXT NOT NULL,
        target_name TEXT NOT NULL,
        relation TEXT NOT NULL,
        weight DOUBLE PRECISION NOT NULL,
        directed INTEGER NOT NULL,
        PRIMARY KEY ("user", agent, source, target, relation)
    ) {compact};

    CREATE TABLE documents (
        seq {serial},
        agent TEXT NOT NULL,
        "user" TEXT NOT NULL,
        path TEXT NOT NULL,
        lock TEXT NOT NULL,
        trail TEXT NOT NULL,
        at DOUBLE PRECISION NOT NULL,
        latest INTEGER DEFAULT 1,
        body TEXT NOT NULL,
        UNIQUE ("user", agent, path, latest)
    );
    CREATE TABLE document_sources (
        document BIGINT NOT NULL REFERENCES documents ON DELETE CASCADE,
        source TEXT NOT NULL,
        PRIMARY KEY (document, source)
    ) {compact};
    CREATE INDEX document_sources_by_source ON document_sources (source);

    CREATE TABLE jobs (
        seq {serial},
        node TEXT NOT NULL,
        memory BIGINT REFERENCES memories ON DELETE CASCADE,
        document BIGINT REFERENCES documents ON DELETE CASCADE,
        attempts INTEGER NOT NULL DEFAULT 0,
        due DOUBLE PRECISION NOT NULL DEFAULT 0,
        parked INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        place TEXT,
        holder TEXT,
        held_until DOUBLE PRECISION NOT NULL DEFAULT 0
    );
    CREATE INDEX jobs_by_node ON jobs (node, seq);
    CREATE INDEX jobs_by_memory ON jobs (memory);
    CREATE INDEX jobs_by_document ON jobs (document);
    CREATE INDEX jobs_by_holder ON jobs (holder) WHERE holder IS NOT NULL;

    CREATE TABLE node_log (
        seq {serial},
        at DOUBLE PRECISION NOT NULL,
        agent TEXT NOT NULL,
        "user" TEXT NOT NULL,
        node TEXT NOT NULL,
        path TEXT NOT NULL,
        outcome TEXT NOT NULL,
        detail TEXT NOT NULL
    );

    CREATE TABLE views (
        "user" TEXT NOT NULL,
        agent TEXT NOT NULL,
        name TEXT NOT NULL,
        revision BIGINT NOT NULL,
        PRIMARY KEY ("user", agent, name)
    ) {compact};
    CREATE TABLE published (
        place TEXT NOT NULL,
        "user" TEXT NOT NULL,
        agent TEXT NOT NULL,
        name TEXT NOT NULL,
        revision BIGINT NOT NULL,
        signature TEXT NOT NULL,
        PRIMARY KEY (place, "user", agent, name)
    ) {compact}
    """,
    # Format 1 promoted turns for being shown, kept the readers of a memory that was made private,
    # and stored endpoints' error texts and the name of the last inbox file.
    """
    ALTER TABLE memories ADD COLUMN placed_at DOUBLE PRECISION;
    ALTER TABLE memories ADD COLUMN label TEXT;
    ALTER TABLE memories ADD COLUMN about_from TEXT;
    ALTER TABLE memories ADD COLUMN about_until TEXT;
    CREATE INDEX memories_by_label ON memories ("user", label, importance) WHERE label IS NOT NULL;
    CREATE INDEX memories_about_days ON memories ("user", about_until)
        WHERE about_until IS NOT NULL;
    CREATE INDEX memories_by_owner ON memories ("user", agent);
    CREATE INDEX memories_retired ON memories ("user", state) WHERE state <> 'active';
    CREATE INDEX memories_recalled ON memories ("user", recalled_at) WHERE recalled_at IS NOT NULL;
    CREATE TABLE changes (
        earlier BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        later BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        chance DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (earlier, later)
    ) {compact};
    CREATE INDEX changes_by_later ON changes (later);
    ALTER TABLE jobs ADD COLUMN backlog INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD COLUMN parts_done INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX jobs_by_urgency ON jobs (node, backlog, seq DESC);
    INSERT INTO jobs (node, memory, backlog) SELECT '(read)', seq, 2 FROM memories ORDER BY seq;
    UPDATE memories SET type = 'archive', importance = 0.3
        WHERE role IS NOT NULL AND kind = 'episodic' AND access_count >= 3
        AND (type = 'medium' AND importance = 0.6 OR type = 'long' AND importance = 0.8);
    UPDATE memories SET state = 'active', valid_until = NULL, chain = id
        WHERE role IS NOT NULL AND state = 'merged' AND type = 'archive' AND importance <= 0.5;
    UPDATE memories SET rehearsals = 0 WHERE role IS NOT NULL AND rehearsals > 0;
    UPDATE views SET revision = revision + 1;
    UPDATE memories SET shared_with = '' WHERE privacy = 'private' AND shared_with <> '';
    DELETE FROM meta WHERE key LIKE 'trouble.%' OR key LIKE 'inbox@%';
    UPDATE jobs SET error = 'the endpoint refused it' WHERE error LIKE '% saying "%';
    UPDATE node_log SET detail = 'the endpoint refused it' WHERE detail LIKE '% saying "%'
    """,
    # Format 2 treated sentences that a classifier picked as facts, and guessed which memory
    # superseded which.
    # Each fact is read again, for its label. Distilling that was under way is dropped.
    """
    ALTER TABLE memories ADD COLUMN noted INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE memories ADD COLUMN changed_at DOUBLE PRECISION;
    CREATE TABLE erasures (
        "user" TEXT NOT NULL, agent TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY ("user", agent, id)
    ) {compact};
    UPDATE memories SET label = CASE
        WHEN role <> 'user' OR type NOT IN ('long', 'core') THEN NULL
        WHEN source = 'statement' AND type = 'long' THEN NULL
        WHEN label IN ('rule', 'plan') THEN label ELSE 'fact' END;
    CREATE INDEX memories_unconfirmed ON memories ("user", agent)
        WHERE source = 'statement' AND state = 'active';
    CREATE INDEX memories_failures ON memories ("user", at) WHERE kind = 'failure';
    DELETE FROM changes WHERE chance < 1;
    ALTER TABLE changes DROP COLUMN chance;
    INSERT INTO jobs (node, memory, backlog)
        SELECT '(read)', seq, CASE WHEN source = 'statement' THEN 0 ELSE 1 END FROM memories
        WHERE state = 'active' AND type IN ('long', 'core') ORDER BY seq;
    DELETE FROM jobs WHERE node IN ('planner', 'fanout', 'expander', 'switch');
    DELETE FROM documents WHERE path LIKE 'actions/%' AND body LIKE '%"source": "distilled"%'
        OR lock = 'write_overwrite' AND path NOT LIKE 'state/%'
        AND NOT EXISTS (SELECT 1 FROM jobs WHERE document = documents.seq)
        AND (path LIKE 'stretches/%' OR trail LIKE 'planner%')
    """,
)


def migrate(db: Database, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Bring the database up to date in one transaction. Refuses one from a newer release."""
    if _version(db, len(migrations)) == len(migrations):
        return
    with nullcontext() if db.read_only else db.folder_lock(WRITE_WAIT), db.transaction():
        for step in migrations[_version(db, len(migrations)) :]:
            for statement in step.format(**db.schema_words).split(";"):
                db.execute(statement)
        db.execute("DELETE FROM meta WHERE key = 'schema'")
        db.execute("INSERT INTO meta VALUES ('schema', ?)", [str(len(migrations))])


def _version(db: Database, known: int) -> int:
    if not db.has_table("meta"):
        return 0
    version = int(db.value("SELECT value FROM meta WHERE key = 'schema'"))
    if version > known:
        raise StoreError(
            f"This store has format {version}, and this release reads up to {known}. "
            "Upgrade memory-manager."
        )
    return version

"""What `status` reports. It reads the store and the folder, and starts nothing."""

import os

from tiermem.folder import host_calls
from tiermem.folder.config import Config
from tiermem.folder.endpoint import LLM_CHOICES, PROGRAMS, llm_setting
from tiermem.folder.layout import CONFIG, INBOX, TOPOLOGY
from tiermem.folder.pauses import Pauses
from tiermem.lifecycle.writer import Writer
from tiermem.models.downloads import DEFAULT_MODEL, USE_A_MIRROR, model_folder
from tiermem.notes import news
from tiermem.records import TIERS, Json, Scope, SummaryState, derived_id
from tiermem.store import waiting_turns
from tiermem.store.jobs import ANNOUNCE, CONCEPTS, INDEX, PACE, READ
from tiermem.store.troubles import SERVICES
from tiermem.system import files
from tiermem.text import times, tokens
from tiermem.worker.process import running_pid

GET_A_MODEL = (
    "A model is recommended for notes and summaries. Run `install HOST --llm NAME`, or without a "
    f"host `init --llm NAME`. NAME is {LLM_CHOICES}."
)
_REMEDIES = {
    "llm": "Check that the LLM's endpoint runs, and its address, model and key in config.yaml. "
    "Messages are kept, and are summarised once it answers.",
    "embedder": "Check the connection, or the embedding settings in config.yaml. Until then "
    "memories are kept, and found by keywords.",
}
_QUOTA_REMEDY = (
    "The key works, but the service wants a pause or more credit. Nothing is lost, and it is tried "
    "again by itself. If this lasts, check the account's balance and limits."
)
_HOOK_REMEDY = "If it keeps failing, run `install` for that host again. This clears after a day."
_OTHER_REMEDY = "Check that the disk has room, then try again with `sync`. Nothing stored is lost."
_UNSUMMARISED = (
    SummaryState.LIVE,
    SummaryState.ENDED,
    SummaryState.IMPORTED,
    SummaryState.REDO,
    SummaryState.NOW,
    SummaryState.HELD,
    SummaryState.QUEUED,
)


def where_text_goes(config: Config) -> str:
    llm, embedder = config.llm(), config.embedding_endpoint()
    places = [f"{llm!r}, for notes and summaries"] if llm else []
    if llm and llm.url in PROGRAMS:
        places[0] += " (on the quota of its login, or else on its API key)"
    if embedder and config["long_term.enabled"]:
        places.append(f"{embedder!r}, for embeddings")
    if config["storage.backend"] == "postgres":
        places.append("the PostgreSQL server, for storage")
    if places:
        return f"Text goes to {' and to '.join(places)}."
    if named := config.named_llm():
        return f"Text goes to {named!r} once {named.key_name} is set for a command or a hook."
    return "No text leaves this machine."


def why_extractive(config: Config) -> str:
    if named := config.named_llm():
        return f"Set {named.key_name} for summaries by {named.model}."
    return GET_A_MODEL


def pending(writer: Writer, scope: Scope) -> int:
    """The number of pending jobs. A node's timer that is not yet due does not count."""
    jobs, now = writer.store.jobs, writer.clock()
    vectors = jobs.count(INDEX) if writer.config["long_term.enabled"] else 0
    owed = sum(bool(job.error) or job.due <= now for job in jobs.waiting(scope))
    return vectors + sum(map(jobs.count, (READ, CONCEPTS, ANNOUNCE))) + owed


def report(writer: Writer, scope: Scope, session: str) -> Json:
    store, config, folder = writer.store, writer.config, writer.config.folder
    window = writer.window(scope, session)
    figures = store.memories.tier_figures(scope, writer.clock())
    active = {row[0]: row[2:] for row in figures if row[1] == "active"}
    capacities = {"short": None, **{t: config[f"{t}_term.capacity"] for t in ("medium", "long")}}
    tiers = {}
    for tier in TIERS:
        count, importance, retention = active.get(tier, (0, None, None))
        capacity = capacities.get(tier)
        tiers[tier] = {
            "count": count,
            "enabled": tier in config.enabled_tiers(),
            "capacity": capacity,
            "capacity_used": capacity and round(count / capacity, 4),
            "mean_importance": importance and round(importance, 3),
            "mean_retention": retention and round(float(retention), 3),
        }
    tiers["short"]["capacity"] = config["short_term.window_size"]
    tiers["short"]["capacity_used"] = round(len(window) / config["short_term.window_size"], 4)
    owed = store.messages.owed_by_session(_UNSUMMARISED, scope)
    counting = sum(row[5] for row in owed if row[2] == session and row[3] <= SummaryState.IMPORTED)
    pid, llm = running_pid(folder), config.llm()
    return {
        "dir": folder.path,
        "config": folder.file(CONFIG) if config.stamp[1] else None,
        "defaults": files.packaged(CONFIG),
        "agent": scope.agent,
        "user": scope.user,
        "storage": config["storage.backend"],
        "encrypted": store.db.encrypted,
        "counts": {tier: figures["count"] for tier, figures in tiers.items()},
        "tiers": tiers,
        "trash": sum(row[2] for row in figures if row[1] == "trashed"),
        "window": {
            "session": session,
            "messages": len(window),
            "window_size": config["short_term.window_size"],
            "tokens": sum(message.tokens for message in window),
            "max_tokens": config["short_term.max_tokens"],
        },
        "paused": [
            {"project": pause.project, "since": times.stamp(pause.since)}
            for pause in Pauses(folder, scope.user).open()
        ],
        "revision": derived_id(
            store.memories.newest_seq(),
            [store.meta.get(name) for name in ("erasure", "edit")],
            sorted(row[:3] for row in figures),
        ),
        "unsummarised": sum(row[4] for row in owed),
        "tokens_until_summary": max(0, config["medium_term.summary_threshold"] - counting),
        "pending": pending(writer, scope),
        "indexing": _indexing(writer),
        "worker": pid and {"pid": pid},
        "llm": llm and repr(llm),
        "llm_spent": _spent(writer),
        "unconfirmed": len(store.memories.unconfirmed(scope)),
        "embedder": config["embedding.model"],
        "text_goes_to": where_text_goes(config),
        "hosts": host_calls.read_all(folder),
        "backups": folder.leftovers(scope.user),
    } | _health(writer, scope)


def _spent(writer: Writer) -> Json:
    """The LLM calls of today and of all days, and about how many tokens those have sent."""
    day, used = writer.store.meta.get("llm.calls", ["", 0])
    calls, sent = writer.store.meta.get("llm.spent", [0, 0])
    today = used if day == times.stamp(writer.clock())[:10] else 0
    most = writer.config["llm.max_calls_per_day"]
    return {"calls_today": today, "calls_per_day": most, "calls": calls, "tokens_sent": sent}


def _indexing(writer: Writer) -> Json | None:
    """The memories `left` to be found by meaning, and the `seconds` for that if known."""
    store = writer.store
    left, size = store.jobs.size(INDEX)
    if not left or not writer.config["long_term.enabled"]:
        return None
    pace = None if store.troubles.get("embedder") else store.meta.get(store.meta.local(PACE))
    return {"left": left, "seconds": pace and round(size / pace)}


def _health(writer: Writer, scope: Scope) -> Json:
    config, folder = writer.config, writer.config.folder
    troubles = {name: writer.store.troubles.get(name) for name in SERVICES}
    if troubles["llm"] and troubles["llm"].setting != llm_setting(config.llm()):
        del troubles["llm"]  # it was another model's
    degraded = []
    if not config["long_term.enabled"]:
        degraded.append("Search uses keywords only, as the long tier is disabled.")
    elif trouble := troubles["embedder"]:
        degraded.append(f"Search uses keywords only. {trouble.error}.")
    embedder = config["embedding.base_url"] or config["embedding.model"]
    if config["long_term.enabled"] and embedder == DEFAULT_MODEL and not model_folder(embedder):
        degraded.append(f"The embedding model is not downloaded yet. {USE_A_MIRROR}")
    if not tokens.is_downloaded():
        degraded.append(
            "Token counts are high estimates until tiktoken's vocabulary is downloaded."
        )
    if awaited := config.llm_awaits():
        degraded.append(f"Summaries and facts wait. {awaited}.")
    elif config["medium_term.enabled"] and not config.llm():
        degraded.append(f"Summaries are extractive. {why_extractive(config)}")
    if config.ignored or (os.path.exists(folder.file(TOPOLOGY)) and not folder.is_trusted()):
        degraded.append(f"{config.distrust()}.")
    failed = [job for job in writer.store.jobs.waiting(scope) if job.error]
    degraded += filter(None, [news.about_unconfirmed(writer.store, scope)])
    if parked := sum(job.parked for job in failed):
        degraded.append(f"{parked} jobs are parked. See `nodes log`, then `nodes retry`.")
    if folder.has_inbox():
        waiting = [e for e in os.scandir(folder.file(INBOX)) if e.is_file() and e.name[0] != "."]
        if waiting:
            degraded.append(f"{len(waiting)} files wait in the inbox. `sync` takes them in.")
    if turns := len(waiting_turns.paths(folder)):
        degraded.append(f"{turns} turns wait to be stored. `sync` takes them in.")
    troubles.pop("vocabulary")
    errors = [(times.stamp(t.at), name, t.error) for name, t in troubles.items() if t]
    hosts = host_calls.read_all(folder).items()
    errors += [
        (c["error_at"], f"the {name} hook", c["error"]) for name, c in hosts if c.get("error")
    ]
    calls = {f"the {name} hook": call.get("last_call") or "" for name, call in hosts}
    last_error = remedy = None
    has_recovered = False
    if errors:
        at, name, error = max(errors, key=lambda e: (calls.get(e[1], "") <= e[0], e))
        has_recovered = calls.get(name, "") > at and not failed
        last_error = f"{name} at {at}: {error}"
        remedy = _REMEDIES.get(name, _HOOK_REMEDY if name.endswith("hook") else _OTHER_REMEDY)
        if (trouble := troubles.get(name)) and trouble.kind in ("BusyError", "QuotaError"):
            remedy = _QUOTA_REMEDY
    elif failed:
        last_error, remedy = f"{failed[-1].node}: {failed[-1].error}", _OTHER_REMEDY
    error_fields = {"last_error": last_error, "remedy": remedy, "has_recovered": has_recovered}
    return error_fields | {"degraded": degraded}

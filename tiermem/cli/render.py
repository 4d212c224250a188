"""Results as lines of text, for a person and a model alike."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby

from tiermem.records import BY_AGENT, BY_MODEL, Json, Memory, project_of

_LONGEST = 1200  # characters shown of a memory in a list


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def line(memory: Memory, viewer: str | None = None) -> str:
    text = memory.content
    if len(text) > _LONGEST:
        text = f"{memory.excerpt or text[:_LONGEST]}… (`get {memory.id[:8]}` shows all)"
    who = memory.who
    notes = [memory.id[:8], memory.type, memory.day]
    notes += [memory.state] * (memory.state != "active")
    notes += [*_due(memory), *_expiry(memory)]
    notes += [f"from {memory.agent}"] * (viewer not in (None, memory.agent))
    notes += [] if memory.relevance is None else [f"{memory.relevance:.2f}"]
    return f"[{' '.join(notes)}] {who + ': ' if who else ''}{text}"


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[:size]}…"


def _due(memory: Memory) -> list[str]:
    return [f"for {memory.due}"] if memory.due and memory.label != "rule" else []


def _expiry(memory: Memory) -> list[str]:
    word = "expired" if memory.has_expired(time.time()) else "expires"
    return [f"{word} {_minute(memory.expires)}"] if memory.expires else []


def _minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def _lines(text: str) -> Iterator[str]:
    """Prefix each line with "|", so that none can be mistaken for a field or another memory."""
    return (f"  | {line.removesuffix(chr(13))}" for line in text.split("\n"))


def with_later(memory: Memory, viewer: str) -> Iterator[str]:
    yield line(memory, viewer)
    yield from (f"  replaced by: {line(later, viewer)}" for later in memory.later)
    yield from (f"  noted as: {line(note, viewer)}" for note in memory.notes)


def explanations(candidates: Sequence[Json]) -> Iterator[str]:
    if not candidates:
        yield "There were no candidates."
    for memory in candidates:
        why = memory["explanation"]
        verdict = "shown" if why["shown"] else "dropped"
        yield f"[{memory['id'][:8]} {memory['relevance']:.2f}] {_cut(memory['content'], 100)}"
        yield f"  {verdict}: {why['reason']}"
        for name, title in (("ranking", f"score {why.get('score')}"), ("gate", "gate")):
            if parts := [f"{feature} {value:+}" for feature, value in why.get(name, {}).items()]:
                yield f"  {title}: {', '.join(parts)}"


def listed(memories: Sequence[Memory]) -> list[Json]:
    return [memory.to_json() for memory in memories]


def whole(memory: Memory) -> Iterator[str]:
    yield f"[{memory.id} {memory.type} {memory.day}]"
    yield from _lines(memory.content)


def details(memory: Memory) -> Iterator[str]:
    yield from whole(memory)
    yield from [*with_later(memory, memory.agent)][1:]
    for name, value in memory._replace(later=(), notes=()).to_json().items():
        if name not in ("id", "content", "type", "before", "after") and value not in (None, [], {}):
            yield f"  {name}: {', '.join(value) if isinstance(value, list) else value}"


def profile(held: Sequence[Memory], viewer: str, dir: str) -> Iterator[str]:
    for group, memories in groupby(held, lambda memory: memory.group or ""):
        yield f"{group.capitalize()}:"
        for memory in memories:
            text = _cut(memory.content, _LONGEST)
            notes = [
                _origin(memory, viewer),
                *_project(project_of(memory.tags), dir),
                *_due(memory),
                *_expiry(memory),
            ]
            yield f"  [{memory.id[:8]} {memory.day}] {text} ({'; '.join(notes)})"


def learned(notes: Sequence[Json], dir: str) -> Iterator[str]:
    writers = {"user": "you", "agent": "the agent", "model": "the model", "import": "an import"}
    for note in notes:
        place = _project(project_of(note["tags"]), dir) or ["everywhere"]
        yield f"{_dated(note)} ({note['kind']}; by {writers[note['by']]}; {place[0]})"
        if note["quote"] not in (None, note["content"]):
            yield f"  from: {_cut(note['quote'], _LONGEST)}"
        yield from (f"  replaced: {_dated(old)}" for old in note["replaced"])


def blocks(shown: Sequence[Json]) -> Iterator[str]:
    for block in shown:
        yield f"{_minute(block['timestamp'])}, {block['occasion']}:"
        yield from (f"  {_dated(memory)}" for memory in block["memories"])
        if block["forgotten"]:
            yield f"  and {block['forgotten']:,} that have been forgotten since"


def _dated(memory: Json) -> str:
    return f"[{memory['id'][:8]} {memory['timestamp'][:10]}] {_cut(memory['content'], _LONGEST)}"


def _origin(memory: Memory, viewer: str) -> str:
    if memory.agent != viewer:
        return f"shared by {memory.agent}"
    writer = {BY_MODEL: "noted by the model", BY_AGENT: "noted by the agent"}.get(
        memory.source or ""
    )
    if memory.sources or memory.role:
        return (
            f"{f'{writer} from' if writer else 'said in'} {(memory.sources or [memory.id])[0][:8]}"
        )
    if writer:
        return writer
    return f"from {memory.source[:80]}" if memory.source else "added"


def _project(name: str | None, dir: str) -> list[str]:
    from tiermem.folder.layout import Folder
    from tiermem.folder.projects import label

    return [f"in {label(name, Folder(dir))}"] if name else []


def session(found: Json, dir: str) -> str:
    notes = [_minute(found["last"]), count(found["messages"], "message")]
    opening = " ".join(found["opening"].split())[:80]
    return f"{found['name']}  [{', '.join(notes + _project(found['project'], dir))}] {opening}"


def conversation(messages: Sequence[Memory], marked: Memory | None = None) -> Iterator[str]:
    from tiermem.text.times import stamp

    for message in messages:
        who = message.who or message.kind
        mark = "  <- this one" if message is marked else ""
        yield f"[{message.id[:8]} {_minute(stamp(message.at))}] {who}{mark}"
        yield from _lines(message.content)


def pause(found: Json) -> str:
    place = f"in {found['project']}" if found["project"] else "everywhere"
    return f"{place} since {_minute(found['since'])}"


def forgetting(preview: Json) -> Iterator[str]:
    verbs = {"erased": "Would erase", "trimmed": "Would shorten to", "kept": "Would keep"}
    verbs["related"] = "May be related, and would stay"
    for key, verb in verbs.items():
        for memory in preview[key]:
            state = "" if memory["state"] == "active" else f" {memory['state']}"
            who, text = memory["speaker"] or memory["role"], memory["content"]
            text = _cut(text, 160 if key == "related" else _LONGEST)
            place = f"{memory['id'][:8]} {memory['type']} {memory['timestamp'][:10]}{state}"
            place += f" in {memory['project']}" if memory["project"] else ""
            yield f"{verb} [{place}] {who + ': ' if who else ''}{text}"
    for link in preview["links"]:
        yield f"Would remove the link {' '.join(link)}"


def _duration(seconds: int | None) -> str:
    if seconds is None:
        return "the time left is not known yet"
    if seconds < 60:
        return "under a minute left"
    minutes = round(seconds / 60)
    return (
        f"about {count(minutes, 'minute') if minutes < 100 else f'{minutes / 60:.1f} hours'} left"
    )


def status(report: Json) -> Iterator[str]:
    def row(label: str, text: object) -> str:
        return f"{label:<11}{text}"

    window, worker = report["window"], report["worker"]
    traits = ["encrypted"] * report["encrypted"] + ["PostgreSQL"] * (report["storage"] != "sqlite")
    yield row("folder", report["dir"] + "".join(f" ({trait})" for trait in traits))
    yield row("config", f"{report['config'] or 'none'} (defaults: {report['defaults']})")
    yield row("owner", f"agent {report['agent']}, user {report['user']}")
    yield from (row("paused", f"{pause(found)}; `resume` ends it") for found in report["paused"])
    yield ""
    yield f"{'tier':<8}{'count':>8}{'used':>7}{'importance':>12}{'retention':>11}"
    for name, tier in report["tiers"].items():
        used = "-" if tier["capacity"] is None else f"{tier['capacity_used']:.0%}"
        means = [
            f"{tier[f'mean_{n}']:.2f}" if tier["count"] else "-"
            for n in ("importance", "retention")
        ]
        off = "" if tier["enabled"] else "  disabled"
        yield f"{name:<8}{tier['count']:>8,}{used:>7}{means[0]:>12}{means[1]:>11}{off}"
    if report["trash"]:
        yield f"{'trash':<8}{report['trash']:>8,}"
    yield ""
    yield row(
        "window",
        f"{window['messages']} of {window['window_size']} messages, "
        f"{window['tokens']:,} of {window['max_tokens']:,} tokens",
    )
    if report["tiers"]["medium"]["enabled"]:
        waiting = count(report["unsummarised"], "message")
        yield row(
            "summary", f"in {report['tokens_until_summary']:,} tokens; {waiting} unsummarised"
        )
    if report["llm"]:
        spent = report["llm_spent"]
        today = f"{spent['calls_today']} of {spent['calls_per_day']} calls today"
        total = f"{count(spent['calls'], 'call')} and about {spent['tokens_sent']:,} tokens sent"
        yield row("spent", f"{today}; in all, {total}")
    graph = report["concepts"]
    yield row("concepts", f"{graph['count']:,}, of which {graph['orphans']:,} have no association")
    running = f"running, pid {worker['pid']}" if worker else "starts when needed"
    yield row("backlog", f"{count(report['pending'], 'job')}; worker {running}")
    if indexing := report["indexing"]:
        left = f"{count(indexing['left'], 'memory')} found by keywords only, the newest go first"
        yield row("indexing", f"{left}; {_duration(indexing['seconds'])}")
    yield row("privacy", report["text_goes_to"])
    for name, host in report["hosts"].items():
        called = f"last called {host['last_call']}" if host.get("last_call") else "has never called"
        masked = f"; last masked a secret {host['masked_at']}" if "masked_at" in host else ""
        yield row("host", f"{name} {called}{masked}")
    yield from (row("backup", path) for path in report["backups"])
    yield from (row("degraded", text) for text in report["degraded"])
    if report["last_error"]:
        yield row("last error", report["last_error"])
        yield row("", "It has worked since." if report["has_recovered"] else report["remedy"])

"""Upkeep that loses nothing: promotion, merging of duplicates, and overflow into the archive."""

from tiermem.lifecycle.building import IMPORTANCE
from tiermem.lifecycle.retention import first_stability, retention
from tiermem.lifecycle.sameness import identity
from tiermem.lifecycle.writer import Writer
from tiermem.records import Filter, Json, Memory, Scope

_RANK = {"archive": 0, "short": 0, "medium": 1, "long": 2, "core": 3}
_REHEARSALS = 3  # for each step up
_STATED = Filter(types=("medium", "long", "core"), shared=False)


def consolidate(writer: Writer, scope: Scope, dry_run: bool) -> Json:
    """Works out where each memory belongs, and makes only net moves, so a repeat makes none."""
    store, now = writer.store, writer.clock()
    with writer.transaction():
        stored = store.memories.find(scope, _STATED) + store.memories.promising(scope, _REHEARSALS)
        before = {memory.seq: memory for memory in stored}
        after, reasons = dict(before), {}
        for seq, memory in before.items():
            if promotion := _promotion(memory, writer.config.enabled_tiers()):
                after[seq], reasons[seq] = promotion
        for keeper, copies in _duplicates([m for m in after.values() if _RANK[m.type]]):
            after[keeper.seq] = _absorbing(keeper, copies)
            for copy in copies:
                after[copy.seq] = before[copy.seq]._replace(state="merged", valid_until=now)
                reasons[copy.seq] = f"says the same as {keeper.id[:8]}"
                if not dry_run:
                    versions = store.memories.by_chains([copy.chain])
                    store.memories.change(
                        [v.seq for v in versions if v.scope == scope], chain=keeper.chain
                    )
        for tier in ("medium", "long"):
            capacity = writer.config[f"{tier}_term.capacity"]
            held = [m for m in after.values() if (m.type, m.state) == (tier, "active")]
            held.sort(key=lambda m: (m.importance * retention(m, now), m.at, m.seq), reverse=True)
            for memory in held[capacity:]:
                after[memory.seq] = memory._replace(type="archive", demoted=1, rehearsals=0)
                reasons[memory.seq] = f"among the weakest beyond the {capacity:,} of {tier}"

        report: Json = {"promoted": [], "merged": [], "archived": []}
        for seq, old in before.items():
            if (new := after[seq]) == old:
                continue
            if not dry_run:
                changed = zip(Memory._fields, old, new, strict=True)
                writer.change(old, **{name: value for name, was, value in changed if was != value})
            if (new.type, new.state) != (old.type, old.state):
                rose = _RANK[new.type] > _RANK[old.type]
                kind = "merged" if new.state == "merged" else "promoted" if rose else "archived"
                report[kind].append(new.to_json() | {"from": old.type, "reason": reasons[seq]})
        return report


def _promotion(memory: Memory, enabled: tuple[str, ...]) -> tuple[Memory, str] | None:
    """Core is never reached this way: only a person decides what never fades."""
    rank, importance = _RANK[memory.type], memory.importance
    by_importance = 0 if memory.demoted else 2 if importance > 0.7 else int(importance > 0.5)
    # What an assistant said does not become true by being asked for.
    steps = memory.rehearsals // _REHEARSALS if memory.role in (None, "user") else 0
    steps *= not memory.is_failure
    by_use = min(2, rank + steps)
    if max(by_importance, by_use) <= rank:
        return None
    tier = ("medium", "long")[max(by_importance, by_use) - 1]
    if tier not in enabled:
        return None
    if by_importance >= by_use:
        reason = f"importance {importance:g}"
    else:
        reason, importance = (
            f"recalled {memory.rehearsals} times",
            max(importance, IMPORTANCE[tier]),
        )
    stability = max(memory.stability, first_stability(importance))
    changes: Json = {
        "importance": importance,
        "stability": stability,
        "rehearsals": 0,
        "demoted": 0,
    }
    return memory._replace(type=tier, **changes), reason


def _duplicates(memories: list[Memory]) -> list[tuple[Memory, list[Memory]]]:
    """Group duplicates as (keeper, copies). They must also have the same sharing and expiry."""
    groups: dict[object, list[Memory]] = {}
    for memory in memories:
        if memory.kind == "summary":
            continue
        audience = (memory.privacy, frozenset(memory.shared_with), memory.valid_until)
        groups.setdefault((identity(memory), audience), []).append(memory)
    found = []
    for group in groups.values():
        keeper, *copies = sorted(group, key=lambda m: (-_RANK[m.type], bool(m.sources), m.seq))
        if copies := [copy for copy in copies if copy.type != "core"]:
            found.append((keeper, copies))
    return found


def _absorbing(keeper: Memory, copies: list[Memory]) -> Memory:
    group = [keeper, *copies]
    return keeper._replace(
        tags=tuple(dict.fromkeys(tag for m in group for tag in m.tags)),
        entities=tuple(dict.fromkeys(name for m in group for name in m.entities)),
        importance=max(m.importance for m in group)
        if keeper.type != "medium"
        else keeper.importance,
        stability=max(m.stability for m in group),
        stated_at=max(m.stated_at for m in group),
        recalled_at=max((m.recalled_at for m in group if m.recalled_at), default=None),
        seen_at=max(m.seen_at or m.at for m in group),
        access_count=sum(m.access_count for m in group),
    )

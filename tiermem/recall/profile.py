"""The profile: all that is held to be true of the user now."""

import re

from tiermem.recall.currency import successors
from tiermem.records import FACT_TIERS, LABELS, STATEMENT, Filter, Memory, Scope
from tiermem.store.database import pages
from tiermem.store.tables import Store
from tiermem.text import times
from tiermem.text.terms import fold

GROUPS = ("core", "rules", "facts", "plans")
_ASKS = re.compile(
    r"(?:\W|ok(?:ay)?|so|hey|hi|and|now|please|can you|could you|(?:tell|show|remind) me|list"
    r"|[你您请那都还]|说说|看看|告诉我|目前|现在|到底|对了|一共)*+"
    r"(?:\b(?:what(?: \w+){0,3}|everything|anything|all)(?: that)?"
    r"(?:(?: do| did| have| can)? you(?:'ve)?(?: \w+)?|'s| is)"
    r" (?:remember|know|recall|stored|saved|learn(?:ed|t)|got|have)(?:ed)?"
    r" (?:about|of|on) (?:me|the user)(?: so far| now| right now)?"
    r"|\b(?:about myself"
    r"|what do you remember|who am i|do you (?:remember|know) (?:me|who i am)"
    r"|what(?:'s| is) in your memory(?: about me)?"
    r"|(?:show )?(?:my|your) (?:profile|memories))"
    r"|(?:记得|认识)我|(?:知道|记得)我是谁|对我[的有]?(?:什么)?印象"
    r"|(?:列出)?我的(?:记忆|档案)"
    r"|(?:记得|记住|知道|了解|记)了?(?:关于)?我的?(?:都?有?些?什么|哪些|多少|啥)(?:事情?|信息|东西)?"
    r"|(?:记得|记住|知道|了解)了?(?:些?什么|哪些|多少|啥)关于我的(?:事情?|信息|东西)?"
    r"|(?:关于|对)我.{0,5}(?:记得|记住|知道|了解)了?(?:些?什么|哪些|多少|啥)"
    r"|(?:记得|记住)了?(?:些?什么|哪些|啥))[呢啊呀吗]?\W*$"
)


def is_asked_for(prompt: str) -> bool:
    """As by "what do you remember about me", which has no subject to match."""
    return len(prompt) < 100 and _ASKS.match(fold(prompt)) is not None


def held(store: Store, scope: Scope, wanted: Filter, now: float, limit: int) -> list[Memory]:
    """By group, the weightiest first. One that may have changed has that in its `later`."""
    facts = wanted._replace(types=tuple(tier for tier in FACT_TIERS if tier in wanted.types))
    found = store.memories.weightiest(scope, facts, limit)
    today, kept = times.local(now).date().isoformat(), {}
    for page in pages(found):
        later = successors(store, scope, wanted, page)
        for memory in page:
            steps, group = later.get(memory.seq, []), _group(memory)
            if (
                steps
                and steps[0].is_certain
                and (memory.source == STATEMENT or steps[0].memory.expires)
            ):
                memory, steps = steps[0].memory, steps[1:]
            is_over = group == "plans" and memory.day < (memory.about_until or "") <= today
            if not is_over and memory.role in (None, "user"):
                following = tuple(step.memory for step in steps)
                kept[memory.seq] = memory._replace(group=group, later=following)
    return sorted(kept.values(), key=lambda memory: GROUPS.index(memory.group))


def _group(memory: Memory) -> str:
    label = memory.kind if memory.kind in (*LABELS, "goal") else memory.label
    if memory.type == "core":
        return "core"
    return "rules" if label == "rule" else "plans" if label in ("plan", "task", "goal") else "facts"

"""What the model is shown: the brief, the passages that bear on a prompt, and the window."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.notes.lessons import with_error
from tiermem.recall import brief, counting, fixes, open_work, pitfalls, profile, render
from tiermem.recall.open_work import OpenWork
from tiermem.recall.passages import gist, passage
from tiermem.recall.query import may_need_messages, parse
from tiermem.recall.render import Draft, Group, Line, note_line
from tiermem.recall.request import (
    PROMPT,
    RECENT_MESSAGES,
    RESUME,
    SEARCH,
    SUBAGENT,
    ContextRequest,
    Search,
    SearchCall,
    decided,
)
from tiermem.records import BY_MODEL, FACT_TIERS, STATEMENT, Memory, Scope
from tiermem.system import files
from tiermem.text import times
from tiermem.text.failures import Failure
from tiermem.text.prose import is_denial, shortened
from tiermem.text.sentences import question_share
from tiermem.text.terms import content_terms, is_word
from tiermem.text.tokens import Count

_MATCHES, _HOOK_MATCHES = 12, 3
_NEW_RULES, _PITFALLS, _COUNTED = 5, 2, 2000
_HOOK_BYTES = 1300
_ADDRESS = re.compile(r"https?://[!-~]+")
_BLOCK_START = r"(?m)^(?:#.*|[ \t]{0,9}(?:\r?$|[-*+] |\d{1,3}\. ))"  # in Markdown
_WINDOW_BYTES = 1500
_PROFILE = 200  # memories that are read when the user asks what is remembered


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text).lower()


class Selection:
    def __init__(self, writer: Writer, scope: Scope, now: float, request: ContextRequest) -> None:
        self._writer, self._store, self._scope = writer, writer.store, scope
        text = Intake().query(request.search.text)
        request = request._replace(search=request.search._replace(text=text))
        self._now, self._request, self._wanted = now, request, request.search.wanted
        self._asks_for_days = 0 < len(text) < 100 and parse(text, times.local(now).date()).only_time
        self._asks_for_profile = profile.is_asked_for(text)
        self._candidates: list[Memory] = []
        self._work = OpenWork(self._store, scope, self._wanted, now)
        self._counted: tuple[str, list[Memory]] = ("", [])  # words, and all that have them

    def draft(self, find: Callable[[SearchCall], list[Memory]], count: Count) -> Draft:
        request = self._request
        matches = list(filter(None, self._matches(find))) if request.search.text else []
        if request.matches_only:
            return self._matches_alone(matches, count)
        budget = request.budget if request.search.text else min(request.budget, brief.BUDGET)
        is_hosts = request.shown_since is not None
        draft = render.HostBriefDraft(budget) if is_hosts else Draft(budget, count)
        opening = brief.Brief(self._store, self._scope, self._wanted, self._now, self._is_new)
        has_window = not is_hosts and request.search.text and "short" in self._wanted.types
        window = self._writer.window(self._scope, request.session) if has_window else []
        latest = [
            [Line(render.WINDOW, m, shortened(m.content, _WINDOW_BYTES))]
            for m in window[::-1]
            if not m.has_expired(self._now)
        ]
        matches = [group for group in matches if group[0].memory.id not in {m.id for m in window}]
        # Never shorten a core memory: it is a rule, and part of a rule may mean the opposite.
        core = [group[0].memory for group in matches if group[0].memory.type == "core"]
        core += filter(self._is_new, opening.core())
        draft.take([[note_line(memory, self._scope, memory.content)] for memory in core], budget)
        if left_out := len({memory.id for memory in core if not draft.has(memory)}):
            self._writer.notify(f"The budget has no room for {left_out} of the core memories.")
        room = brief.BUDGET - draft.used - is_hosts * draft.cost(render.ASK_TO_ADD)
        draft.take(matches, 0.6 * budget)
        draft.take(latest, 0.2 * budget, in_a_row=True)
        since = 0 if window else request.shown_since
        is_subagent = request.occasion == SUBAGENT
        threads = None if is_subagent else self._threads_for_brief(since)
        opening.fill(draft, min(room, budget - draft.used), threads)
        draft.take(matches, budget)
        draft.take(latest, budget, in_a_row=True)
        if is_hosts and draft.lines and not request.shown and not is_subagent:
            draft.add_remark(render.ASK_TO_ADD)
        return draft

    def _threads_for_brief(self, since: float | None) -> list[Group]:
        """`since` is the time from which the model sees its session for itself."""
        session = self._request.session
        own = self._work.own(session, None if self._request.occasion == RESUME else since)
        if own:
            return [[line for line in group if not self._was_shown(line.memory)] for group in own]
        return self._unseen(self._work.elsewhere(session))

    def _unseen(self, groups: list[Group]) -> list[Group]:
        return [[line for line in group if self._is_new(line.memory)] for group in groups]

    def explained(self, draft: Draft) -> Iterator[Memory]:
        """The search's candidates, each with what has become of it."""
        for memory in self._candidates:
            if memory.explanation and memory.explanation["shown"] and not draft.has(memory):
                seen = self._is_known(memory)
                reason = "the session has seen it" if seen else "no room, or nothing to quote"
                yield decided(memory, False, reason)
            elif memory.explanation:
                yield memory

    def _matches_alone(self, matches: list[Group], count: Count) -> Draft:
        """Sized in bytes, as loading the token counter would hold up a worker's first answer."""
        budget = self._request.budget
        if budget < _HOOK_BYTES or self._asks_for_profile:
            draft = Draft(budget, count)
        else:
            draft = Draft(budget := _HOOK_BYTES, lambda text: len(text.encode()))
        words, counted = self._counted
        room = budget - draft.used - bool(counted) * draft.cost(render.more_with(10**6, words))
        draft.take([*self._new_rules(), *self._changed(), *matches], room)
        if more := sum(not draft.has(memory) for memory in counted):
            draft.add_remark(render.more_with(more, words))
        return draft

    def _new_rules(self) -> Iterator[Group]:
        """Those that were made since the session's brief, as in another session."""
        if (newest := self._request.briefed_to) is not None:
            made = self._store.memories.rules_after(self._scope, self._wanted, newest, _NEW_RULES)
            yield from ([self._line(rule, rule.content)] for rule in made if self._is_new(rule))

    def _changed(self) -> Iterator[Group]:
        """New versions of memories that the session was shown. Merging notes does not count."""
        shown, memories = self._request.shown, self._store.memories
        stated = {memory.chain: memory.stated_at for memory in memories.by_ids(list(shown))}
        seqs = [version.seq for version in memories.by_chains(list(stated))]
        for memory in filter(self._is_new, memories.among(self._scope, self._wanted, seqs)):
            if memory.source != BY_MODEL or memory.stated_at > stated[memory.chain]:
                yield [Line(render.CHANGED, memory, passage(memory, {}))]

    def _matches(self, find: Callable[[SearchCall], list[Memory]]) -> Iterator[Group]:
        request = self._request
        if self._asks_for_profile:
            held = profile.held(self._store, self._scope, self._wanted, self._now, _PROFILE)
            yield from ([self._line(m, passage(m, {}))] for m in held if self._is_new(m))
            return
        if open_work.is_asked_for(request.search.text):
            own = self._work.own(request.session, request.shown_since)
            yield from self._unseen(own + self._work.elsewhere(request.session, is_asked=True))
            return
        pasted = fixes.known(self._store, self._scope, self._wanted, None, request.search.text)
        if not any(map(self._was_shown, pasted)):
            yield from ([line] for line in fixes.lines(pasted, self._scope))
        if request.matches_only and not pasted and not self._writer.config.named_llm():
            yield from islice(self._pitfalls(), _PITFALLS)
        window = self._store.messages.windowed(self._scope, request.session)
        recent = [m for m in window if m.content != request.search.text][-RECENT_MESSAGES:]
        mode = PROMPT if request.matches_only else SEARCH
        most = _HOOK_MATCHES if request.matches_only and not self._asks_for_days else _MATCHES
        search = request.search._replace(top_k=most)
        if request.matches_only:  # to an embedder, any two addresses on one site are close
            search = self._for_prompt(search._replace(text=_ADDRESS.sub("", search.text).strip()))
        if not search.text or not search.wanted.types:
            return
        call = SearchCall(search, self._scope, self._now, mode, self._admits, recent)
        self._candidates = find(call)
        weights = {term: 1.0 + is_word(term) for term in content_terms(search.text[-1000:])}
        if request.matches_only and counting.is_asked_for(search.text):
            yield from self._to_count(call, weights)
        for memory in self._candidates:
            if not memory.explanation or memory.explanation["shown"]:
                # What the session has seen is dropped only now, or the next best would be offered.
                lines = [] if self._is_known(memory) else self._lines(memory, weights)
                later = [m for m in memory.later if lines or not self._is_known(m)]
                yield lines + [self._line(m, passage(m, weights)) for m in later]

    def _pitfalls(self) -> Iterator[Group]:
        """Without the errors that the session has met, or has been shown a fix for."""
        store, scope, request = self._store, self._scope, self._request
        for record in pitfalls.of_request(store, scope, self._wanted, request.search.text):
            same = with_error(store, scope, self._wanted, Failure.parse(record.content).error)
            if not any(self._was_shown(m) or m.session == request.session for m in same):
                yield [Line(render.PITFALLS, record, record.content)]

    def _for_prompt(self, search: Search) -> Search:
        """Restrict a plain instruction to searching notes, or skip the search if there are none.

        Most prompts are plain instructions, and old messages rarely help with them.
        """
        if self._asks_for_days or may_need_messages(search.text):
            return search
        tiers = tuple(tier for tier in search.wanted.types if tier in FACT_TIERS)
        wanted = search.wanted._replace(types=tiers)
        # "A" or "2" picks from the agent's menu, and has no subject.
        has_subject = any(len(term.encode()) > 2 for term in content_terms(search.text[:200]))
        is_worth_it = has_subject and tiers and self._store.memories.seqs(self._scope, wanted, 1)
        return search._replace(wanted=wanted._replace(types=tiers if is_worth_it else ()))

    def _to_count(self, call: SearchCall, weights: dict[str, float]) -> Iterator[Group]:
        """For "how many times": the model must not count just the few best matches."""
        words, seqs = counting.having_words(self._store, call, self._candidates)
        having = self._store.memories.by_seqs(sorted(seqs)[-_COUNTED:])
        counted = [m for m in having if self._admits(m) and not counting.is_asked_for(m.content)]
        self._counted = counting.as_typed(words, call.search.text), counted
        told = [memory for memory in counted if memory.role != "assistant"][-_MATCHES:]
        yield from ([self._line(memory, passage(memory, weights))] for memory in told[::-1])

    def _is_in_conversation(self, memory: Memory) -> bool:
        """Whether the host's own conversation shows it, or the turn that it was drawn from."""
        request = self._request
        is_spoken = memory.agent == self._scope.agent and (memory.is_said or bool(memory.sources))
        if request.shown_since is None or not is_spoken:
            return False
        if memory.session == request.session:
            return memory.stated_at >= request.shown_since
        start, end = request.inherited.get(memory.session, (0, -1))
        return start <= memory.stated_at <= end

    def _was_shown(self, memory: Memory) -> bool:
        """Whether the session has seen the memory in one of our blocks or in an instruction file.

        An imported line is prefixed with its headings, which are stripped before comparing.
        """
        if self._request.shown.get(memory.id) == memory.seq:
            return True
        if not (memory.label and self._instructions):
            return False
        line = memory.content.partition(": ")[2] if memory.is_document else ""
        return f"\n{_letters(line or memory.content)}" in self._instructions

    @cached_property
    def _instructions(self) -> str:
        texts = []
        for path in self._request.loaded:
            texts.append(files.read_start(path).decode(errors="replace"))
            if "@AGENTS.md" in texts[-1]:  # Claude Code and Gemini CLI load it only so
                imported = files.read_start(os.path.join(os.path.dirname(path), "AGENTS.md"))
                texts.append(imported.decode(errors="replace"))
        blocks = (block for text in texts for block in re.split(_BLOCK_START, text))
        return "".join(f"\n{_letters(block)}" for block in blocks)

    def _is_new(self, memory: Memory) -> bool:
        return not self._is_in_conversation(memory) and not self._was_shown(memory)

    def _is_known(self, memory: Memory) -> bool:
        """Whether the session has been shown it, or notes that say most of it."""
        drawn = self._store.memories.by_sources([memory.id]) if memory.role == "user" else []
        noted = sum(len(m.content) for m in drawn if m.label and self._was_shown(m))
        return self._was_shown(memory) or noted >= 0.5 * len(memory.content)

    def _admits(self, memory: Memory) -> bool:
        """Whether a memory may be a candidate for the block. What the host already shows may not.

        Unconfirmed statements are excluded because they only repeat their messages. With
        `matches_only`, so are extractive summaries, unless the prompt is just a date. Failure
        records are excluded then too: they help only if the prompt has their error, which is looked
        up separately.
        """
        is_extract = memory.metadata.get("method") == "extractive" and not self._asks_for_days
        is_unconfirmed = memory.source == STATEMENT and not memory.label
        is_repeat = is_unconfirmed or (is_extract and self._request.matches_only)
        if self._request.matches_only and memory.is_failure:
            return False
        return not is_repeat and not self._is_in_conversation(memory)

    def _line(self, memory: Memory, text: str) -> Line:
        if memory.role and (memory.is_message or memory.role != "user"):
            return Line(render.PAST, memory, text, render.due(memory))
        return note_line(memory, self._scope, memory.content if memory.type == "core" else text)

    def _lines(self, memory: Memory, weights: dict[str, float]) -> list[Line]:
        """A reply never stands without its prompt, nor a bare question without its answer."""
        text = passage(memory, weights)
        if not memory.is_message or memory.speaker:
            return [self._line(memory, text)] if text else []
        _, before, after, _ = self._store.messages.neighbours([memory.seq])[memory.seq]
        is_reply = memory.role == "assistant"
        beside = self._store.memories.among(
            self._scope, self._wanted, [(before if is_reply else after) or 0]
        )
        others = [other for other in beside if other.role != memory.role]
        if any(m.role == "assistant" and is_denial(m.content) for m in [memory, *others]):
            return [] if is_reply or question_share(text) > 0.5 else [self._line(memory, text)]
        if is_reply:
            asked = [self._line(other, gist(other, 110)) for other in others]
            return [self._line(memory, text), *asked] if text else []
        only_asks = len(text) < 0.3 * len(memory.content) or (
            len(text) < 100 and question_share(text) > 0.9
        )
        answers = [self._line(other, passage(other, {})) for other in others if only_asks]
        return [self._line(memory, text or gist(memory, 110)), *answers]

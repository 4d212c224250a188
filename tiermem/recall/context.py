"""What the model is shown: the brief, the passages that bear on a prompt, and the window."""

from collections.abc import Callable, Iterator, Sequence

from tiermem.lifecycle.writer import Writer
from tiermem.recall import block, brief, judging, profile
from tiermem.recall.block import Block, Group, Line
from tiermem.recall.currency import news, news_of, successors
from tiermem.recall.passages import gist, passage, shortened
from tiermem.recall.query import as_query, parse
from tiermem.recall.request import Context
from tiermem.recall.search import Finding
from tiermem.records import STATEMENT, Memory, Scope
from tiermem.text import times
from tiermem.text.prose import is_denial, is_filler
from tiermem.text.sentences import is_question, question_share
from tiermem.text.terms import content_terms, is_word
from tiermem.text.tokens import Count

_MATCHES, _HOOK_MATCHES = 12, 4
_NEWS = 0.3  # the least relevance of what is shown only as it may have changed a match
_HOOK_BYTES = 1300
_WINDOW_BYTES = 1500
_PROFILE = 200  # memories that are read when the user asks what is remembered


class Choosing:
    def __init__(self, writer: Writer, scope: Scope, now: float, request: Context) -> None:
        self._writer, self._store, self._scope = writer, writer.store, scope
        self._now, self._request, self._wanted = now, request, request.search.wanted
        text = request.search.text
        self._asks_for_days = 0 < len(text) < 100 and parse(text, times.local(now).date()).only_time
        self._asks_for_profile = profile.is_asked_for(text)

    def _is_unseen(self, memory: Memory) -> bool:
        """False for what the host's own conversation shows."""
        request = self._request
        is_spoken = memory.agent == self._scope.agent and (memory.is_said or bool(memory.sources))
        if request.shown_since is None or not is_spoken:
            return True
        if memory.session == request.session:
            return memory.stated_at < request.shown_since
        start, end = request.inherited.get(memory.session, (0, -1))
        return not start <= memory.stated_at <= end

    def _is_new(self, memory: Memory) -> bool:
        return self._is_unseen(memory) and not self._was_shown(memory)

    def block(self, find: Callable[[Finding], list[Memory]], count: Count) -> Block:
        request = self._request
        matches = list(filter(None, self._matches(find))) if request.search.text else []
        if request.matches_only:
            return self._quiet(matches, count)
        budget = request.budget if request.search.text else min(request.budget, brief.BUDGET)
        made = Block(budget, count)
        opening = brief.Brief(self._store, self._scope, self._wanted, self._now, self._is_new)
        has_window = (
            request.shown_since is None and request.search.text and "short" in self._wanted.types
        )
        window = self._writer.window(self._scope, request.session) if has_window else []
        latest = [
            [Line(block.WINDOW, m, shortened(m.content, _WINDOW_BYTES))]
            for m in window[::-1]
            if not m.has_expired(self._now)
        ]
        matches = [group for group in matches if group[0].memory.id not in {m.id for m in window}]
        # A core memory is a rule, and half a rule may say the opposite.
        core = [group[0].memory for group in matches if group[0].memory.type == "core"] + list(
            filter(self._is_new, opening.core())
        )
        made.take([[Line(block.CORE, memory, memory.content)] for memory in core], budget)
        if left_out := len({memory.id for memory in core if not made.has(memory)}):
            self._writer.notify(f"The budget has no room for {left_out} of the core memories.")
        for_core = made.used
        made.take(matches, 0.5 * budget)
        made.take(latest, 0.2 * budget, in_a_row=True)
        since = 0 if window else request.shown_since
        opening.fill(made, min(brief.BUDGET - for_core, budget - made.used), request.session, since)
        made.take(matches, budget)
        made.take(latest, budget, in_a_row=True)
        return made

    def _quiet(self, matches: Sequence[Group], count: Count) -> Block:
        """Sized in bytes, as loading the token counter would hold up a worker's first answer."""
        budget = self._request.budget
        if budget < _HOOK_BYTES or self._asks_for_profile:
            made = Block(budget, count)
        else:
            made = Block(budget := _HOOK_BYTES, lambda text: len(text.encode()))
        made.take([*self._changed(), *matches], budget)
        return made

    def _changed(self) -> Iterator[Group]:
        """The session has been shown an earlier text of these, or what they have replaced."""
        shown, memories = self._request.shown, self._store.memories
        chains = {memory.chain for memory in memories.by_ids(list(shown))}
        seqs = [version.seq for version in memories.by_chains(list(chains))]
        for memory in memories.among(self._scope, self._wanted, seqs):
            if not self._was_shown(memory) and self._is_unseen(memory):
                yield [Line(block.CHANGED, memory, passage(memory, {}))]

    def _was_shown(self, memory: Memory) -> bool:
        return self._request.shown.get(memory.id) == memory.seq

    def _matches(self, find: Callable[[Finding], list[Memory]]) -> Iterator[Group]:
        request, store = self._request, self._store
        if is_filler(request.search.text):
            return
        if self._asks_for_profile:
            yield from self._profile()
            return
        recent = store.messages.windowed(self._scope, request.session)[-6:]
        least = request.search.min_relevance
        search = request.search._replace(top_k=2 * _MATCHES, min_relevance=min(least, _NEWS))
        bars = judging.HOOK if request.matches_only else judging.SEARCH
        near = find(Finding(*search, self._scope, self._now, bars, self._is_worth_showing, recent))
        found = [memory for memory in near if (memory.relevance or 0) >= least]
        is_terse = request.matches_only and not self._asks_for_days
        found = found[: _HOOK_MATCHES if is_terse else _MATCHES]
        weights = {term: 1.0 + is_word(term) for term in content_terms(search.text[-1000:])}
        groups = [self._lines(memory, weights) for memory in found]
        quoted = [*found, *(line.memory for lines in groups for line in lines)]
        later = successors(store, self._scope, self._wanted, quoted)
        changes = news(store, near) if found else []
        for memory, lines in zip(found, groups, strict=True):
            # Dropped after ranking, or else the next best would be offered at every turn.
            steps = later.get(memory.seq, [])
            is_replaced = memory.is_said and len(memory.content) < 120 and steps[:1]
            if self._is_known(memory) or (is_replaced and steps[0].is_certain):
                following = [step.memory for step in steps if not self._is_known(step.memory)]
                yield [self._line(m, passage(m, weights)) for m in following]
            elif lines:
                following = [s.memory for line in lines for s in later.get(line.memory.seq, [])]
                following += news_of(
                    memory, " ".join(line.text for line in lines), changes, weights
                )
                yield lines + [
                    self._line(m, passage(m, weights), lines[0].heading) for m in following
                ]

    def _profile(self) -> Iterator[Group]:
        held = profile.held(self._store, self._scope, self._wanted, self._now, _PROFILE)
        for memory in filter(self._is_new, held):
            yield [self._line(m, passage(m, {})) for m in (memory, *memory.later)]

    def _is_known(self, memory: Memory) -> bool:
        """Whether the session has had it, or the statements that make up most of it."""
        if not self._request.shown:
            return False
        if self._was_shown(memory) or (
            memory.source == STATEMENT and memory.sources[0] in self._request.shown
        ):
            return True
        drawn = self._store.memories.by_sources([memory.id]) if memory.role == "user" else []
        return sum(len(m.content) for m in drawn if self._was_shown(m)) >= 0.5 * len(memory.content)

    def _is_worth_showing(self, memory: Memory) -> bool:
        is_extract = memory.metadata.get("method") == "extractive"  # its messages speak for it
        is_empty = memory.role is not None and is_filler(memory.content)
        return (
            self._is_unseen(memory)
            and not is_empty
            and not (is_extract and self._request.matches_only and not self._asks_for_days)
        )

    def _line(self, memory: Memory, text: str, heading: str | None = None) -> Line:
        if memory.type == "core":
            return Line(heading or block.CORE, memory, memory.content)
        if memory.role and (memory.is_message or memory.role != "user"):
            return Line(heading or block.PAST, memory, text)
        usual = block.NOTES if memory.type == "medium" or memory.kind == "summary" else block.FACTS
        return Line(heading or usual, memory, text, brief.due(memory))

    def _lines(self, memory: Memory, weights: dict[str, float]) -> list[Line]:
        """An answer comes beside its prompt, and a bare question or a paste beside its answer."""
        text = passage(memory, weights)
        if not memory.is_message or memory.speaker:
            return [self._line(memory, text)] if text else []
        _, before, after, _ = self._store.messages.neighbours([memory.seq])[memory.seq]
        is_answer = memory.role == "assistant"
        beside = self._store.memories.among(
            self._scope, self._wanted, [(before if is_answer else after) or 0]
        )
        other = next((m for m in beside if m.role != memory.role), None)
        if is_answer:
            prompt = self._request.search.text
            if other and as_query(other.content) == as_query(prompt) and not is_question(prompt):
                return []  # how the same order went last time
            asked = (
                [self._line(other, gist(other, 110))]
                if other and not is_filler(other.content)
                else []
            )
            return [self._line(memory, text), *asked] if text else []
        only_asks = len(text) < 0.3 * len(memory.content) or (
            len(text) < 100 and question_share(text) > 0.9
        )
        if not only_asks:
            return [self._line(memory, text)]
        if not other or is_denial(other.content) or not (answer := passage(other, {})):
            return [self._line(memory, text)] if len(text) >= 100 else []
        return [self._line(memory, text or gist(memory, 110)), self._line(other, answer)]

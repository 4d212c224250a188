"""Threads: the runs of a conversation that stay on one subject."""

from tiermem import lexicon
from tiermem.models.vectors import from_blobs, unit
from tiermem.recall.retrieve import QueryEmbedding
from tiermem.records import Memory
from tiermem.store.tables import Store
from tiermem.text.prose import is_filler
from tiermem.text.terms import fold

_BREAK = 3600.0  # seconds without a word, which end a thread
_ALIKE = 0.4  # the least similarity of two exchanges on one subject
_LONGEST = 12  # messages in one exchange


class Threads:
    def __init__(self, store: Store, meaning: QueryEmbedding | None) -> None:
        self._store, self._meaning = store, meaning
        self._known: dict[int, list[Memory]] = {}  # by the key of each message in one

    def of(self, memory: Memory) -> list[Memory]:
        """Its thread, oldest first. A fact that was drawn from a message has that message's."""
        if not memory.role:
            sources = self._store.memories.by_ids(memory.sources[:1])
            return [memory, *(m for source in sources if source.role for m in self.of(source))]
        if memory.state != "active":
            return [memory]
        if memory.seq not in self._known:
            run = [self._exchange(memory)]
            while (after := self.beside(run[-1], later=True)) and self._carries_on(run[-1], after):
                run.append(after)
            while (before := self.beside(run[0], later=False)) and self._carries_on(before, run[0]):
                run.insert(0, before)
            thread = [message for exchange in run for message in exchange]
            self._known |= {message.seq: thread for message in thread}
        return self._known[memory.seq]

    def beside(self, run: list[Memory], later: bool) -> list[Memory]:
        """The exchange after it, or before it. Empty at a break."""
        edge = run[-1 if later else 0]
        found = self._store.messages.beside(edge, 1, later=later) if edge.role else []
        return self._exchange(found[0]) if found and abs(found[0].at - edge.at) < _BREAK else []

    def _exchange(self, message: Memory) -> list[Memory]:
        """A turn of the user's, with the replies to it."""
        said, beside = [message], self._store.messages.beside
        for earlier in beside(message, _LONGEST, later=False)[::-1]:
            if said[0].role != "assistant":
                break
            said.insert(0, earlier)
        for reply in beside(message, _LONGEST, later=True):
            if reply.role != "assistant":
                break
            said.append(reply)
        return said

    def _carries_on(self, first: list[Memory], second: list[Memory]) -> bool:
        turn = second[0].content
        if lexicon.has("turns_away", turn[:100]):
            return False
        if is_filler(turn) or lexicon.has("joins", fold(turn[:100])):
            return True
        rows = [self._store.vectors.of([m.seq for m in exchange]) for exchange in (first, second)]
        if not self._meaning or not all(rows):
            return False
        calibration = self._meaning.calibration
        parts = (calibration.damped(from_blobs([row.vector for row in own])) for own in rows)
        one, other = (unit(vectors.sum(axis=0)) for vectors in parts)
        return bool(calibration.scaled(one @ other) > _ALIKE)

"""An instruction that the user attaches to one request after another, word for word."""

from collections.abc import Iterator

from tiermem import lexicon
from tiermem.notes.evidence import earlier_prompts
from tiermem.notes.explicit import Said, typed_sentences
from tiermem.records import Memory
from tiermem.store.tables import Store
from tiermem.text.sentences import is_question
from tiermem.text.terms import content_terms, is_word

_SESSIONS = 3  # in which it must have been said
_LOOKED_UP = 6  # sentences of one turn
_FEWEST_WORDS = 3


def find(store: Store, message: Memory) -> Iterator[Said]:
    for sentence in _attached(message)[:_LOOKED_UP]:
        words = set(filter(is_word, content_terms(sentence)))
        if len(words) < _FEWEST_WORDS or is_question(sentence) or lexicon.has("failure", sentence):
            continue
        saying = [m for m in earlier_prompts(store, message, words) if sentence in _attached(m)]
        requests = {m.session: next(typed_sentences(m.content)) for m in [*saying, message]}
        if len(set(requests.values())) >= _SESSIONS:
            yield Said(sentence, "rule", everywhere=False)


def _attached(message: Memory) -> list[str]:
    """The sentences after its first, without the backslash that continues a line in a terminal."""
    return [sentence.rstrip("\\ ") for sentence in typed_sentences(message.content)][1:]

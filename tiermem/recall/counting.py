"""All the memories that have a query's words, where a search gives only the best."""

from collections.abc import Sequence

from tiermem import lexicon
from tiermem.recall.request import SearchCall
from tiermem.records import Memory
from tiermem.store.tables import Store
from tiermem.text import times
from tiermem.text.dates import named_days
from tiermem.text.terms import STOP_HAN, content_terms, highlighted, is_word, query_terms

_LONGEST = 300  # characters of a query
_BEST = 10  # results


def is_asked_for(prompt: str) -> bool:
    return len(prompt) < _LONGEST and lexicon.has("asks_to_count", prompt)


def having_words(
    store: Store, call: SearchCall, results: Sequence[Memory]
) -> tuple[list[str], set[int]]:
    """The query's words, and the keys of the memories that have them all.

    A question such as "how often did I go to the hospital" has words that no single memory has all
    of. So for a question, only words that occur in the store are used, and of those only the ones
    that occur in the most top results, if any occurs there.
    """
    scope, wanted, text = call.scope, call.search.wanted, call.search.text[:_LONGEST]
    words = query_terms(text)
    if is_asked_for(text) or lexicon.has("question", text):
        undated = named_days(text, times.local(call.now).date())[1]
        asked = content_terms(lexicon.pattern("asks_to_count").sub(" ", undated))
        asked = [word for word in asked if is_word(word) and STOP_HAN.isdisjoint(word)]
        stored = [word for word, count in store.keywords.counts(scope.user, asked).items() if count]
        best = store.keywords.of(scope.user, [m.seq for m in results[:_BEST]]).values()
        spread = {word: sum(word in terms for terms in best) for word in stored}
        if any(spread.values()) or is_asked_for(text):
            words = [word for word in stored if spread[word] == max(spread.values())]
    return words, set(store.keywords.having_all(scope, wanted, words))


def as_typed(words: Sequence[str], query: str) -> str:
    """The query's own spelling of these stemmed words."""
    return " ".join(piece for piece, is_hit in highlighted(query, " ".join(words)) if is_hit)

"""Separating the words that a user typed from text they pasted, quoted or gave to work on."""

import re

from tiermem import lexicon
from tiermem.text.prose import prose
from tiermem.text.sentences import sentences

_LONGEST_LINE, _LONGEST = 2000, 6000  # characters; nobody types more
_QUOTATION = re.compile(r'["“「]([^"“”「」]*)["”」]')
_LONGEST_NAME = 25  # bytes in quotation marks that are a name or a phrase, and no quotation
_HEADING = re.compile(r"(?m)^#{1,6} ")
_COLON = re.compile(r"[:：](?!//)")
QUOTATION_MARK = "\ufffc"  # stands where a quotation was


def typed_text(message: str) -> str:
    """The message without code, logs and quotations, up to where another's text begins."""
    text = "\n".join(line[:_LONGEST_LINE] for line in message.splitlines())
    lines = prose(_QUOTATION.sub(_marked, _HEADING.split(text, 1)[0]))[:_LONGEST].split("\n")
    if len(lines) > 1 and lexicon.has("refers_above", lines[-1]):
        return lines[-1]
    kept = ""
    for sentence in sentences("\n".join(lines)):
        lead = _COLON.split(sentence, 1)[0]
        if lexicon.has("hands_over", sentence) or _announces_a_text(lead, sentence):
            return kept + lead
        kept += sentence
    return kept


def _marked(quoted: re.Match[str]) -> str:
    if len(quoted[1].encode()) < _LONGEST_NAME:
        return quoted[0]
    ends_a_sentence = quoted[1][-1] in ".!?。！？\n"
    return QUOTATION_MARK + "\n" * ends_a_sentence


def _announces_a_text(lead: str, sentence: str) -> bool:
    """`lead` is the sentence up to its first colon."""
    if lexicon.has("own_rules", lead) or lexicon.has("standing", lead):
        return False
    if lead != sentence:
        return lexicon.has("document", lead) or lexicon.has("introduces", lead)
    return sentence.endswith("\n") and lexicon.has("document", sentence.strip())


def find_quote(words: str, text: str) -> str | None:
    """The words as they stand in the text, whatever their letter case and punctuation."""
    if not (letters := re.findall(r"[^\W_]", words[:500])):
        return None
    spread = r"[\W_]{0,8}".join(letters)
    found = re.search(rf"(?i)(?<![a-z0-9]){spread}(?![a-z0-9])", text)
    return found[0] if found else None

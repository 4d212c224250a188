"""Which stretches of a user's message could be statements, and which of them are kept."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tiermem.records import ASIDES
from tiermem.statements.classifier import LASTING, Verdict
from tiermem.text import cues
from tiermem.text.prose import is_filler, prose
from tiermem.text.secrets import MASK
from tiermem.text.sentences import is_question, sentences
from tiermem.text.terms import HAN, content_terms, fold, is_chinese, is_word

_LONGEST = 420  # bytes
_ENDS = 4  # sentences read at each end of a long message, whose middle is as a rule pasted
_CLAUSE_END = re.compile(  # in a Chinese chat, a space often stands for every mark
    rf"(?<=[，；])|(?<=[,;:] )|(?<= [-–—] )|(?<=[{HAN}] )(?=[{HAN}])|(?<=[{HAN}] )(?=\w+[{HAN}])"
    rf"|(?<=\w )(?=[我你他她别不以还])"
)
_ASKING = re.compile(
    r"(?i)(?:(?:so|and|but) )?(?:(?:can|could|would|will|do|should|is|are|any) (?:you|i|we|it|there"
    r"|ideas|tips)"
    r"|what|how|which (?:one|is better)|please|i(?:'m| was) wondering)\b|帮我|给我|请(?!假)|推荐"
    r"|你觉得|[写编]个|.{0,12}(?:咋|啥|怎么|哪|多[大少久]|(?P<verb>\w)不(?P=verb))"
)
# What follows one of these is someone else's text, or a game.
_HANDS_OVER = re.compile(
    r"(?i)(?:translate|proofread|rewrite|summari[sz]e|paraphrase|wrote|sent|says?|said|following|below|this"
    r"|message|e-?mail|text|翻译|润色|改写|发的|发来|写的|如下|这段|通知|消息|邮件)[^:：\n]{0,40}[:：]\s*(?=[\n\"“「'‘])"
    r"|(?:translate|proofread|翻译|润色)[^:：\n]{0,40}[:：]"
    r"|\b(?:pretend|role-?play|imagine|act as|you are an?)\b|假设|假如|假装|扮演"
)
_QUOTED = re.compile(r'["“「]([^"“”「」]*)["”」]')
_QUOTATION = 25  # bytes; what is shorter is a name or a phrase
# What shows a sentence to be the user's own: it speaks of them or their work, or lays down a rule.
_OWN = re.compile(
    r"(?a)\b(?:i|my|we|our|us|let's|call me|this (?:is|repo|project|codebase|service|app))\b"
    r"|\b(?:always|never)\b|^(?:\W|\w+[:,] |please |and |also |oh |btw )*"
    r"(?:don't|do not|no|use|keep|prefer|avoid|stop)\b"
    r"|from now on|going forward|whenever|every time|heads up|fyi|for reference"
    r"|[我咱俺]|以后|一律|统一|都要|都用|不要|不许|不准|别|必须|记得|决定|项目|仓库"
)
_MUSING = re.compile(
    r"(?:(?:and|so|but|yeah|ok|okay),? )*(?:i've tried|i think|i might|i can (?!only|never)"
    r"|i'm (?:\w+ )?(?:trying|having|stuck|not sure|considering|worried|stressed|feeling|bored"
    r"|curious|torn|wondering)"
    r"|i'll (?!be |go with |never |always ))"
    r"|(?:sounds|plus|maybe|while|yeah)\b|(?:we|i) need (?!to (?:always|keep|support|avoid)|a )"
    r"|we need a "
)
_ORDERS = re.compile(
    r"(?:(?:please|now|ok|okay|then|just)[,.]? )*(?:add|fix|write|run|update|upgrade|create|rename"
    r"|build"
    r"|deploy|summari[sz]e|continue|generate|explain|show|list|check|look|give|find|install)\b"
    r"|(?:那|再|请)?(?:帮我|给我|推荐|写[个封一]|给.{1,4}[写买发])"
)
_LAYS_DOWN = re.compile(
    r"(?:(?:please|and|also) )*(?:always|never(?! mind)|don't ever|from now on|going forward)\b"
    r"|以后|今后|从现在起|一律|永远"
)
_FRAGMENT = re.compile(
    r"(?i)(?:since|so|and|but|because|especially|considering|given|to|it|which|if|or|\d{4})\b"
    r"|(?a:[\w']+(?: [\w']+){0,2})$"
)
_NARRATES = re.compile(r"^(?:i've|i'm|i was|i had|we've|we were)|\b(?:i|we)(?:'ve| have) never\b")
_SHORT = 420  # bytes of a message that was typed, and not pasted
_NOT_OWN = 0.9  # the least chance of a sentence in one, if nothing shows it to be the user's own
_IN_LONG = 0.88  # the least chance of a sentence in any other
_SEQUEL = 0.25  # of a sentence that leans on a statement just before it
_WEIGHTY = 0.35  # an allergy or a "never" that is missed costs more than a wrong line
_NEWS = 0.5
_CLAUSE_MARGIN = 0.1  # a clause, torn from its sentence, must be that much surer


class Sentence(NamedTuple):
    text: str  # less a question or request that it ends in
    clauses: list[str]
    is_request: bool  # to remember it


class Picked(NamedTuple):
    text: str
    verdict: Verdict


def candidates(message: str) -> list[Sentence]:
    own = message if len(message) < 20_000 else f"{message[:2000]}\n\n{message[-2000:]}"
    own = _QUOTED.sub(_without_quotation, own)
    if handover := _HANDS_OVER.search(own):
        own = own[: handover.start()].rpartition("\n")[0] or "".join(
            sentences(own[: handover.end()])[:-1]
        )
    said = [sentence.strip() for sentence in sentences(prose(own)) if sentence.strip()]
    if len(said) > 2 * _ENDS:
        said = said[:_ENDS] + said[-_ENDS:]
    found = []
    for sentence in said:
        request = None if is_question(sentence) else cues.to_remember(sentence)
        for clauses in _telling(request or sentence):
            if _is_usable(text := _joined(clauses), message):
                runs = [_joined(clauses[a:b]) for a, b in _runs(len(clauses))]
                parts = [
                    run for run in runs if _is_usable(run, message) and not _FRAGMENT.match(run)
                ]
                found.append(Sentence(text, parts, request is not None))
            elif len(text.encode()) > _LONGEST:
                parts = [run for run in map(_joined, zip(clauses)) if _is_usable(run, message)]
                found += [Sentence(part, [], False) for part in parts[:_ENDS]]
    return found


def _without_quotation(quoted: re.Match[str]) -> str:
    """Someone else's words. The mark in their place spoils the sentence that they stand in."""
    if len(quoted[1].encode()) < _QUOTATION:
        return quoted[0]
    return "\ufffc\n" if quoted[1][-1] in ".!?。！？\n" else "\ufffc"


def _telling(sentence: str) -> list[list[str]]:
    """Its runs of clauses that ask for nothing. In English, a question lasts to the end."""
    clauses = [clause for clause in _CLAUSE_END.split(sentence) if clause.strip()]
    runs: list[list[str]] = [[]]
    for number, clause in enumerate(clauses):
        if not is_question(clause) and not (number and _ASKING.match(fold(clause))):
            runs[-1].append(clause)
        elif is_chinese(clause):
            runs.append([])
        else:
            break
    return [run for run in runs[:_ENDS] if run and not is_question(_joined(run))]


def _runs(count: int) -> list[tuple[int, int]]:
    """Each proper start and end of a sentence, by its clauses, and the pairs between."""
    cuts = range(1, min(count, 4))
    pairs = [(cut, cut + 2) for cut in cuts if cut + 2 < count]
    return [*((0, cut) for cut in cuts), *((cut, count) for cut in cuts), *pairs]


def _joined(clauses: tuple[str, ...] | list[str]) -> str:
    return "".join(clauses).strip().rstrip(",;，；-–— ")


def _is_usable(text: str, message: str) -> bool:
    words = [term for term in content_terms(text) if is_word(term)]
    is_whole = text in message and MASK not in text and not text.endswith((":", "："))
    is_whole = is_whole and text.count("(") == text.count(")")
    is_sized = len(words) >= 1 and 7 <= len(text.encode()) <= _LONGEST
    return is_whole and is_sized and not is_filler(text)


def pick(message: str, found: list[Sentence], verdicts: Mapping[str, Verdict]) -> list[Picked]:
    """Each is in the message word for word. One that leans on the one before is joined to it."""
    picked: list[Picked] = []
    for sentence in found:
        best = Picked(sentence.text, verdicts[sentence.text])
        if sentence.is_request:
            best = Picked(best.text, best.verdict._replace(chance=1.0))
        elif _margin(best, message) < 0:
            parts = [Picked(text, verdicts[text]) for text in sentence.clauses if text in verdicts]
            best = max(parts, key=lambda part: _margin(part, message), default=best)
            if _margin(best, message) < _CLAUSE_MARGIN:
                best = Picked(sentence.text, verdicts[sentence.text])
                if not picked or best.verdict.chance < _SEQUEL:
                    continue
                if not _adjoining(message, picked[-1].text, best.text):
                    continue
        if best.verdict.label == "rule" and _NARRATES.search(fold(best.text)):
            best = Picked(best.text, best.verdict._replace(label="project"))  # a rule is obeyed
        if picked and (joined := _adjoining(message, picked[-1].text, best.text)):
            surer = max(picked.pop().verdict, best.verdict, key=lambda verdict: verdict.chance)
            best = Picked(joined, surer)
        picked.append(best)
    return picked


def aside(message: str, found: list[Sentence], verdicts: Mapping[str, Verdict]) -> str | None:
    """For a short message that gave no statement: whether it may last all the same."""
    texts = [text for sentence in found for text in (sentence.text, *sentence.clauses)]
    texts = [text for text in texts if text in verdicts and not _ORDERS.match(fold(text))]
    texts = [text for text in texts if not cues.has("one_off", text) or verdicts[text].chance > 0.3]
    if len(message.encode()) > _SHORT or not texts:
        return None
    chance = max(
        verdicts[text].chance * (0.5 if verdicts[text].label in ("task", "plan") else 1)
        for text in texts
    )
    chance += 0.3 * any(cues.has(cue, message) for cue in ("change", "decided", "general"))
    return ASIDES[0] if chance >= 0.6 else ASIDES[1] if chance >= 0.3 else None


def tells_of_change(text: str, verdict: Verdict) -> bool:
    return cues.has("change", text) or verdict.news >= _NEWS


def news(found: list[Sentence], verdicts: Mapping[str, Verdict]) -> list[str]:
    """The sentences that tell of a change, and by themselves the clauses that do."""
    told = [s.text for s in found if tells_of_change(s.text, verdicts[s.text])][:2]
    clauses = [_joined([clause]) for text in told for clause in _CLAUSE_END.split(text)]
    telling = [text for text in clauses if len(text.encode()) >= 15 and cues.has("change", text)]
    return list(dict.fromkeys(told + telling[:2]))


def is_passing(text: str) -> bool:
    """Whether it is an order for now, or thinking aloud."""
    text = fold(text)
    return bool(_MUSING.match(text) or (_ORDERS.match(text) and not cues.has("standing", text)))


def _margin(picked: Picked, message: str) -> float:
    """How much likelier it is to last than a sentence of its like must be."""
    text, is_short = fold(picked.text), len(message.encode()) <= _SHORT
    if is_passing(text):
        return -1
    if (cues.has("safety", text) or _LAYS_DOWN.match(text)) and is_short:
        return picked.verdict.chance - _WEIGHTY
    if _OWN.search(text) or cues.has("everywhere", text):
        return picked.verdict.chance - (LASTING if is_short else _IN_LONG)
    # Chinese leaves out "I". In English, a sentence about the user has it.
    is_impersonal = picked.verdict.label in ("person", "preference") and not is_chinese(text)
    return picked.verdict.chance - _NOT_OWN if is_short and not is_impersonal else -1


def _adjoining(message: str, first: str, second: str) -> str | None:
    both = re.search(rf"{re.escape(first)} ?{re.escape(second)}", message)
    leans = cues.has("leans_back", second) or cues.has("everywhere", second)
    return both[0] if both and leans and len(both[0].encode()) <= _LONGEST else None


def holds_everywhere(text: str, label: str) -> bool:
    """Whether the user says so, or it is about the person and not about the work."""
    if cues.has("everywhere", text):
        return True
    if cues.has("here", text):
        return False
    return label in ("person", "preference") or (label == "rule" and cues.has("manner", text))

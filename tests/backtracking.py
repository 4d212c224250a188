"""Counting the steps that Python's regular expressions take, which `re` itself does not tell.

`Matcher` follows a parsed pattern as `re` does, by backtracking. `hard_inputs` makes, for each of a
pattern's unbounded repeats, the texts on which that repeat does most work in vain.
"""

from functools import cache
from re import _compiler, _parser
from re._constants import MAXREPEAT

ALPHABET = "a0A \n_-.,:;=/\\\"'`<>()[]{}@#*!?+|&%$~^\t\r。，中\0bcdefghijklmnopqrstuvwxyz123456789"
SPARE = 3  # a bounded repeat gets at most so many more than its least, to keep the texts short
REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
SINGLE = ("LITERAL", "NOT_LITERAL", "ANY", "IN", "AT")


class OutOfStepsError(Exception):
    pass


def _compiled(node, flags):
    state = _parser.State()
    state.flags = flags
    return _compiler.compile(_parser.SubPattern(state, [node]))


def parse(pattern, flags=0):
    """As nested tuples, in which a step over one character or none is a compiled pattern."""
    parsed = _parser.parse(pattern, flags)

    def convert(nodes, flags):
        return tuple(one(op.name, op, value, flags) for op, value in nodes)

    def one(name, op, value, flags):
        if name in SINGLE:
            letter = chr(value) if name == "LITERAL" else ""
            if name == "IN" and value[0][0].name in ("LITERAL", "RANGE"):
                letter = chr(value[0][1] if value[0][0].name == "LITERAL" else value[0][1][0])
            return "ONE", _compiled((op, value), flags), "" if name == "AT" else letter + ALPHABET
        if name in REPEATS:
            least, most, body = value
            most = None if most == MAXREPEAT else min(most, least + SPARE)
            return name, convert(body, flags), least, most
        if name == "BRANCH":
            return name, tuple(convert(branch, flags) for branch in value[1])
        if name == "SUBPATTERN":
            return name, convert(value[3], _compiler._combine_flags(flags, *value[1:3])), value[0]
        if name in ("ASSERT", "ASSERT_NOT"):
            behind = value[1].getwidth()[0] if value[0] < 0 else 0
            return name, convert(value[1], flags), behind
        return name, convert(value, flags) if name == "ATOMIC_GROUP" else value

    return convert(parsed, parsed.state.flags)


class Matcher:
    def __init__(self, text, most_steps):
        self.text, self.steps, self.most_steps, self.groups = text, 0, most_steps, {}

    def scan(self, nodes, how):
        """Every match, as `finditer` finds them, or the one of `match` or `fullmatch`."""
        spans, start = [], 0
        while start <= (0 if how in ("match", "fullmatch") else len(self.text)):
            ends = (e for e in self.ends(nodes, start) if how != "fullmatch" or e == len(self.text))
            if (end := next(ends, None)) is not None:
                spans.append((start, end))
            start = max(start + 1, end or 0)
        return spans

    def ends(self, nodes, at, index=0):
        """Where the nodes can end, in the order in which `re` tries that."""
        while index < len(nodes) and nodes[index][0] == "ONE":
            self.steps += 1
            if not (match := nodes[index][1].match(self.text, at)):
                return
            at, index = match.end(), index + 1
        if self.steps > self.most_steps:
            raise OutOfStepsError
        if index == len(nodes):
            yield at
            return
        for end in self.node_ends(*nodes[index], at=at):
            self.steps += 1
            yield from self.ends(nodes, end, index + 1)

    def node_ends(self, name, body, *more, at):
        if name == "BRANCH":
            for branch in body:
                yield from self.ends(branch, at)
        elif name == "SUBPATTERN":
            for end in self.ends(body, at):
                self.groups[more[0]] = self.text[at:end]
                yield end
        elif name == "GROUPREF":
            if self.text.startswith(word := self.groups.get(body, "\0\0"), at):
                yield at + len(word)
        elif name in ("ASSERT", "ASSERT_NOT"):
            holds = at >= more[0] and next(self.ends(body, at - more[0]), None) is not None
            yield from [at] if holds == (name == "ASSERT") else []
        elif name in ("MAX_REPEAT", "MIN_REPEAT"):
            yield from self.repeats(body, *more, at, is_lazy=name == "MIN_REPEAT")
        else:
            found = self.ends(body, at) if name == "ATOMIC_GROUP" else self.repeats(body, *more, at)
            yield from [end] if (end := next(found, None)) is not None else []

    def repeats(self, body, least, most, at, is_lazy=False):
        stack = [(at, self.ends(body, at) if most != 0 else iter(()))]
        if is_lazy and not least:
            yield at
        while stack:
            start, ways = stack[-1]
            end = next((end for end in ways if end > start or len(stack) <= least), None)
            if end is None:
                stack.pop()
                if not is_lazy and len(stack) >= least:
                    yield start
            else:
                stack.append((end, self.ends(body, end) if len(stack) != most else iter(())))
                if is_lazy and len(stack) > least:
                    yield end


@cache
def _letters(test, candidates):
    return [letter for letter in dict.fromkeys(candidates) if test.fullmatch(letter)] or [""]


def example(nodes, chance):
    """A text that the nodes match, as a rule."""
    text = ""
    for name, body, *more in nodes:
        if name == "ONE":
            text += chance.choice(_letters(body, more[0])[:12])
        elif name == "BRANCH":
            text += example(chance.choice(body), chance)
        elif name in REPEATS:
            text += "".join(example(body, chance) for _ in range(more[0]))
        elif name in ("SUBPATTERN", "ATOMIC_GROUP"):
            text += example(body, chance)
    return text


def _unbounded(nodes, lead):
    """Each unbounded repeat's body, with the nodes that lead up to it."""
    for index, (name, body, *more) in enumerate(nodes):
        before = lead + nodes[:index]
        if name in REPEATS and more[1] is None:
            yield before, body
        for inner in body if name == "BRANCH" else [body] * isinstance(body, tuple):
            yield from _unbounded(inner, before)


def hard_inputs(nodes, chance, tries=4):
    """Each is a start, and a piece to repeat after it."""
    found = set()
    for before, body in _unbounded(nodes, ()):
        for _ in range(tries):
            start, piece = example(before, chance), example(body, chance)
            found |= {(start, piece), ("", start + piece), ("", start)}
            found.add((start, piece + example(body, chance)))
        found |= {(start, p) for p in " a0\n" if Matcher(p, 10**4).scan(body, "fullmatch")}
    return sorted(pair for pair in found if pair[1])


def slow_input(pattern, flags, how, chance):
    """A start and a piece on which twice the text takes three times the steps, or None."""
    nodes = parse(pattern, flags)
    for start, piece in hard_inputs(nodes, chance):
        steps = []
        for count in (12, 24, 48):
            matcher = Matcher(f"{start}{piece * count}\0\n\0", 2_000_000)
            try:
                matcher.scan(nodes, how)
            except OutOfStepsError:
                return start, piece
            steps.append(matcher.steps)
        # Whatever grows in step with the text cancels out.
        bend = (steps[2] - steps[1]) - 2 * (steps[1] - steps[0])
        if bend > 300 and _keeps_bending(nodes, how, start, piece, steps):
            return start, piece
    return None


def _keeps_bending(nodes, how, start, piece, steps):
    """A pattern with a long least length does little on a short text, and bends only once."""
    for count in (96, 192, 384):
        matcher = Matcher(f"{start}{piece * count}\0\n\0", 3_000_000)
        try:
            matcher.scan(nodes, how)
        except OutOfStepsError:
            return True
        steps.append(matcher.steps)
        if steps[-1] - steps[-2] < 2.2 * (steps[-2] - steps[-3]):
            return False
    return True

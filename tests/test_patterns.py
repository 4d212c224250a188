"""No pattern in the package takes more than linear time, however long or repetitive the text."""

import ast
import importlib
import random
import re

import pytest
from backtracking import Matcher, parse, slow_input
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from tiermem import lexicon
from tiermem.text import dates, secret_shapes

USES = ("compile", "search", "match", "fullmatch", "findall", "finditer", "sub", "subn", "split")


class Word(str):
    def __getattr__(self, name):
        return self


class Names(dict):
    """A module's names. A local variable, which is escaped where it is used, is a plain word."""

    def __missing__(self, name):
        return __builtins__.get(name, Word("ab"))


def written_patterns():
    """Each pattern that the source gives to `re`, with its flags and how it is used."""
    for path in sorted((ROOT / "tiermem").rglob("*.py")):
        tree = ast.parse(source := path.read_text("utf-8"))
        calls = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and ast.unparse(node.func) in [f"re.{u}" for u in USES]
        ]
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        names = Names(vars(importlib.import_module(name))) if calls else {}
        given_to = {n.value: n.targets[0] for n in ast.walk(tree) if isinstance(n, ast.Assign)}
        for call in calls if name != "tiermem.lexicon" else ():  # its cues are listed below
            expression = ast.unparse(call.args[0])
            assigned = [
                ast.unparse(v) for v, to in given_to.items() if ast.unparse(to) == expression
            ]
            pattern = eval(assigned[0] if assigned else expression, {}, names)
            how = call.func.attr
            if how == "compile" and call in given_to:
                used = re.findall(rf"\b{re.escape(ast.unparse(given_to[call]))}\.(\w+)\(", source)
                how = max(used, default="search", key=["match", "fullmatch", *USES].index)
            flags = sum(
                getattr(re, flag) for flag in re.findall(r"re\.([A-Z]{5,})", ast.unparse(call))
            )
            text = pattern.decode("latin-1") if isinstance(pattern, bytes) else pattern
            yield f"{name}:{call.lineno}", getattr(text, "pattern", text), flags, how


def listed_patterns():
    cues = {cue for language in lexicon.LANGUAGES for cue in lexicon.of_language(language)["cues"]}
    for cue in sorted(cues):
        for entry in lexicon.entries("cues", cue):
            yield f"cue {cue}", entry, re.ASCII, "search"
    for pattern, _ in dates._FORMS:
        yield "dates", pattern, re.ASCII, "search"
    for shape in [secret_shapes._TOKENS, *(shape for _, shape in secret_shapes._shapes())]:
        yield "tokens", secret_shapes.token_pattern(shape), 0, "search"


@pytest.mark.parametrize(
    "patterns", [written_patterns, pytest.param(listed_patterns, marks=pytest.mark.slow)]
)
def test_twice_the_text_takes_twice_the_steps(patterns):
    found, chance = list(patterns()), random.Random(1)
    slow = [(at, p[:60], text) for at, p, *use in found if (text := slow_input(p, *use, chance))]
    assert len(found) > 150 and not slow, "\n".join(map(str, slow))


@pytest.mark.parametrize(
    ("pattern", "how"),
    [
        (r"\s*at \S+.*[:(]\d+", "match"),
        (r"\w+@", "search"),
        (r"(?:a+)+b", "match"),
        (r"(?s)<x>.*?</x>", "search"),
        (r"\d+ ?[年月]", "search"),
        (r"a(?=.*z)", "search"),
    ],
)
def test_a_slow_pattern_is_found_out(pattern, how):
    assert slow_input(pattern, 0, how, random.Random(1))


@given(st.text("ab1 \n.`", max_size=12))
def test_the_counted_steps_lead_to_the_matches_of_re(text):
    for pattern in (r"(?m)^a+?b|\d++\b", r"(?<!a)(?:ab|a)+1?(?=[ .])", r"(?s)(`|\.).*?(?:\1|\Z)"):
        expected = [match.span() for match in re.finditer(pattern, text)]
        assert Matcher(text, 10**6).scan(parse(pattern), "search") == expected

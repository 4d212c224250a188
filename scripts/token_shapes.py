"""Take the shapes of providers' tokens from gitleaks' rules.

    python scripts/token_shapes.py GITLEAKS_CHECKOUT VERSION > tiermem/text/token_shapes.json

Only the rules for a token that shows by itself are taken. Those that need a name near the value are
left to tiermem/text/secret_values.py.
"""

import json
import re
import sys
import tomllib
from pathlib import Path

NEEDS_A_NAME = r"\{0,20\}|=\|>"
# These match commits, base64 and public keys too, or are written for whole files and commands.
LEFT_OUT = (
    "curl-|private-key|jwt|sourcegraph|square-|vault-service|facebook-access|flutterwave-public"
    "|sidekiq|azure-ad|slack-webhook|gitlab-session"
)
ENDINGS = (r"""(?:[\x60'"\s;]|\\[nr]|$)""", r"""(?:[\x60'"\s;]|\\[nr]|$|\b)""")


def in_python(pattern: str) -> str:
    """Without what must follow the token: in a sentence, anything may."""
    for ending in ENDINGS:
        pattern = pattern.removesuffix(ending)
    pattern = re.sub(r"\(\?:\[\^[^\]]+\]\|\\z\)$", "", pattern)
    ignores_case = pattern.startswith("(?i)")
    pattern = pattern.removeprefix("(?i)").removeprefix(r"\b")
    if whole := re.fullmatch(r"\((?!\?)(.*)\)", pattern):
        pattern = whole[1]
    start, switch, rest = pattern.partition("(?i)")  # Go allows a flag in the middle
    pattern = f"{start}(?i:{rest})" if switch else pattern
    return f"(?i:{pattern})" if ignores_case else pattern


def main() -> None:
    checkout, version = Path(sys.argv[1]), sys.argv[2]
    rules = tomllib.loads((checkout / "config/gitleaks.toml").read_text("utf-8"))["rules"]
    shapes = {
        rule["id"]: {"keywords": rule["keywords"], "pattern": in_python(rule["regex"])}
        for rule in rules
        if "regex" in rule
        and "path" not in rule
        and not re.search(NEEDS_A_NAME, rule["regex"])
        and not re.match(LEFT_OUT, rule["id"])
    }
    card = {
        "about": f"Taken from the rules of gitleaks {version} by scripts/token_shapes.py.",
        "licence": (checkout / "LICENSE").read_text("utf-8"),
    }
    print(json.dumps(card | {"shapes": shapes}, indent=1))


if __name__ == "__main__":
    main()

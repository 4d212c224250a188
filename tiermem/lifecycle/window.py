"""Which of a session's messages are in its window."""

from collections.abc import Iterator, Sequence

from tiermem.records import Memory


def placed(messages: Sequence[Memory], size: int, max_tokens: int) -> Iterator[Memory]:
    """The messages, newest first, each with the `type` and `windowed` that it should have.

    The window is the newest messages that fit both bounds. One too long for any window goes to
    the archive alone. One pushed out by a mere estimate stays `windowed`, and comes back if the
    true count allows.
    """
    position = used = 0
    full, certain = False, True
    for message in reversed(messages):
        if position >= size:
            inside, may_return = False, False
        elif message.tokens > max_tokens:
            inside, may_return = False, not message.counted
        else:
            position += 1
            if not full:
                used += message.tokens
                certain = certain and bool(message.counted)
                full = used > max_tokens
            inside, may_return = not full, not certain
        tier = "short" if inside else "archive"
        yield message._replace(type=tier, windowed=int(inside or may_return))

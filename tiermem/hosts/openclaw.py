"""OpenClaw's hook events, as the plug-in relays them: {hook, event, ctx, owners, requester}."""

import re
from typing import Any

from tiermem.hosts.turns import Turns, field
from tiermem.records import DEFAULT, NOBODY, Json
from tiermem.text.wrappers import text_of

# Not channels: the owner's own surfaces, and runs that the gateway starts itself.
_INTERNAL = ("", "webchat", "cli", "tui", "heartbeat", "cron", "cron-event", "exec-event")
_OWN_CLIENT = r"|cli|webchat(-ui)?|gateway-client|openclaw-[a-z-]+"


def _get(mapping: Any, *path: str) -> Any:
    for key in path:
        mapping = mapping.get(key) if isinstance(mapping, dict) else None
    return mapping


def _group(ctx: Json, channel: str, sender: str, groups_apart: bool) -> str | None:
    """The chat's name, unless it is known to be with the sender alone."""
    key = str(ctx.get("sessionKey") or "")
    if named := re.match(r"agent:[^:]*:(.*?:(?:group|channel):[^:]+)", key):
        return named[1]
    # With `session.groupScope: "main"`, a group has the key of the direct messages.
    if groups_apart or channel in _INTERNAL or re.search(":(?:direct|dm):", key):
        return None
    chat = str(ctx.get("chatId") or _get(ctx, "channelContext", "chat", "id") or "")
    chat = re.sub(rf"(?i)^(?:{re.escape(channel)}:)?(?:user:|group:|channel:|chat:)?", "", chat)
    is_direct = chat in ("", sender) or (channel == "slack" and chat.startswith("D"))
    return None if is_direct else f"{channel}:group:{chat}"


def user_of(ctx: Json, owners: list[Any], groups_apart: bool = False) -> str | None:
    """The user id for this turn, or None for the owner.

    A sender counts as the owner only if that is proven. All members of a group read the replies, so
    in a group each sender has a memory that is separate from their private one.
    """
    channel = str(ctx.get("channel") or ctx.get("messageProvider") or "").lower()
    sender = str(ctx.get("senderId") or _get(ctx, "channelContext", "sender", "id") or "")
    key = str(ctx.get("sessionKey") or "")
    if group := _group(ctx, channel, sender, groups_apart):
        return f"{channel}:{sender or NOBODY} in {group}"
    if not sender and (
        ":subagent:" in key or _get(ctx, "inputProvenance", "kind") == "inter_session"
    ):
        return f"{NOBODY} in {key}"
    names = {sender.lower(), f"{channel}:{sender.lower()}", f"{channel}:user:{sender.lower()}"}
    listed = sender and not names.isdisjoint(str(owner).strip().lower() for owner in owners)
    local = channel in _INTERNAL and re.fullmatch(_OWN_CLIENT, sender) and (channel or not sender)
    if listed or local or ctx.get("senderIsOwner") is True:
        return None
    return f"{channel}:{sender or ctx.get('chatId') or ctx.get('channelId') or NOBODY}"


def _asking(ctx: Json, requester: Any, is_scheduled: bool) -> Json:
    """A subagent works for whoever asked for it, and a scheduled turn for whom it reports to."""
    if ":subagent:" in str(ctx.get("sessionKey")) and isinstance(requester, dict):
        return requester
    if is_scheduled and not ctx.get("senderId") and ctx.get("channel") not in (None, *_INTERNAL):
        return ctx | {"senderId": str(ctx.get("chatId") or "").rpartition(":")[2]}
    return ctx


def answer(relayed: Json, turns: Turns) -> Json | None:
    hook = field(relayed, "hook")
    event, ctx = field(relayed, "event", dict, {}), field(relayed, "ctx", dict, {})
    key, trigger = str(ctx.get("sessionKey")), str(ctx.get("trigger") or "")
    is_scheduled, is_subagent = bool(re.search("cron|heartbeat", trigger)), ":subagent:" in key
    asking = (
        _asking(ctx, relayed.get("requester"), is_scheduled) if hook != "resolve_exec_env" else ctx
    )
    user = user_of(asking, field(relayed, "owners", list, []), relayed.get("groupsApart") is True)
    incognito = ":incognito-" in key.lower()
    agent = str(ctx.get("agentId") or "main")
    scope = {
        "agent": turns.options.get("agent", DEFAULT) if agent == "main" else agent,
        "user": user or turns.options.get("user", DEFAULT),
    }
    if hook == "resolve_exec_env":
        given = scope | {"dir": turns.folder.path, "fixed_scope": "1"}
        given |= {"incognito": "1"} if incognito else {}
        return {f"MEMORY_MANAGER_{name.upper()}": value for name, value in given.items()}
    session = str(ctx.get("sessionId") or ctx.get("sessionKey") or DEFAULT)
    relay = _get(ctx, "inputProvenance", "kind") not in (None, "external_user")
    is_user_written = not (is_scheduled or is_subagent or relay or "memory" in trigger)
    # Nobody has typed these, so they are not recorded. They are still told what they need.
    is_briefed = (is_scheduled and user is None) or (is_subagent and asking is not ctx)
    if not is_user_written and not (
        is_briefed and hook in ("before_prompt_build", "command_failed")
    ):
        return None
    turns.open(session, None, subagent=key * is_subagent, **scope)
    if hook == "command_failed":
        text = turns.failed(field(event, "command"), field(event, "output"))
        return {"text": text} if text else None
    if not is_user_written:
        return {"appendSystemContext": text} if (text := turns.brief(lasting=False)) else None
    messages = [m for m in field(event, "messages", list, []) if isinstance(m, dict)]
    run = str(ctx.get("runId") or event.get("runId") or "") or None
    if hook == "after_compaction":
        turns.start_over()
    elif hook == "before_prompt_build":
        prompt = field(event, "currentUserMessage" if "currentUserMessage" in event else "prompt")
        if "messages" in event and not messages:  # it is new, or was reset under the same id
            turns.start_over()
        # The system context is made anew for each turn, so rules hold on every one.
        blocks = {"appendSystemContext": turns.brief(lasting=False)}
        blocks["prependContext"] = turns.answer(prompt, run, record=not incognito, lasting=False)
        return {place: text for place, text in blocks.items() if text} or None
    elif hook == "agent_end" and not incognito:
        # Earlier messages change shape and time from run to run, so only the last exchange is read.
        asked = [i for i, message in enumerate(messages) if message.get("role") == "user"]
        for role in ("user", "assistant") if asked else ():
            said = (
                text_of(m.get("content")) for m in messages[asked[-1] :] if m.get("role") == role
            )
            turns.record(role, "\n\n".join(filter(None, said)), run)
            if role == "user":
                turns.record_work([{"message": message} for message in messages[asked[-1] :]])
    return None

"""The nodes that steer documents: switch, fanout, wait, merge, terminal and heartbeat."""

from typing import Any

from tiermem.pipeline.node import FileDescriptor, FileUpdate, Node, Router, Updates, matches


def _field(body: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        body = body.get(key) if isinstance(body, dict) else None
    return body


def positive(node: Node, key: str, default: float) -> float:
    value = node.config.get(key, default)
    if isinstance(value, bool) or not isinstance(value, int | float) or value <= 0:
        raise ValueError(f"config.{key} must be a number above 0")
    return float(value)


class Switch(Router):
    """Passes a document to the path that `cases` gives for its `field`, or else to `default`."""

    def prepare(self) -> None:
        if not self.config.get("field") or not isinstance(self.config.get("cases"), dict):
            raise ValueError("a switch needs config.field and config.cases")
        self._cases = {str(value).lower(): path for value, path in self.config["cases"].items()}
        paths = dict.fromkeys(filter(None, [*self._cases.values(), self.config.get("default")]))
        self.produces = self.produces or [FileDescriptor(path) for path in paths]

    async def execute(self) -> Updates:
        value = str(_field(self.input.body, self.config["field"])).lower()
        path = self._cases.get(value, self.config.get("default"))
        return [FileUpdate(path.replace("*", self.name), self.input.body)] if path else []


class Fanout(Router):
    """Copies a document to each path. With `field`, each item of that list goes on by itself."""

    async def execute(self) -> Updates:
        targets = range(len(self.produces))
        if "field" not in self.config:
            return [self.output(self.input.body, target) for target in targets]
        items = _field(self.input.body, self.config["field"]) or []
        return [
            self.output(item, target, f"{self.name}-{number}", _field(item, "sources"))
            for number, item in enumerate(items, 1)
            for target in targets
        ]


class Wait(Router):
    """Joins the documents of one name, one from each watched pattern.

    Mode `all` passes them on together, or what has come after `timeout` seconds. Mode `any` passes
    on the first and swallows the rest.
    """

    def prepare(self) -> None:
        self._timeout = positive(self, "timeout", 300)
        if self.config.setdefault("mode", "all") not in ("any", "all"):
            raise ValueError("config.mode must be any or all")

    async def execute(self) -> Updates:
        state, timer = (f"{folder}/{self.id}/{self.name}.json" for folder in ("state", "timers"))
        stored = next(iter(self.read(state)), None)
        parts, timed_out = dict(stored.body) if stored else {}, self.input.path == timer
        if timed_out and not stored:
            return []
        for guard in self.guards:
            if matches(guard.pattern, self.input.path):
                parts[guard.pattern] = self.input.body
        over = timed_out or len(parts) == len(self.guards)
        updates = [FileUpdate(state, None if over else parts)]
        if over or not stored:
            updates.append(FileUpdate(timer, None if over else {}, (), self._timeout))
        if over if self.config["mode"] == "all" else not stored:
            updates.append(self.output({"parts": parts, "timed_out": timed_out}))
        return updates


class Merge(Router):
    """Gathers documents into one list: `count` of them, or what has come within `seconds`."""

    def prepare(self) -> None:
        self._count, self._seconds = positive(self, "count", 10), positive(self, "seconds", 60)

    async def execute(self) -> Updates:
        state, timer = (f"{folder}/{self.id}/batch.json" for folder in ("state", "timers"))
        stored = next(iter(self.read(state)), None)
        batch: Any = stored.body if stored else {"name": self.name, "items": []}
        items = batch["items"] + [self.input.body] * (self.input.path != timer)
        if self.input.path != timer and len(items) < self._count:
            alarm = [] if stored else [FileUpdate(timer, {}, (), self._seconds)]
            return [FileUpdate(state, batch | {"items": items}), *alarm]
        merged = [self.output({"items": items}, name=batch["name"])] if items else []
        return [FileUpdate(state, None), FileUpdate(timer, None), *merged]


class Terminal(Router):
    """Ends a piece of work: consumes its input, and deletes the same-named documents in `clear`."""

    async def execute(self) -> Updates:
        patterns = (pattern.replace("*", self.name) for pattern in self.config.get("clear", ()))
        return [FileUpdate(path, None) for path in patterns]


class Heartbeat(Router):
    """Emits `body` every `hours` while a worker runs, and once on starting if one was missed."""

    def interval(self) -> float:
        return positive(self, "hours", 24) * 3600

    async def execute(self) -> Updates:
        return [self.output(self.config.get("body", self.input.body))]

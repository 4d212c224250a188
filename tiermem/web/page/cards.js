// A memory in a list.

const KINDS = { rule: "Rule", fact: "Fact", plan: "Plan", lesson: "Lesson" };
const CODE = /```[^]*?(?:```|$)|`[^`\n]+`/g;
const isFact = (memory) => !memory.role && (memory.type === "long" || memory.type === "core");
const isOwn = (memory) => !health || memory.agent === health.agent;
const stateName = (memory) => (memory.metadata.dismissed ? "dismissed" : { superseded: "outdated", trashed: "in the trash" }[memory.state] ?? memory.state);
const badge = (memory) => h("span", { class: `badge ${memory.type}` }, memory.type === "long" && memory.kind in KINDS ? memory.kind : memory.type);
const projectName = (name) => choices.labels[name] ?? name;
const projectOf = (memory) => memory.tags.find((tag) => tag.startsWith("project:"))?.slice(8);
const tagName = (tag) => (tag.startsWith("project:") ? `in ${projectName(tag.slice(8))}` : tag);
const opening = (memory) => link({ ...route(), open: memory.id, at: memory.start });

// The pieces of a text, with its matches marked and its code in a fixed-width font.
// With a `start`, a marker stands before that character.
function marked(pieces, start = 0) {
  const whole = pieces.map(([text]) => text).join("");
  const turns = [...whole.matchAll(CODE)].flatMap((code) => [[code.index, "code"], [code.index + code[0].length, "code"]]);
  let end = 0;
  for (const [text, hit] of pieces) {
    if (hit) turns.push([end, "hit"], [end + text.length, "hit"]);
    end += text.length;
  }
  if (start > 0) turns.push([[...whole].slice(0, start).join("").length, "start"]);
  const inside = {};
  let from = 0;
  return [...turns.sort(([a], [b]) => a - b), [end]].map(([to, what]) => {
    const text = whole.slice(from, to);
    const part = text && (inside.hit ? h("mark", {}, text) : text);
    const shown = [part && inside.code ? h("span", { class: "code" }, part) : part, what === "start" && h("span", { class: "start" })];
    [from, inside[what]] = [to, !inside[what]];
    return shown;
  });
}

const textLook = (memory, more = "") => ({ class: `text ${more} ${memory.kind === "failure" ? "code" : ""}`, lang: language(memory.content) });

function expiry({ expires }) {
  return expires && `${new Date(expires) <= new Date() ? "expired" : "expires"} ${minute(expires)}`;
}

function origin(memory) {
  const by = { reflex: "user", agent: "agent", distilled: "model" }[memory.source];
  if (by) return `by ${WRITERS[by]}`;
  if (memory.sources.length > 0 || memory.role) return "from a conversation";
  return memory.source ? `from ${memory.source}` : "added directly";
}

function passage(memory) {
  const pieces = memory.pieces ?? [[memory.content.slice(0, 500), false]];
  return h("p", textLook(memory), memory.start > 0 && "…", marked(pieces), memory.truncated && "…");
}

// What has become of a message: the notes that were drawn from it, and what has replaced it.
function outcome(memory) {
  return [
    (memory.later ?? []).map((later) => h("p", { class: "later" }, `Outdated. Replaced on ${later.timestamp.slice(0, 10)}: ${later.content}`)),
    (memory.notes ?? []).map((note) => h("p", { class: "noted" }, `Noted${note.privacy === "private" ? "" : " and shared"}: ${note.content}`)),
  ];
}

const cards = (memories) => memories.map((memory) => card(memory));

function card(memory, more) {
  const place = memory.group || memory.by ? origin(memory) : memory.session !== "default" && memory.session;
  const notes = [minute(memory.timestamp), memory.speaker ?? memory.role, place, memory.state !== "active" && stateName(memory), expiry(memory)];
  return h(
    "a",
    { class: "card memory", href: opening(memory), "data-id": memory.id },
    passage(memory),
    outcome(memory),
    more,
    h(
      "div",
      { class: "row faint" },
      badge(memory),
      notes.filter(Boolean).join(" · "),
      memory.privacy !== "private" && h("span", { class: "badge" }, isOwn(memory) ? `seen by ${readers(memory)}` : `shared by ${memory.agent}`),
      memory.tags.map((tag) => h("span", { class: "badge" }, tagName(tag))),
      memory.relevance !== undefined && h("span", { class: "end" }, `relevance ${memory.relevance.toFixed(2)}`),
    ),
  );
}

// A message in its conversation.
function turn(memory) {
  const said = h("div", { class: "faint" }, h("strong", {}, memory.speaker ?? memory.role), ` ${minute(memory.timestamp)}`);
  return h("a", { class: `card memory turn ${memory.role === "assistant" ? "reply" : ""}`, href: opening(memory), "data-id": memory.id }, said, passage(memory), outcome(memory));
}

// A memory in a list.

const badge = (memory) => h("span", { class: `badge ${memory.type}` }, memory.type);
const projectName = (name) => name.replace(/-[0-9a-f]{4}$/, "");
const tagName = (tag) => (tag.startsWith("project:") ? `in ${projectName(tag.slice(8))}` : tag);
const marked = (pieces) => pieces.map(([text, hit]) => (hit ? h("mark", {}, text) : text));
const opening = (memory) => link({ ...route(), open: memory.id, at: memory.start });

function expiry({ expires }) {
  return expires && `${new Date(expires) <= new Date() ? "expired" : "expires"} ${minute(expires)}`;
}

function origin(memory) {
  if (memory.sources.length > 0 || memory.role) return "from a conversation";
  return memory.source ? `from ${memory.source}` : "added directly";
}

function passage(memory) {
  const pieces = memory.pieces ?? [[memory.content.slice(0, 500), false]];
  return h("p", { class: "text", lang: language(memory.content) }, memory.start > 0 && "…", marked(pieces), memory.truncated && "…");
}

function card(memory) {
  const place = memory.group ? origin(memory) : memory.session !== "default" && memory.session;
  const notes = [minute(memory.timestamp), memory.speaker ?? memory.role, place, memory.state !== "active" && memory.state, expiry(memory)];
  return h(
    "a",
    { class: "card memory", href: opening(memory), "data-id": memory.id },
    passage(memory),
    (memory.later ?? []).map((later) => h("p", { class: "later" }, `Replaced on ${later.day}: ${later.content}`)),
    h(
      "div",
      { class: "row faint" },
      badge(memory),
      notes.filter(Boolean).join(" · "),
      memory.privacy !== "private" && h("span", { class: "badge" }, memory.privacy),
      memory.tags.map((tag) => h("span", { class: "badge" }, tagName(tag))),
      memory.relevance !== undefined && h("span", { class: "end" }, `relevance ${memory.relevance.toFixed(2)}`),
    ),
  );
}

// A message in its conversation.
function turn(memory) {
  const said = h("div", { class: "faint" }, h("strong", {}, memory.speaker ?? memory.role), ` ${minute(memory.timestamp)}`);
  return h("a", { class: `card memory turn ${memory.role === "assistant" ? "reply" : ""}`, href: opening(memory), "data-id": memory.id }, said, passage(memory));
}

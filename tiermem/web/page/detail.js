// The panel for one memory.

const closeDetail = () => go({ ...route(), open: null });

function curve(memory) {
  if (memory.type === "core") return h("p", { class: "faint" }, "Core memories never fade.");
  const age = Math.max(0, (Date.now() / 1000 - (memory.recalled_at ?? memory.at)) / 86400);
  const span = Math.max(3 * memory.stability, 1.15 * age);
  const point = (days) => [8 + (330 * days) / span, 88 - 76 * Math.exp(-days / memory.stability)];
  const line = `M${Array.from({ length: 121 }, (_, step) => point((span * step) / 120)).join("L")}`;
  const [x, y] = point(age);
  return h(
    "svg",
    { viewBox: "0 0 346 108", role: "img", "aria-label": "Retention curve" },
    h("path", { class: "area", d: `${line}V88H8Z` }),
    h("line", { class: "axis", x1: 8, x2: 338, y1: 88, y2: 88 }),
    h("path", { class: "curve", d: line }),
    h("circle", { class: "now", cx: x, cy: y, r: 4.5 }),
    h("text", { x: x + (x > 250 ? -8 : 10), y: Math.max(y - 7, 10), "text-anchor": x > 250 && "end" }, `now ${percent(memory.retention)}`),
    h("text", { x: 8, y: 104 }, memory.recalled_at ? "last recalled" : "stored"),
    h("text", { x: 338, y: 104, "text-anchor": "end" }, `${number(Math.round(span))} days later`),
  );
}

async function change(done, path, method, body) {
  try {
    const result = await api(path, {}, method, body);
    toast(done);
    if (method === "DELETE" || path === "memories") go({ ...route(), open: result.id });
    render(true);
  } catch (error) {
    toast(error.message);
  }
}

const names = (text) => text.split(/[,，]/).map((name) => name.trim()).filter(Boolean);
const saveOrCancel = (cancel) => h("div", { class: "row" }, h("button", { class: "primary" }, "Save"), button("Cancel", cancel));

function editor(memory, cancel) {
  const save = ({ content, type, importance, tags }) => {
    // A textarea rewrites line breaks, and a new tier brings its own importance.
    const edited = content.replaceAll("\r", "") !== memory.content.replaceAll("\r", "");
    const body = { type, tags: names(tags), content: edited ? content : undefined };
    if (importance && Number(importance) !== memory.importance) body.importance = Number(importance);
    change("Saved.", memory.id ? `memories/${memory.id}` : "memories", memory.id ? "PATCH" : "POST", body);
  };
  return form(
    { class: "stack" },
    save,
    h("textarea", { name: "content", "aria-label": "Text", required: true }, memory.content),
    choice("Tier", "type", memory.type, TIERS),
    field("Importance", "importance", memory.importance, { type: "number", min: 0, max: 1, step: "any" }),
    field("Tags, with commas", "tags", memory.tags.join(", ")),
    saveOrCancel(cancel),
  );
}

function sharing(memory, cancel) {
  const path = `memories/${memory.id}/share`;
  const save = async ({ privacy, to }) => {
    const kept = privacy === "restricted" ? names(to) : [];
    const dropped = memory.shared_with.filter((agent) => !kept.includes(agent));
    if (kept.length && dropped.length) await change("Sharing changed.", path, "POST", { to: dropped, privacy, revoke: true });
    change("Sharing changed.", path, "POST", { to: kept, privacy: privacy === "restricted" && !kept.length ? "private" : privacy });
  };
  const levels = { private: "This agent only", restricted: "The agents named below", public: "All of this user's agents" };
  return form(
    { class: "stack" },
    save,
    choice("Who sees it", "privacy", memory.privacy, levels),
    field("Agents, with commas", "to", memory.shared_with.join(", ")),
    saveOrCancel(cancel),
  );
}

function actions(memory) {
  const path = `memories/${memory.id}`;
  const buttons = h("div", { class: "row" });
  const box = h("div", {}, buttons);
  const cancel = () => box.replaceChildren(buttons);
  const swap = (build) => () => box.replaceChildren(build(memory, cancel));
  const confirming = () =>
    h(
      "div",
      {},
      h("p", {}, "This erases the memory, its earlier versions and what was made from it. It cannot be undone."),
      h("div", { class: "row" }, button("Erase for good", () => change("Forgotten.", path, "DELETE"), "danger"), button("Cancel", cancel)),
    );
  const current = memory.state === "active";
  buttons.append(
    ...present([
      current && button("Edit", swap(editor)),
      current && memory.type !== "core" && button("Move to core", () => change("Moved to core.", path, "PATCH", { type: "core" })),
      current && button("Share", swap(sharing)),
      memory.state === "trashed" && button("Restore", () => change("Restored.", `${path}/restore`, "POST"), "primary"),
      button("Forget", swap(confirming), "danger"),
    ]),
  );
  return box;
}

async function detail(id) {
  const heading = (...parts) => h("div", { class: "row spread" }, h("div", { class: "row faint" }, parts), button("Close", closeDetail));
  if (id === "new") return [heading("A new memory"), editor({ content: "", type: "long", tags: [] }, closeDetail)];
  const [memory, { agent }] = await Promise.all([api(`memories/${encodeURIComponent(id)}`), health]);
  return [
    heading(badge(memory), when(memory), memory.state !== "active" && h("span", { class: "badge" }, memory.state)),
    h("p", { class: "text", lang: language(memory.content) }, memory.content),
    memory.agent === agent ? actions(memory) : h("p", { class: "faint" }, `Shared by ${memory.agent}, which alone can change it.`),
    h("h2", {}, "Retention"),
    curve(memory),
    h("h2", {}, "Details"),
    facts({
      Id: memory.id,
      Kind: memory.kind,
      Importance: memory.importance,
      Recalls: memory.access_count,
      "Said by": memory.speaker ?? memory.role,
      Session: h("a", { class: "long", href: link({ session: memory.session }) }, memory.session),
      Source: memory.source,
      Tags: memory.tags.join(", "),
      Sharing: [memory.privacy, ...memory.shared_with].join(", "),
    }),
    memory.history.length > 1 && [h("h2", {}, "History"), memory.history.toReversed().map(card)],
    memory.made_from.length > 0 && [h("h2", {}, `Sources (${memory.sources.length})`), memory.made_from.map(card)],
  ];
}

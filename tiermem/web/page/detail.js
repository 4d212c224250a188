// The panel for one memory.

const AROUND = 4;
// The open forms by memory. One outlives the panel, so that no click or key loses what was typed.
const drafts = new Map();
const hasTyping = (draft) => Boolean(draft?.dataset.typed);
const closeDetail = () => go({ ...route(), open: null, at: null });

function curve(memory) {
  if (memory.type === "core") return faint("Core memories never fade.");
  const age = Math.max(0, (Date.now() / 1000 - (memory.recalled_at ?? memory.at)) / 86400);
  const span = Math.max(3 * memory.stability, 1.15 * age);
  const point = (days) => [8 + (330 * days) / span, 88 - 76 * Math.exp(-days / memory.stability)];
  const line = `M${Array.from({ length: 121 }, (_, step) => point((span * step) / 120)).join("L")}`;
  const [x, y] = point(age);
  const drawing = h(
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
  return [drawing, faint("A faded memory is still kept and found, unless you prune it.")];
}

// `done` takes the id of the memory to show next, or null for none.
function openDraft(build, memory) {
  function done(next = memory.id) {
    drafts.delete(memory.id);
    if (route().open !== memory.id) return;
    if (next === memory.id && next !== "new") return showDetail();
    location.replace(link({ ...route(), open: next === "new" ? null : next, at: null }));
  }
  const draft = build(memory, done);
  draft.addEventListener("input", () => (draft.dataset.typed = "true"));
  drafts.set(memory.id, draft);
  return draft;
}

function actions(memory) {
  const path = memoryPath(memory.id);
  const current = memory.state === "active";
  const opens = (label, build, kind) =>
    button(label, () => {
      show(box, openDraft(build, memory));
      box.querySelector("textarea, select")?.focus();
    }, kind);
  const buttons = row(
    current && !memory.role && memory.kind !== "summary" && opens("It has changed", successor, "primary"),
    current && memory.role && opens("Make a note", noting, "primary"),
    current && isFact(memory) && dismissButton(memory),
    current && opens("Edit", editor),
    current && !memory.role && memory.kind !== "summary" && memory.type !== "core" && action("Move to core", () => change(path, "PATCH", { type: "core" })),
    current && opens("Share", sharing),
    memory.state === "trashed" && action("Restore", () => change(`${path}/restore`, "POST"), "primary"),
    opens("Forget", ({ id }, done) => confirmation({ ids: [id] }, () => done(null), () => done()), "danger"),
  );
  const box = h("div", {}, drafts.get(memory.id) ?? buttons);
  drafts.get(memory.id)?.refresh?.(); // a preview that was left open
  return box;
}

// A marker stands where the card's passage began, so that a match deep in a long text is in view.
function fullText(memory, start) {
  return h("p", textLook(memory, "full"), marked(memory.pieces ?? [[memory.content, false]], start));
}

async function surroundings(memory) {
  const said = [...memory.before, memory.role && { ...memory, pieces: null }, ...memory.after].filter(Boolean);
  if (said.length === 0) return null;
  const { id, day, session } = memory.role ? memory : (memory.before.at(-1) ?? said[0]);
  const [summaries, days] = await Promise.all([daySummaries(day, memory.session), neighbouringDays(day)]);
  const whole = h("a", { class: "chip", href: link({ view: "day", day, session, message: id, open: !isPhone() && memory.id }) }, "The whole day");
  return [h("h2", {}, "Conversation"), cards(summaries), h("div", { class: "talk" }, said.map(turn)), row(days[0], whole, days[1])];
}

// A note of the open message, which can be corrected from there.
function drawn(note) {
  function correct() {
    openDraft(successor, note);
    go({ ...route(), open: note.id, at: null });
  }
  return [card(note), isOwn(note) && !note.truncated && row(button("It has changed", correct), dismissButton(note))];
}

async function details(id) {
  const { q, at, view } = route();
  const memory = await api(memoryPath(id), { around: AROUND, q }).catch((error) => {
    if (error.status !== 404) throw error;
    drafts.delete(id);
  });
  if (!memory) return faint("This memory is no longer stored.");
  const isInView = memory.role && (view === "day" || view === "session");
  const sources = memory.made_from.filter((source) => !memory.before.some((message) => message.id === source.id));
  return [
    h("div", { class: "row faint" }, badge(memory), minute(memory.timestamp), memory.state !== "active" && h("span", { class: "badge" }, stateName(memory)), expiry(memory)),
    fullText(memory, Number(at ?? 0)),
    isOwn(memory) ? actions(memory) : faint(`Shared by ${memory.agent}, which alone can change it.`),
    memory.metadata.quote && memory.metadata.quote !== memory.content && h("p", { class: "quote" }, `“${memory.metadata.quote}”`),
    memory.later.length > 0 && [h("h2", {}, "Outdated. It is replaced by"), memory.later.map(drawn)],
    memory.notes.length > 0 && [h("h2", {}, "Noted from this"), memory.notes.map(drawn)],
    memory.history.length > 1 && [h("h2", {}, "History"), cards(memory.history.toReversed())],
    memory.kind !== "summary" && !isInView && (await surroundings(memory)),
    sources.length > 0 && [h("h2", {}, `Sources (${memory.sources.length})`), cards(sources)],
    h("h2", {}, "Details"),
    facts({
      Id: memory.id,
      Kind: memory.kind,
      Importance: memory.importance,
      Recalls: memory.access_count,
      "Said by": memory.speaker ?? memory.role,
      Session: (memory.role || memory.sources.length > 0) && h("a", { class: "long", href: link({ view: "session", session: memory.session }) }, memory.session),
      Source: isFact(memory) ? origin(memory) : memory.source,
      Tags: memory.tags.map(tagName).join(", "),
      "Seen by": readers(memory),
    }),
    h("h2", {}, "Retention"),
    curve(memory),
  ];
}

function showDetail() {
  const { open } = route();
  $("detail").hidden = !open;
  if (!open) return show($("detail"));
  const top = h("div", { class: "row spread" }, h("span", { class: "faint" }, open === "new" ? "A new memory" : "Memory"), button("Close", closeDetail));
  if (open === "new") return show($("detail"), top, drafts.get(open) ?? openDraft(addition, { id: open }));
  const body = region(() => details(open), { class: "body" });
  body.addEventListener("filled", ({ target }) => {
    const text = target === body && body.querySelector(".full");
    const place = text && (text.querySelector(".start") ?? text.querySelector("mark"));
    if (place) text.scrollTop = place.offsetTop - 40;
  });
  show($("detail"), top, body);
}

// The profile, and lists of memories with their filters.

const PAGE = 50;
const PROFILE = 300;
const GROUPS = { core: "Core", rules: "Rules", facts: "Facts", lessons: "Lessons", plans: "Plans" };
const FILTERS = ["type", "tags", "session", "since", "until"];
const addButton = () => button("Add a memory", () => go({ ...route(), open: "new" }));
const isStoreEmpty = () => Boolean(health) && Object.values(health.counts).every((count) => count === 0);

function welcome() {
  const step = (title, command) => [h("p", {}, title), h("pre", {}, command)];
  return h(
    "div",
    { class: "card welcome" },
    h("strong", {}, "Nothing is stored yet. In a terminal:"),
    step("Connect an agent, which then remembers by itself.", "memory-manager install claude-code"),
    step("Import past chats from a ChatGPT or Claude export, or from transcripts.", "memory-manager import FILE"),
    h("p", {}, "Or add a memory here."),
  );
}

function profileView({ project }) {
  let limit = PROFILE;
  const list = region(async (element) => {
    const { results } = await api("profile", { project, limit });
    await firstStatus;
    if (results.length === 0) return isStoreEmpty() ? welcome() : empty("No lasting facts yet. They are picked out of what you tell your agent.");
    const groups = [...Map.groupBy(results, (memory) => memory.group)];
    const more = () => {
      limit *= 4;
      element.refresh();
    };
    const isCut = health && health.counts.core + health.counts.long > limit;
    return [groups.map(([group, held]) => [h("h2", {}, GROUPS[group]), held.map(card)]), isCut && button("Show more", more)];
  }, { id: "results" });
  return [heading("What is remembered", addButton()), list];
}

const datesProblem = ({ since, until }) => since && until && since > until && "“From” is later than “To”.";

function filters(state) {
  const apply = (given) => go({ ...route(), ...given, type: given.type.trim() });
  return form(
    { class: "row filters", onchange: (event) => event.currentTarget.requestSubmit() },
    apply,
    choice("Tier", "type", state.type, { "": "Any", ...TIERS }),
    field("Tag", "tags", state.tags),
    field("Session", "session", state.session),
    field("From", "since", state.since, { type: "date" }),
    field("To", "until", state.until, { type: "date" }),
  );
}

function nothingFound(state) {
  const { q, trash, project } = state;
  if (project || FILTERS.some((name) => state[name])) {
    const clear = () => go({ view: "all", q, trash, project: null, open: route().open });
    return empty(h("p", {}, project ? "Nothing matches in this project, with these filters." : "Nothing matches with these filters."), button("Clear the filters", clear));
  }
  if (trash) return empty("The trash is empty. Pruning moves faded memories here.");
  return q ? empty("Nothing relevant is stored.") : welcome();
}

function listView(state) {
  const { q, trash, weak, type, tags, session, since, until, project } = state;
  const wanted = { type, tags, session, since, until, project };
  const load = async (limit, offset) =>
    (await (q ? api("search", { ...wanted, q, top_k: 30, min_relevance: weak && "0" }) : api("memories", { ...wanted, trash, limit, offset }))).results;
  const draw = (results) => [
    results.length > 0 ? results.map(card) : nothingFound(state),
    q && !weak && button("Show weaker matches", () => go({ ...route(), weak: "1" })),
  ];
  const title = q ? "Results" : trash ? "Trash" : (TIERS[type] ?? "All memories");
  return [heading(title, addButton()), filters(state), datesProblem(state) ? problem(datesProblem(state)) : paged(PAGE, load, draw, { id: "results" })];
}

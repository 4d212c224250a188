// The profile, and lists of memories with their filters.

const PAGE = 50;
const PROFILE = 300;
const GROUPS = { core: "Core", rules: "Rules", facts: "Facts", lessons: "Lessons", plans: "Plans" };
const MATCHES = 30;
const MOST_MATCHES = 200;
const FILTERS = ["type", "tags", "session", "since", "until", "privacy"];
const addButton = () => button("Add a memory", () => go({ ...route(), open: "new" }));
const isStoreEmpty = () => Boolean(health) && Object.values(health.counts).every((count) => count === 0);

async function welcome() {
  await firstStatus;
  const others = (await api("owners")).owners.filter((owner) => ownerName(owner) !== ownerName(health));
  const visit = (owner) => h("a", { class: "chip", href: link({ ...owner, project: null }) }, ownerName(owner));
  if (others.length > 0) return empty(h("p", {}, `Nothing is stored for ${ownerName(health)}. This folder has the memories of:`), others.map(visit));
  const step = (title, command) => [h("p", {}, title), h("pre", {}, `${health.command} ${command}`)];
  return h(
    "div",
    { class: "card welcome" },
    h("strong", {}, "Nothing is stored yet. In a terminal:"),
    step("Connect an agent, which then remembers by itself.", "install claude-code"),
    step("Import past chats from a ChatGPT or Claude export, or from transcripts.", "import FILE"),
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
    return [groups.map(([group, held]) => [h("h2", {}, GROUPS[group]), held.map((note) => noteCard(note))]), isCut && button("Show more", more)];
  }, { id: "results" });
  return [heading("What is remembered", addButton()), list];
}

const datesProblem = ({ since, until }) => since && until && since > until && "“From” is later than “To”.";

function filters(state) {
  const apply = (given) => go({ ...route(), ...given, type: given.type.trim() });
  // A date counts as changed with each digit of its year, and is valid from the fourth.
  const onchange = ({ currentTarget: inputs }) => inputs.checkValidity() && inputs.requestSubmit();
  const inputs = form(
    { class: "row filters", onchange },
    apply,
    choice("Tier", "type", state.type, { "": "Any", ...TIERS }),
    field("Tag", "tags", state.tags),
    field("Session", "session", state.session),
    dateField("From", "since", state.since),
    dateField("To", "until", state.until),
  );
  const isInUse = ["tags", "session", "since", "until"].some((name) => state[name]);
  return isPhone() ? h("details", { open: isInUse }, h("summary", {}, "Filters"), inputs) : inputs;
}

function nothingFound(state) {
  const { q, trash, project } = state;
  if (state.privacy && !q && !project) return empty("Nothing is shared between this agent and others.");
  if (project || FILTERS.some((name) => state[name])) {
    const clear = () => go({ view: "all", q, trash, project: null, open: route().open });
    return empty(h("p", {}, project ? "Nothing matches in this project, with these filters." : "Nothing matches with these filters."), button("Clear the filters", clear));
  }
  if (trash) return empty(q ? "Nothing in the trash has these words." : "The trash is empty. Dismissed notes and pruned memories come here.");
  return q ? empty("Nothing relevant is stored.") : welcome();
}

function matches(state, wanted) {
  const { q, weak, all } = state;
  let most = MATCHES;
  return region(async (element) => {
    const { results, more } = await api("search", { ...wanted, q, all, top_k: Math.min(most, MOST_MATCHES), min_relevance: weak && "0" });
    const showMore = () => {
      most *= 3;
      element.refresh();
    };
    const isCut = all ? results.length > most : results.length >= most;
    const count = all ? `${memories(results.length)} with these words, the newest first.` : `These are the best ${number(results.length)}.`;
    return [
      results.length > 0 ? cards(results.slice(0, most)) : await nothingFound(state),
      (all || isCut || more > 0) && faint(count, more > 0 && ` ${number(more)} more have these words.`),
      row(
        isCut && (all || most < MOST_MATCHES) && button("Show more", showMore),
        more > 0 && button("Show all with these words", () => go({ ...route(), all: "true" })),
        !weak && !all && button("Show weaker matches", () => go({ ...route(), weak: "1" })),
      ),
    ];
  }, { id: "results" });
}

function listView(state) {
  const { q, trash, type, tags, session, since, until, privacy, project } = state;
  const wanted = { type, tags, session, since, until, privacy, project };
  const load = async (limit, offset) => (await api("memories", { ...wanted, trash, containing: q, limit, offset })).results;
  const draw = (results) => (results.length > 0 ? cards(results) : nothingFound(state));
  const list = () => (q && !trash ? matches(state, wanted) : paged(PAGE, load, draw, { id: "results" }));
  const title = trash ? "Trash" : q ? "Results" : privacy ? "Shared" : (TIERS[type] ?? "All memories");
  return [heading(title, addButton()), filters(state), datesProblem(state) ? problem(datesProblem(state)) : list()];
}

// The sections of the page, and the routing between them.

const PAGE = 50;
let health;

async function navigation({ view, type, q, trash }) {
  const status = await health;
  const item = (label, target, active, count, colour) =>
    h("a", { href: link(target), "aria-current": active && "page" }, colour && h("span", { class: `dot ${colour}` }), label, h("span", { class: "faint" }, count));
  const total = Object.values(status.counts).reduce((sum, count) => sum + count);
  return [
    h("div", { class: "brand" }, "memory-manager"),
    ["agent", "user"].map((key) => status[key] !== "default" && h("div", { class: "faint" }, `${key} ${status[key]}`)),
    h("h2", {}, "Memories"),
    item("All", {}, !view && !type && !q && !trash, number(total)),
    Object.entries(TIERS).map(([tier, label]) => item(label, { type: tier }, type === tier, number(status.counts[tier]), tier)),
    h("h2", {}, "Explore"),
    item("By day", { view: "days" }, view === "days"),
    item("Concepts", { view: "concepts" }, view === "concepts", number(status.concepts.count)),
    item("Trash", { trash: "true" }, trash, number(status.trash)),
    item("Health", { view: "health" }, view === "health", status.last_error ? "error" : status.pending > 0 && `${number(status.pending)} waiting`),
    button("Light or dark", () => setTheme(isDark() ? "light" : "dark")),
  ];
}

function isDark() {
  return (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
}

function setTheme(theme) {
  if (theme) document.documentElement.style.colorScheme = localStorage.theme = theme;
}

function filters(state) {
  const apply = (given) => go({ ...state, ...given, type: given.type.trim() });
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

async function listView(state) {
  const { q, trash, weak, type, tags, session, since, until } = state;
  const wanted = { type, tags, session, since, until };
  const list = h("div", { id: "results" });
  const more = button("Show more", () => page().catch((error) => toast(error.message)));
  async function page() {
    more.hidden = true;
    const { results } = q
      ? await api("search", { ...wanted, q, top_k: 30, min_relevance: weak && "0" })
      : await api("memories", { ...wanted, trash, limit: PAGE, offset: list.children.length });
    list.append(...results.map(card));
    more.hidden = Boolean(q) || results.length < PAGE;
  }
  await page();
  const title = q ? "Results" : trash ? "Trash" : (TIERS[type] ?? (since && since === until ? since : "All memories"));
  const nothing = q ? "Nothing relevant is stored." : trash ? "The trash is empty. `prune` moves faded memories here." : "No memories here yet.";
  return [
    h("div", { class: "row spread" }, h("h1", {}, title), button("Add a memory", () => go({ ...route(), open: "new" }))),
    filters(state),
    list.children.length ? list : h("p", { class: "empty" }, nothing),
    more,
    q && !weak && button("Show weaker matches", () => go({ ...state, weak: "1" })),
  ];
}

async function daysView() {
  const months = Map.groupBy(Object.entries((await api("days")).days), ([day]) => day.slice(0, 7));
  const tile = ([day, count]) =>
    h("a", { class: "card", href: link({ since: day, until: day }) }, h("div", {}, day), h("div", { class: "faint" }, `${number(count)} ${count === 1 ? "memory" : "memories"}`));
  const month = ([name, days]) => [
    h("h2", {}, new Date(`${name}-15`).toLocaleString("en", { month: "long", year: "numeric" })),
    h("div", { class: "tiles days" }, days.map(tile)),
  ];
  return [h("h1", {}, "By day"), months.size ? [...months].map(month) : h("p", { class: "empty" }, "No memories yet.")];
}

async function healthView() {
  const status = await health;
  const tile = ([name, label]) => {
    const { count, capacity, capacity_used: used, mean_retention: retention } = status.tiers[name];
    const notes = [capacity && `${percent(used)} full`, count && `${percent(retention)} retained`];
    return h("div", { class: "card" }, h("div", { class: name }, label), h("div", { class: "figure" }, number(count)), notes.map((note) => (note ? h("div", { class: "faint" }, note) : null)));
  };
  const hosts = Object.entries(status.hosts).map(([name, host]) => `${name}: ${host.last_call ?? "never called"}`);
  const section = (title, content) => [h("h2", {}, title), h("div", { class: "card" }, content)];
  return [
    h("div", { class: "row spread" }, h("h1", {}, "Health"), button("Refresh", () => render(true))),
    h("div", { class: "tiles" }, Object.entries(TIERS).map(tile)),
    status.last_error && section("Last error", h("div", { class: "problem" }, status.last_error)),
    status.degraded.length > 0 && section("Degraded", status.degraded.map((text) => h("div", {}, text))),
    section("Backlog", facts({
      "Waiting jobs": number(status.pending),
      "Unsummarised messages": number(status.unsummarised),
      Worker: status.worker ? `running, pid ${status.worker.pid}` : "starts when needed",
      Hooks: hosts.join("; ") || "none installed",
    })),
    section("Set-up", facts({
      Folder: status.dir,
      Storage: status.storage + (status.encrypted ? ", encrypted" : ""),
      Embedder: status.embedder,
      Privacy: status.text_goes_to,
      Backups: status.backups.join("; "),
    })),
  ];
}

let shownView;

// Opening a memory leaves the list as it is, with its scroll position.
function render(changed) {
  const { open, ...state } = route();
  if (changed || !health) health = api("status");
  if (changed || link(state) !== shownView) {
    if (!changed) document.querySelector("main").scrollTo(0, 0);
    shownView = link(state);
    $("query").value = state.q ?? "";
    const view = { days: daysView, concepts: conceptsView, health: healthView }[state.view] ?? listView;
    fill($("nav"), () => navigation(state));
    fill($("view"), () => view(state));
  }
  for (const element of $("view").querySelectorAll(".memory")) element.toggleAttribute("aria-current", element.dataset.id === open);
  $("detail").hidden = !open;
  fill($("detail"), async () => open && detail(open));
}

$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const { type, tags, session, since, until } = route();
  go({ type, tags, session, since, until, q: $("query").value.trim() });
});
addEventListener("hashchange", () => render(route().view === "health"));
addEventListener("keydown", (event) => event.key === "Escape" && route().open && closeDetail());
setTheme(localStorage.theme);
render(true);

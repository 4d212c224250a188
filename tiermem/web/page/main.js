// The navigation, the routing between the views, and keeping them up to date.

const POLL = 2500; // milliseconds
const VIEWS = { profile: profileView, all: listView, sessions: sessionsView, session: sessionView, days: daysView, day: dayView, concepts: conceptsView, forget: forgetView, health: healthView };
let health; // the latest status that came
let firstStatus;
let choices = { owners: [], projects: {} };
let shownView, shownMemory, shownOwner;

const viewOf = (state) => (state.view in VIEWS ? state.view : state.q || state.trash || FILTERS.some((name) => state[name]) ? "all" : "profile");

// Leaves the element alone if nothing is new, as the user may have one of its menus open.
function showIfNew(element, basis, build) {
  if (element.basis !== JSON.stringify(basis)) show(element, build());
  element.basis = JSON.stringify(basis);
}

function ownerChoices(state) {
  const label = ({ agent, user }) => `agent ${agent}, user ${user}`;
  const owners = Object.fromEntries(choices.owners.map((owner, n) => [`n${n}`, label(owner)]));
  const current = `n${choices.owners.findIndex((owner) => label(owner) === label(health))}`;
  const switchOwner = ({ target }) => go({ ...choices.owners[target.value.slice(1)], project: null });
  const all = Object.keys(choices.projects);
  const isUnique = (name) => all.filter((other) => projectName(other) === projectName(name)).length === 1;
  const projects = Object.fromEntries(all.map((name) => [name, isUnique(name) ? projectName(name) : name]));
  const switchProject = ({ target }) => go({ ...route(), project: target.value.trim() });
  return [
    choices.owners.length > 1 ? choice("Memory of", "owner", current, owners, { onchange: switchOwner }) : faint(`Memory of ${label(health)}`),
    (all.length > 0 || state.project) && choice("Project", "project", state.project, { "": "All projects", ...projects }, { onchange: switchProject }),
  ];
}

function sections(state) {
  const view = viewOf(state);
  const counts = health?.counts ?? {};
  const item = (label, target, active, count, colour) =>
    h("a", { href: link(target), "aria-current": active && "page" }, colour && h("span", { class: `dot ${colour}` }), label, h("span", { class: "faint" }, count?.toLocaleString("en")));
  const total = health && Object.values(counts).reduce((sum, count) => sum + count);
  const trouble = health?.last_error ? "error" : health?.pending > 0 ? `${number(health.pending)} waiting` : null;
  return [
    item("Profile", {}, view === "profile"),
    item("Conversations", { view: "sessions" }, view.startsWith("session")),
    item("By day", { view: "days" }, view.startsWith("day")),
    item("Concepts", { view: "concepts" }, view === "concepts"),
    h("h2", {}, "Memories"),
    item("All", { view: "all" }, view === "all" && !state.type && !state.q && !state.trash, total),
    h("div", { class: "tiers" }, Object.entries(TIERS).map(([tier, label]) => item(label, { type: tier }, state.type === tier, counts[tier], tier))),
    item("Trash", { trash: "true" }, state.trash, health?.trash),
    h("h2", {}, "Control"),
    item("Forget", { view: "forget" }, view === "forget"),
    item("Health", { view: "health" }, view === "health", trouble),
  ];
}

const nav = { owner: h("div", { class: "owner" }), sections: h("div", { class: "sections" }), switches: h("div", { class: "switches" }) };

function showNavigation() {
  const { open, at, ...state } = route();
  if (health) showIfNew(nav.owner, [choices.owners, Object.keys(choices.projects).sort(), health.agent, health.user, state.project], () => ownerChoices(state));
  showIfNew(nav.sections, [state, health?.counts, health?.trash, health?.pending, health?.last_error], () => sections(state));
  showIfNew(nav.switches, [state.project], () => [pauseButton(state), button("Light or dark", () => setTheme(isDark() ? "light" : "dark"))]);
}

function isDark() {
  return (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
}

function setTheme(theme) {
  if (theme) document.documentElement.style.colorScheme = localStorage.theme = theme;
}

function markOpen() {
  for (const element of document.querySelectorAll(".memory")) {
    if (element.dataset.id === route().open) element.setAttribute("aria-current", "true");
    else element.removeAttribute("aria-current");
  }
  const message = $("view").querySelector(".turn[aria-current]");
  if (message && $("view").scrolledTo !== route().open) message.scrollIntoView({ block: "nearest" });
  if (message) $("view").scrolledTo = route().open;
}

// The inputs are in no region, and a panel with a form is left alone, so nothing typed is lost.
function refresh() {
  const places = drafts.has(route().open) ? [$("view")] : [$("view"), $("detail")];
  for (const place of places) place.querySelectorAll("[data-region]").forEach((element) => element.refresh());
}

function troubleNotice(error) {
  const again = "Run `serve`, and open the link that it prints. It leads back here.";
  const words = { 0: `The server has stopped. ${again}`, 401: `This link is from an earlier run. ${again}` }[error.status];
  if (words) localStorage.wanted = location.hash;
  return h("div", { class: "card problem" }, words ? withCode(words) : `The counts may be out of date. ${error.message}`);
}

async function checkStatus(force) {
  const summary = (status) => status && JSON.stringify([status.revision, status.pending === 0, status.last_error]);
  let status;
  try {
    status = await api("status", { concepts: "false" });
  } catch (error) {
    $("view").isStale = true;
    return showIfNew($("banner"), error.message, () => troubleNotice(error));
  }
  localStorage.token = token;
  const isFirst = !health;
  const isNew = force || $("view").isStale || (!isFirst && summary(status) !== summary(health));
  if ($("view").isStale) localStorage.removeItem("wanted");
  $("view").isStale = false;
  health = status;
  showIfNew($("banner"), status.paused, () => status.paused.map(pauseNotice));
  showNavigation();
  if (isNew) refresh();
  if (isNew || isFirst) loadChoices();
}

async function loadChoices() {
  const [{ owners }, { projects }] = await Promise.all([api("owners"), api("projects")]).catch(() => [choices, choices]);
  choices = { owners, projects };
  showNavigation();
}

// Opening a memory leaves the view as it is, with its scroll position.
function render() {
  const { open, at, ...state } = route();
  const owner = JSON.stringify([state.agent, state.user]);
  if (owner !== shownOwner) {
    shownOwner = owner;
    health = undefined;
    firstStatus = checkStatus();
  }
  if (link(state) !== shownView) {
    const focused = $("view").contains(document.activeElement) && document.activeElement.name;
    shownView = link(state);
    document.querySelector("main").scrollTo(0, 0);
    $("query").value = state.q ?? "";
    $("view").scrolledTo = null;
    show($("view"), VIEWS[viewOf(state)](state));
    if (focused) $("view").querySelector(`[name=${focused}]`)?.focus();
  }
  if (`${owner} ${open}` !== shownMemory) showDetail();
  shownMemory = `${owner} ${open}`;
  showNavigation();
  markOpen();
}

async function poll() {
  if (!document.hidden) await checkStatus();
  setTimeout(poll, POLL);
}

$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const state = route();
  const kept = viewOf(state) === "all" ? Object.fromEntries(FILTERS.map((name) => [name, state[name]])) : {};
  const q = $("query").value.trim();
  if (q && q === state.q) checkStatus(true);
  else go({ ...kept, q, open: drafts.has(state.open) && state.open });
});
addEventListener("keydown", (event) => {
  const { open } = route();
  if (event.key === "Escape" && open && !event.isComposing && !hasTyping(drafts.get(open))) closeDetail();
});
addEventListener("beforeunload", (event) => [...drafts.values()].some(hasTyping) && event.preventDefault());
addEventListener("hashchange", render);
addEventListener("changed", () => checkStatus(true));
addEventListener("filled", markOpen);
addEventListener("focus", () => checkStatus());

if (!location.hash && localStorage.wanted) history.replaceState(null, "", localStorage.wanted);
localStorage.removeItem("wanted");
setTheme(localStorage.theme);
show($("nav"), h("div", { class: "brand" }, "memory-manager"), nav.owner, nav.sections, nav.switches);
render();
setTimeout(poll, POLL);

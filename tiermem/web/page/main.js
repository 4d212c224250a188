// The navigation, the routing between the views, and keeping them up to date.

const POLL = 2500; // milliseconds
const VIEWS = { profile: profileView, learned: learnedView, shown: shownView, all: listView, sessions: sessionsView, session: sessionView, days: daysView, day: dayView, concepts: conceptsView, forget: forgetView, health: healthView };
let health; // the latest status that came
let firstStatus;
let choices = { owners: [], projects: {}, labels: {} };
let viewAddress, shownMemory, shownOwner, countedProject;
const KEPT_VIEWS = 10;
const visited = new Map(); // the views that Back and Forward lead to, with their scroll positions
const main = document.querySelector("main");
const ownerName = ({ agent, user }) => `user ${user}, agent ${agent}`;

// With its hash, if another project has the same name.
function projectTitle(name) {
  return Object.values(choices.labels).filter((label) => label === projectName(name)).length > 1 ? name : projectName(name);
}

const viewOf = (state) => (state.view in VIEWS ? state.view : state.q || state.trash || FILTERS.some((name) => state[name]) ? "all" : "profile");

// Leaves the element alone if nothing is new, as the user may have one of its menus open.
function showIfNew(element, basis, build) {
  if (element.basis !== JSON.stringify(basis)) show(element, build());
  element.basis = JSON.stringify(basis);
}

function ownerChoices(state) {
  const owners = Object.fromEntries(choices.owners.map((owner, n) => [`n${n}`, ownerName(owner)]));
  const current = `n${choices.owners.findIndex((owner) => ownerName(owner) === ownerName(health))}`;
  const switchOwner = ({ target }) => go({ ...choices.owners[target.value.slice(1)], project: null });
  const all = Object.keys(choices.projects);
  const projects = Object.fromEntries(all.map((name) => [name, projectTitle(name)]));
  const switchProject = ({ target }) => go({ ...route(), project: target.value.trim() });
  return [
    choices.owners.length > 1 ? choice("Memory of", "owner", current, owners, { onchange: switchOwner }) : faint(`Memory of ${ownerName(health)}`),
    (all.length > 0 || state.project) && choice("Project", "project", state.project, { "": "All projects", ...projects }, { onchange: switchProject }),
  ];
}

function sections(state) {
  const view = viewOf(state);
  const counts = health?.listed ?? {};
  const item = (label, target, active, count, colour) =>
    h("a", { href: link(target), "aria-current": active && "page" }, colour && h("span", { class: `dot ${colour}` }), label, h("span", { class: "faint" }, count?.toLocaleString("en")));
  const total = health && Object.keys(TIERS).reduce((sum, tier) => sum + counts[tier], 0);
  const trouble = health?.last_error && !health.has_recovered ? "error" : health?.pending > 0 ? `${number(health.pending)} waiting` : null;
  return [
    item("Profile", {}, view === "profile"),
    item("Learned lately", { view: "learned" }, view === "learned"),
    item("Conversations", { view: "sessions" }, view.startsWith("session") || view === "shown"),
    item("By day", { view: "days" }, view.startsWith("day")),
    item("Concepts", { view: "concepts" }, view === "concepts"),
    h("h2", {}, "Memories"),
    item("All", { view: "all" }, view === "all" && !state.type && !state.q && !state.trash && !state.privacy, total),
    h("div", { class: "tiers" }, Object.entries(TIERS).map(([tier, label]) => item(label, { type: tier }, state.type === tier, counts[tier], tier))),
    item("Shared", { privacy: "restricted,public" }, state.privacy),
    item("Trash", { trash: "true" }, state.trash, counts.trash),
    h("h2", {}, "Control"),
    item("Forget", { view: "forget" }, view === "forget"),
    item("Health", { view: "health" }, view === "health", trouble),
  ];
}

const nav = { owner: h("div", { class: "owner" }), sections: h("div", { class: "sections" }), switches: h("div", { class: "switches" }) };

function showNavigation() {
  const { open, at, ...state } = route();
  if (health) showIfNew(nav.owner, [choices.owners, choices.labels, health.agent, health.user, state.project], () => ownerChoices(state));
  showIfNew(nav.sections, [state, health?.listed, health?.pending, health?.last_error, health?.has_recovered], () => sections(state));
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
    if ([route().open, route().message].includes(element.dataset.id)) element.setAttribute("aria-current", "true");
    else element.removeAttribute("aria-current");
  }
  const marked = [...$("view").querySelectorAll(".turn[aria-current]")];
  const message = marked.find((element) => element.dataset.id === route().open) ?? marked[0];
  if (!message || $("view").scrolledTo === message.dataset.id) return;
  message.scrollIntoView({ block: "nearest" });
  // What is still to come above it would push it out of sight.
  if (!$("view").querySelector("[data-loading]")) $("view").scrolledTo = message.dataset.id;
}

// The inputs are in no region, and a panel with a form is left alone, so nothing typed is lost.
function refresh() {
  const draft = drafts.get(route().open);
  draft?.refresh?.();
  for (const place of draft ? [$("view")] : [$("view"), $("detail")]) place.querySelectorAll("[data-region]").forEach((element) => element.refresh());
}

function troubleNotice(error) {
  const again = "Run `serve`, and open the link that it prints. It leads back here.";
  const words = { 0: `The server has stopped. ${again}`, 401: `This link is from an earlier run. ${again}` }[error.status];
  if (words) localStorage.wanted = location.hash;
  return h("div", { class: "card problem" }, words ? withCode(words) : `The counts may be out of date. ${error.message}`);
}

async function checkStatus(force) {
  const summary = (status) => status && JSON.stringify([status.revision, status.pending === 0, status.last_error, viewOf(route()) === "health" && status]);
  const asked = link({});
  let status;
  try {
    status = await api("status", { concepts: "false", project: route().project });
    if (asked !== link({})) return; // it is another owner's, or project's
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
  if (isNew || isFirst) await loadChoices();
}

async function loadChoices() {
  const [{ owners }, { projects, labels }] = await Promise.all([api("owners"), api("projects")]).catch(() => [choices, choices]);
  const isRelabelled = Object.entries(labels).some(([name, label]) => label !== projectName(name));
  choices = { owners, projects, labels };
  showNavigation();
  if (isRelabelled) refresh();
}

function reveal() {
  if (!$("view").querySelector("[data-loading]")) $("view").classList.remove("stale");
}

// Back and Forward find a view as it was left. It is then brought up to date.
function showView(state) {
  const focused = $("view").contains(document.activeElement) && document.activeElement.name;
  const left = { content: [...$("view").children], top: main.scrollTop, scrolledTo: $("view").scrolledTo };
  visited.delete(viewAddress);
  visited.set(viewAddress, left);
  if (visited.size > KEPT_VIEWS) visited.delete(visited.keys().next().value);
  viewAddress = link(state);
  const known = history.state?.isVisited && visited.get(viewAddress);
  $("query").value = state.q ?? "";
  $("query").placeholder = state.trash ? "Search the trash…" : "Search in English or 中文…";
  $("view").scrolledTo = known?.scrolledTo;
  show($("view"), known ? known.content : VIEWS[viewOf(state)](state));
  main.scrollTo(0, known ? known.top : 0);
  if (known) refresh();
  $("view").classList.toggle("stale", Boolean(known)); // it may hold what has been erased since
  reveal();
  if (focused) $("view").querySelector(`[name=${focused}]`)?.focus();
}

// Opening a memory leaves the view as it is, with its scroll position.
function render() {
  const { open, at, ...state } = route();
  const owner = JSON.stringify([state.agent, state.user]);
  if (owner !== shownOwner) {
    shownOwner = owner;
    health = undefined;
    firstStatus = checkStatus();
  } else if (state.project !== countedProject) firstStatus = checkStatus();
  countedProject = state.project;
  if (link(state) !== viewAddress) showView(state);
  history.replaceState({ isVisited: true }, "");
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
  const kept = viewOf(state) === "all" ? Object.fromEntries([...FILTERS, "trash"].map((name) => [name, state[name]])) : {};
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
addEventListener("filled", reveal);
addEventListener("focus", () => checkStatus());

if (!location.hash && localStorage.wanted) history.replaceState(null, "", localStorage.wanted);
localStorage.removeItem("wanted");
setTheme(localStorage.theme);
const menu = button("Menu", () => (menu.ariaExpanded = $("nav").classList.toggle("open")));
nav.sections.addEventListener("click", () => (menu.ariaExpanded = $("nav").classList.toggle("open", false)));
show($("nav"), h("div", { class: "brand" }, "memory-manager", menu), nav.owner, nav.sections, nav.switches);
render();
setTimeout(poll, POLL);

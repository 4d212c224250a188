// Building elements, calling the API and reading the address. The page's scripts are one module.

const SVG = new Set(["svg", "path", "line", "circle", "text", "marker", "title", "svg:a"]);
const TIERS = { core: "Core", long: "Long term", medium: "Medium term", short: "Short term", archive: "Archive" };
const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const present = (children) => children.flat(9).filter((child) => child || child === 0);

// Children that are strings become text nodes. Nothing on this page is ever parsed as HTML.
function h(tag, attributes, ...children) {
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

function toast(message) {
  if ([...$("toasts").children].some((shown) => shown.textContent === message)) return;
  const element = $("toasts").appendChild(h("div", {}, message));
  setTimeout(() => element.remove(), 6000);
}

const encoded = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

async function api(path, query = {}, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const request = { method, headers, body: body && JSON.stringify(body) };
  const response = await fetch(`/api/${path}?${encoded(query)}`, request).catch(() => {
    throw new Error("The server does not answer. Start `serve` again and open its new link.");
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  result.notices.forEach(toast);
  return result;
}

// What is shown lives in the address, so that Back and Reload work.
const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const link = (values) => `#${encoded(values)}`;
const go = (values) => (location.hash = link(values));

// Replaces a container's content, unless a later call has overtaken this one.
async function fill(container, build) {
  const turn = (container.turn = {});
  const content = await build().catch((error) => h("p", { class: "empty problem" }, error.message));
  if (container.turn === turn) container.replaceChildren(...present([content]));
}

function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  };
  return h("form", { ...attributes, onsubmit }, children);
}

const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);
const field = (label, name, value, extra = {}) => h("label", {}, label, h("input", { type: "text", name, value, ...extra }));
const when = (memory) => new Date(memory.timestamp).toLocaleString("sv").slice(0, 16);
const language = (text) => (/[\u4e00-\u9fff]/.test(text) ? "zh-Hans" : null);
const badge = (memory) => h("span", { class: `badge ${memory.type}` }, memory.type);

function choice(label, name, value, options) {
  const option = ([key, text]) => h("option", { value: key || " ", selected: key === (value ?? "") }, text);
  return h("label", {}, label, h("select", { name, "aria-label": label }, Object.entries(options).map(option)));
}

function facts(entries) {
  const shown = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h("dl", {}, shown.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

function card(memory) {
  const pieces = memory.pieces ?? [[memory.content.slice(0, 500), false]];
  const notes = [when(memory), memory.speaker ?? memory.role, memory.session !== "default" && memory.session, memory.state !== "active" && memory.state];
  return h(
    "a",
    { class: "card memory", href: link({ ...route(), open: memory.id }), "data-id": memory.id, "aria-current": route().open === memory.id },
    h("p", { class: "text", lang: language(memory.content) }, pieces.map(([text, hit]) => (hit ? h("mark", {}, text) : text)), memory.truncated && "…"),
    h(
      "div",
      { class: "row faint" },
      badge(memory),
      notes.filter(Boolean).join(" · "),
      memory.privacy !== "private" && h("span", { class: "badge" }, memory.privacy),
      memory.tags.map((tag) => h("span", { class: "badge" }, tag)),
      memory.relevance !== undefined && h("span", { class: "end" }, `relevance ${memory.relevance.toFixed(2)}`),
    ),
  );
}

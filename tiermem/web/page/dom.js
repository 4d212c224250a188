// Building elements. The page's scripts are one module.

const SVG = new Set(["svg", "path", "line", "circle", "text", "marker", "title", "svg:a"]);
const TIERS = { core: "Core", long: "Long term", medium: "Medium term", short: "Short term", archive: "Archive" };
const $ = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const memories = (count) => counted(count, "memory", "memories");
const present = (children) => children.flat(9).filter((child) => child || child === 0);
const names = (text) => text.split(/[,，]/).map((name) => name.trim()).filter(Boolean);
const minute = (timestamp) => new Date(timestamp).toLocaleString("sv").slice(0, 16);
const shortened = (text, size) => (text.length > size ? `${text.slice(0, size)}…` : text);
const isPhone = () => matchMedia("(max-width: 700px)").matches;
const language = (text) => (/[\u4e00-\u9fff]/.test(text) ? "zh-Hans" : null);

// Children that are strings become text nodes. Nothing on this page is ever parsed as HTML.
function h(tag, attributes, ...children) {
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

function show(container, ...content) {
  container.replaceChildren(...present(content));
}

// One with a button stays longer.
function toast(message, button) {
  const same = [...$("toasts").children].find((shown) => shown.textContent === message);
  const element = same ?? $("toasts").appendChild(h("div", {}, message, button));
  setTimeout(() => element.remove(), button ? 15000 : 6000);
  return element;
}

const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);
const field = (label, name, value, extra = {}) => h("label", {}, label, h("input", { type: "text", name, value, ...extra }));
const dateField = (label, name, value) => field(label, name, value, { type: "date", min: "1000-01-01", max: "9999-12-31" });
const row = (...children) => h("div", { class: "row" }, children);
const faint = (...children) => h("p", { class: "faint" }, children);
const empty = (...children) => h("div", { class: "empty" }, children);
const problem = (message) => h("p", { class: "problem", role: "alert" }, message);
const heading = (title, ...beside) => h("div", { class: "row spread" }, h("h1", {}, title), row(beside));

function choice(label, name, value, options, extra = {}) {
  const option = ([key, text]) => h("option", { value: key || " ", selected: key === (value ?? "") }, text);
  return h("label", {}, label, h("select", { name, "aria-label": label, ...extra }, Object.entries(options).map(option)));
}

function facts(entries) {
  const shown = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h("dl", {}, shown.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

// It submits once at a time. A failure is shown under the inputs, which keep what was typed.
function form(attributes, submit, ...children) {
  const failure = h("div", { class: "failure" });
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    const values = Object.fromEntries(new FormData(element));
    element.ariaBusy = "true";
    show(failure);
    try {
      await submit(values);
    } catch (error) {
      show(failure, problem(error.message));
    }
    element.ariaBusy = null;
  }
  const element = h("form", { ...attributes, onsubmit }, children, failure);
  return element;
}

// A button that changes something.
const action = (label, act, kind) => form({ class: "inline" }, act, h("button", { class: kind }, label));

// A part of the page that is built from the store's data, and built again when that changes.
function region(build, attributes = {}) {
  const element = h("div", { ...attributes, "data-region": "true" });
  element.refresh = async () => {
    const turn = (element.turn = {});
    element.dataset.loading = "true";
    const content = await build(element).catch((error) => empty(problem(error.message), button("Try again", element.refresh)));
    if (element.turn !== turn) return; // a later call has overtaken this one
    show(element, content);
    delete element.dataset.loading;
    element.dispatchEvent(new Event("filled", { bubbles: true }));
  };
  element.refresh();
  return element;
}

// A region for a long list. `load(limit, offset)` gives items, and `draw` gets all that are loaded.
// It loads on by itself until it has an item for which `isWanted` holds, if that is given.
function paged(size, load, draw, attributes, isWanted) {
  let pages = 1;
  return region(async (element) => {
    const parts = await Promise.all(Array.from({ length: pages }, (_, page) => load(size, page * size)));
    while (isWanted && parts.at(-1).length === size && !parts.flat().some(isWanted)) parts.push(await load(size, size * parts.length));
    pages = Math.max(pages, parts.length);
    const more = () => {
      pages += 1;
      element.refresh();
    };
    return [await draw(parts.flat()), parts.at(-1).length === size && button("Show more", more)];
  }, attributes);
}

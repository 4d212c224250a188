// The concept graph: one concept in the middle, its neighbours around it, and theirs outside.

const conceptLink = (name) => link({ view: "concepts", concept: name });

function layout({ concepts, links }) {
  const outer = new Set(concepts.filter((c) => c.depth === 2).map((c) => c.name));
  const branches = concepts
    .filter((concept) => concept.depth === 1)
    .map(({ name }) => {
      const ends = links.flatMap((l) => (l.source === name ? [l.target] : l.target === name ? [l.source] : []));
      return { name, leaves: ends.filter((end) => outer.has(end)).slice(0, 2).filter((end) => outer.delete(end)) };
    });
  const places = new Map([[concepts[0].name, [440, 250]]]);
  const put = (name, turn, radius) => {
    const angle = 2 * Math.PI * turn + 0.26;
    places.set(name, [440 + 1.7 * radius * Math.cos(angle), 250 + radius * Math.sin(angle)]);
  };
  const slots = Math.max(branches.length, 3);
  branches.forEach(({ name, leaves }, slot) => {
    put(name, slot / slots, 125);
    leaves.forEach((leaf, n) => put(leaf, (slot + (n - (leaves.length - 1) / 2) / 2) / slots, 215));
  });
  return places;
}

function drawing(network) {
  const places = layout(network);
  const edge = ({ source, target, weight, stated, directed, relation }) => {
    if (!places.has(source) || !places.has(target)) return null;
    const [[x1, y1], [x2, y2]] = [places.get(source), places.get(target)];
    const look = { class: stated && "stated", "stroke-width": 1 + 2.5 * weight, "stroke-opacity": 0.18 + 0.6 * weight };
    return [
      h("line", { x1, y1, x2, y2, ...look, "marker-end": directed && "url(#arrow)" }, h("title", {}, `${relation} ${weight}`)),
      stated && h("text", { x: (x1 + x2) / 2, y: (y1 + y2) / 2 - 5 }, relation),
    ];
  };
  const node = ({ name, type, count, depth, activation }) => {
    if (!places.has(name)) return null;
    const [cx, cy] = places.get(name);
    const r = Math.min(18, [12, 7, 4][depth] + 1.5 * Math.log1p(count));
    return h(
      "svg:a",
      { href: conceptLink(name), class: `${type} ${depth === 2 ? "outer" : ""}`, "aria-label": name },
      h("title", {}, `${name}: ${type}, in ${number(count)}`),
      activation > 0.05 && h("circle", { class: "glow", cx, cy, r: r + 12 * activation }),
      h("circle", { cx, cy, r }),
      h("text", { x: cx, y: cy + r + 15, lang: language(name) }, name.length > 18 ? `${name.slice(0, 17)}…` : name),
    );
  };
  const arrow = { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10, refX: 26, refY: 5, orient: "auto" };
  return h("svg", { class: "graph", viewBox: "0 0 880 510" }, h("marker", arrow, h("path", { d: "M0 0L10 5L0 10Z" })), network.links.map(edge), network.concepts.map(node));
}

let topConcepts;

async function conceptsView({ concept }) {
  if (!concept || !topConcepts) topConcepts = (await api("concepts", { limit: 20 })).concepts;
  if (!concept && !topConcepts.length) return h("p", { class: "empty" }, "No concepts yet. They appear as memories name people, places and things.");
  const network = await api("concepts/show", { name: concept ?? topConcepts[0].name, depth: 2 });
  const { name, type, count } = network.concept;
  const chip = (c) => h("a", { class: `chip ${c.type}`, href: conceptLink(c.name), "aria-current": c.name === name }, c.name);
  return [
    h(
      "div",
      { class: "row spread" },
      h("div", { class: "row" }, h("h1", {}, name), h("span", { class: "faint" }, `${type}, in ${number(count)} ${count === 1 ? "memory" : "memories"}`)),
      form({}, (given) => go({ view: "concepts", ...given }), h("input", { name: "concept", placeholder: "Go to a concept", "aria-label": "Go to a concept" })),
    ),
    h("div", { class: "card" }, drawing(network)),
    h("div", { class: "row" }, topConcepts.map(chip)),
    h("h2", {}, "Latest memories"),
    network.memories.map(card),
  ];
}

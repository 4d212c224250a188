// The concept graph: one concept in the middle, its neighbours around it, and theirs outside.

const conceptLink = (name) => link({ view: "concepts", concept: name });

const graphApi = (path, query) => api(path, { ...query, project: route().project });

// A phone's drawing is upright and has no outer ring, so that its labels keep their size.
const frame = () => (isPhone() ? { width: 320, height: 470, inner: [112, 195] } : { width: 880, height: 510, inner: [212, 125], outer: [365, 215] });

function layout({ concepts, links }, { width, height, inner, outer: ring }) {
  const outer = new Set(concepts.filter((c) => ring && c.depth === 2).map((c) => c.name));
  const branches = concepts
    .filter((concept) => concept.depth === 1)
    .map(({ name }) => {
      const ends = links.flatMap((l) => (l.source === name ? [l.target] : l.target === name ? [l.source] : []));
      return { name, leaves: ends.filter((end) => outer.has(end)).slice(0, 2).filter((end) => outer.delete(end)) };
    });
  const places = new Map([[concepts[0].name, [width / 2, height / 2 - 5]]]);
  const put = (name, turn, [across, down]) => {
    const angle = 2 * Math.PI * turn + 0.26;
    places.set(name, [width / 2 + across * Math.cos(angle), height / 2 - 5 + down * Math.sin(angle)]);
  };
  const slots = Math.max(branches.length, 3);
  branches.forEach(({ name, leaves }, slot) => {
    put(name, slot / slots, inner);
    leaves.forEach((leaf, n) => put(leaf, (slot + (n - (leaves.length - 1) / 2) / 2) / slots, ring));
  });
  return places;
}

function drawing(network) {
  const places = layout(network, frame());
  const edge = ({ source, target, weight, stated, directed, relation }) => {
    if (!places.has(source) || !places.has(target)) return null;
    const [[x1, y1], [x2, y2]] = [places.get(source), places.get(target)];
    const look = { class: stated && "stated", "stroke-width": 1 + 2.5 * weight, "stroke-opacity": 0.18 + 0.6 * weight };
    return [
      h("line", { x1, y1, x2, y2, ...look, "marker-end": directed && "url(#arrow)" }, h("title", {}, `${relation} ${weight}`)),
      stated && h("text", { x: (x1 + x2) / 2, y: (y1 + y2) / 2 - 5 }, relation),
    ];
  };
  const node = ({ name, count, depth, activation }) => {
    if (!places.has(name)) return null;
    const [cx, cy] = places.get(name);
    const r = Math.min(18, [12, 7, 4][depth] + 1.5 * Math.log1p(count));
    return h(
      "svg:a",
      { href: conceptLink(name), class: depth === 2 && "outer", "aria-label": name },
      h("title", {}, `${name}, in ${memories(count)}`),
      activation > 0.05 && h("circle", { class: "glow", cx, cy, r: r + 12 * activation }),
      h("circle", { cx, cy, r }),
      h("text", { x: cx, y: cy + r + 15, lang: language(name) }, shortened(name, isPhone() ? (language(name) ? 6 : 12) : 17)),
    );
  };
  const arrow = { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10, refX: 26, refY: 5, orient: "auto" };
  return h("svg", { class: "graph", viewBox: `0 0 ${frame().width} ${frame().height}` }, h("marker", arrow, h("path", { d: "M0 0L10 5L0 10Z" })), network.links.map(edge), network.concepts.map(node));
}

const chip = (concept) => h("a", { class: "chip", href: conceptLink(concept.name), "aria-current": concept.name === route().concept }, concept.name);

async function unknownConcept(name) {
  const found = await Promise.all([name, name.slice(0, Math.ceil(name.length / 2))].map((containing) => graphApi("concepts", { containing, limit: 10 })));
  const similar = found.find(({ concepts }) => concepts.length > 0)?.concepts ?? [];
  return h("div", { class: "card" }, problem(`There is no concept “${name}”.`), similar.length > 0 && row("Similar:", similar.map(chip)));
}

async function orUnknown(names, build) {
  try {
    return await build();
  } catch (error) {
    if (error.status !== 404) throw error;
    const checks = names.map((name) => graphApi("concepts/memories", { name, limit: 1 }).then(() => null, () => unknownConcept(name)));
    return Promise.all(checks);
  }
}

async function chain(a, b) {
  const { path, steps } = await graphApi("concepts/path", { a, b });
  if (path.length === 0) return empty(`Nothing connects “${a}” and “${b}”.`);
  const step = ({ source, relation, target, stated, memories }) => [h("h2", {}, `${source} — ${stated || relation !== "related" ? relation : "mentioned with"} — ${target}`), cards(memories)];
  return [h("div", { class: "row path" }, path.map((name, n) => [n > 0 && "→", chip({ name })])), steps.map(step)];
}

function conceptsView({ concept, to }) {
  const title = h("h1", {}, concept ?? "Concepts");
  const below = h("div", {});
  let limit = 20;
  const chips = region(async (element) => {
    const { concepts } = await graphApi("concepts", { limit });
    const more = () => {
      limit = Math.min(1000, 3 * limit);
      element.refresh();
    };
    return row(concepts.map(chip), concepts.length === limit && limit < 1000 && button("More concepts", more));
  });

  async function network(name) {
    const around = await graphApi("concepts/show", { name, depth: 2 });
    const { name: found, count } = around.concept;
    if (below.concept !== found) {
      const load = async (limit, offset) => (await graphApi("concepts/memories", { name: found, limit, offset })).results;
      show(below, h("h2", {}, "Latest memories"), paged(20, load, (results) => cards(results), { id: "results" }));
    }
    title.textContent = below.concept = found;
    return h("div", { class: "card" }, faint(`In ${memories(count)}`), drawing(around));
  }

  const middle = region(async () => {
    const name = concept ?? (await graphApi("concepts", { limit: 1 })).concepts[0]?.name;
    if (!name) return empty("No concepts yet. They appear as memories name people, places and things.");
    return to ? orUnknown([name, to], () => chain(name, to)) : orUnknown([name], () => network(name));
  });
  const ask = (given) => go({ view: "concepts", concept: given.concept.trim() || below.concept, to: given.to.trim() });
  const inputs = form({ class: "row filters" }, ask, field("Go to a concept", "concept", concept), field("Path to", "to", to), h("button", {}, "Show"));
  return [h("div", { class: "row spread" }, title, inputs), middle, chips, below];
}

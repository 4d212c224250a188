// Forgetting, which always shows first what goes and what stays.

const LISTED = 300;

function previewLine(memory, box) {
  const notes = [minute(memory.timestamp), memory.speaker ?? memory.role ?? memory.kind, memory.project && `in ${projectTitle(memory.project)}`, memory.state !== "active" && "no longer current"];
  const text = shortened(memory.content, 400);
  return h("li", {}, h("label", {}, box, h("span", { lang: language(text) }, h("span", { class: "faint" }, `${notes.filter(Boolean).join(" · ")} `), text)));
}

// `unfolded` has the titles of the parts that are shown whole.
function previewPart(unfolded, title, items, line) {
  const lines = (part) => part.map((item) => line(item));
  function showRest() {
    unfolded.add(title);
    more.replaceWith(...lines(items.slice(LISTED)));
  }
  const isCut = items.length > LISTED && !unfolded.has(title);
  const more = isCut && h("li", {}, button(`Show the other ${number(items.length - LISTED)}`, showRest));
  return items.length > 0 && [h("h2", {}, `${title} (${number(items.length)})`), h("ul", { class: "preview" }, lines(isCut ? items.slice(0, LISTED) : items), more)];
}

// It is made anew when a box is ticked or the store changes, so it is what the button will erase.
function confirmation(selection, erased, cancel) {
  const element = h("div", { class: "confirmation", "data-region": "true" }, faint("Looking…"));
  const spared = new Map();
  const unfolded = new Set();
  let offered = [];
  let latest;

  function tickBox(memory) {
    const onchange = () => {
      if (!spared.delete(memory.id)) spared.set(memory.id, memory);
      load();
    };
    return offered.length > 1 && offered.includes(memory.id) && h("input", { type: "checkbox", checked: !spared.has(memory.id), onchange });
  }

  function draw(preview) {
    const going = new Set(preview.erased.map((memory) => memory.id));
    const optional = [...spared.values()].filter((memory) => !going.has(memory.id));
    const staying = preview.kept.filter((memory) => !spared.has(memory.id) && !going.has(memory.id));
    async function erase() {
      await api("forget", {}, "POST", { ids: preview.ids });
      toast(`Forgot ${memories(preview.erased.length)}.`);
      erased();
      dispatchEvent(new Event("changed"));
    }
    const line = (memory) => previewLine(memory, tickBox(memory));
    return [
      previewPart(unfolded, "Erased", preview.erased, line),
      previewPart(unfolded, "Shortened to", preview.trimmed, previewLine),
      previewPart(unfolded, "Links removed", preview.links, (words) => h("li", {}, words.join(" "))),
      faint(going.size > 0 ? "Everything else stays. This cannot be undone." : "Nothing would be erased."),
      row(going.size > 0 && action("Erase for good", erase, "danger"), button("Cancel", cancel)),
      previewPart(unfolded, "May be related. It stays unless you tick it", optional, line),
      previewPart(unfolded, "Stays, though it has some of the same words or the same source", staying, line),
    ];
  }

  async function load() {
    const turn = (latest = {});
    const nothing = { ids: [], erased: [], trimmed: [], kept: [], links: [] };
    element.inert = element.dataset.loading = true;
    let content;
    try {
      const whole = await api("forget/preview", {}, "POST", selection);
      for (const memory of whole.related) if (!offered.includes(memory.id)) spared.set(memory.id, memory);
      offered = [...whole.ids, ...whole.related.map((memory) => memory.id)];
      for (const memory of [...whole.erased, ...whole.related]) if (spared.has(memory.id)) spared.set(memory.id, memory);
      for (const id of spared.keys()) if (!offered.includes(id)) spared.delete(id);
      const ids = offered.filter((id) => !spared.has(id));
      content = draw(String(ids) === String(whole.ids) ? whole : ids.length === 0 ? nothing : await api("forget/preview", {}, "POST", { ids }));
    } catch (error) {
      content = [problem(error.message), button("Cancel", cancel)];
    }
    if (turn !== latest) return;
    element.inert = false;
    show(element, content);
    delete element.dataset.loading;
    element.dispatchEvent(new Event("filled", { bubbles: true }));
  }

  element.refresh = load;
  load();
  return element;
}

function forgetView(state) {
  const result = h("div", { id: "results" });
  function preview(given) {
    const selection = Object.fromEntries(Object.entries({ ...given, project: state.project }).filter(([, value]) => value?.trim()));
    show(result);
    if (Object.keys(selection).length === 0) throw new Error("Give a topic, a session or dates, or choose a project.");
    if (datesProblem(selection)) throw new Error(datesProblem(selection));
    show(result, confirmation(selection, () => show(result, empty("Forgotten.")), () => show(result)));
  }
  const fields = [
    field("Everything about", "about", "", { class: "wide", placeholder: "a person, an event, a subject" }),
    field("Session", "session", state.session),
    dateField("From", "since"),
    dateField("To", "until"),
  ];
  if (state.session) preview({ session: state.session });
  const place = state.project ? `Only what belongs to the project ${projectName(state.project)}. With no field filled in, all of it.` : "Fill in any of these.";
  return [
    heading("Forget"),
    faint(`${place} You see what would go before anything is erased.`),
    form({ class: "row filters", oninput: () => show(result) }, preview, fields, h("button", { class: "primary" }, "Preview")),
    result,
  ];
}

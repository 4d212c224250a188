// Forgetting, which always shows first what goes and what stays.

const LISTED = 300;

function previewLine(memory, box) {
  const notes = [minute(memory.timestamp), memory.speaker ?? memory.role ?? memory.kind, memory.project && `in ${memory.project}`, memory.state !== "active" && "no longer current"];
  const text = memory.content.length > 400 ? `${memory.content.slice(0, 400)}…` : memory.content;
  return h("li", {}, h("label", {}, box, h("span", { lang: language(text) }, h("span", { class: "faint" }, `${notes.filter(Boolean).join(" · ")} `), text)));
}

function previewPart(title, items, line) {
  const more = items.length > LISTED && h("li", { class: "faint" }, `and ${number(items.length - LISTED)} more`);
  return items.length > 0 && [h("h2", {}, `${title} (${number(items.length)})`), h("ul", { class: "preview" }, items.slice(0, LISTED).map((item) => line(item)), more)];
}

// Unticking a memory previews the rest anew, so the list is always what the button will erase.
function confirmation(selection, erased, cancel) {
  const element = h("div", { class: "confirmation" }, faint("Looking…"));
  const spared = new Map();
  let offered, latest;

  function tickBox(memory) {
    const onchange = () => {
      if (!spared.delete(memory.id)) spared.set(memory.id, memory);
      load();
    };
    return offered.length > 1 && offered.includes(memory.id) && h("input", { type: "checkbox", checked: !spared.has(memory.id), onchange });
  }

  function draw(preview) {
    const going = new Set(preview.erased.map((memory) => memory.id));
    const staying = [...spared.values(), ...preview.kept.filter((memory) => !spared.has(memory.id))].filter((memory) => !going.has(memory.id));
    async function erase() {
      await api("forget", {}, "POST", { ids: preview.ids });
      toast(`Forgot ${memories(preview.erased.length)}.`);
      erased();
      dispatchEvent(new Event("changed"));
    }
    const line = (memory) => previewLine(memory, tickBox(memory));
    return [
      previewPart("Erased", preview.erased, line),
      previewPart("Shortened to", preview.trimmed, previewLine),
      previewPart("Links removed", preview.links, (words) => h("li", {}, words.join(" "))),
      previewPart(spared.size > 0 ? "Stays, unless you tick it" : "Stays", staying, line),
      faint(going.size > 0 ? "Everything else stays. This cannot be undone." : "Nothing would be erased."),
      row(going.size > 0 && action("Erase for good", erase, "danger"), button("Cancel", cancel)),
    ];
  }

  async function load() {
    const turn = (latest = {});
    const ids = offered?.filter((id) => !spared.has(id));
    const nothing = { ids: [], erased: [], trimmed: [], kept: [], links: [] };
    element.inert = true;
    let content;
    try {
      const preview = ids?.length === 0 ? nothing : await api("forget/preview", {}, "POST", ids ? { ids } : selection);
      if (!offered) {
        preview.related.forEach((memory) => spared.set(memory.id, memory));
        offered = [...preview.ids, ...spared.keys()];
      }
      content = draw(preview);
    } catch (error) {
      content = [problem(error.message), button("Cancel", cancel)];
    }
    if (turn !== latest) return;
    element.inert = false;
    show(element, content);
  }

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
    field("From", "since", "", { type: "date" }),
    field("To", "until", "", { type: "date" }),
  ];
  if (state.session) preview({ session: state.session });
  const place = state.project ? `Only what belongs to the project ${projectName(state.project)}. With no field filled in, all of it.` : "Fill in any of these.";
  return [
    heading("Forget"),
    faint(`${place} You see what would go before anything is erased.`),
    form({ class: "row filters" }, preview, fields, h("button", { class: "primary" }, "Preview")),
    result,
  ];
}

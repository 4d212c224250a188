// The forms that change a memory. Each calls `done` once it has saved, or is cancelled.

const saveOrCancel = (done) => row(h("button", { class: "primary" }, "Save"), button("Cancel", () => done()));
const textBox = (label, text) => h("textarea", { name: "content", "aria-label": label, required: true }, text);
const expiryField = (value) => dateField("Expires (optional)", "expires", value);
const isReworded = (typed, memory) => typed.replaceAll("\r", "") !== memory.content.replaceAll("\r", ""); // a textarea rewrites line breaks

const kindChoice = (kind) => choice("Kind", "kind", kind, kind in KINDS ? KINDS : { [kind]: kind, ...KINDS });
const placed = (place) => (place.trim() ? { project: place } : { everywhere: true });

// Returns the new memory's id.
async function store(fields, confirmation) {
  const { id } = await change("memories", "POST", fields);
  if (!id) throw new Error("Nothing was stored, as nothing is left of this text once its private parts are taken out.");
  toast(confirmation);
  return id;
}

function placeChoice(project) {
  const known = [...new Set([...Object.keys(choices.projects), project].filter(Boolean))];
  return choice("Holds", "place", project, { "": "Everywhere", ...Object.fromEntries(known.map((name) => [name, `In ${projectTitle(name)}`])) });
}

// The words that are selected in a message are offered, or else each of its sentences.
function noting(message, done) {
  async function save({ content, kind, place }) {
    done(await store({ content, kind, from_message: message.id, ...placed(place) }, "Noted."));
  }
  const segments = new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(message.content.slice(0, 4000));
  const sentences = [...segments].map(({ segment }) => segment.trim()).filter(Boolean);
  const selected = String(getSelection()).trim();
  const text = textBox("Note", selected && message.content.includes(selected) ? selected : sentences.length === 1 ? sentences[0] : "");
  const offer = (sentence) => button(shortened(sentence, 120), () => (text.value = sentence), "sentence");
  const offers = sentences.length > 1 && [faint("Pick a sentence, or write the note in your own words."), h("div", { class: "sentences" }, sentences.map(offer))];
  return form({ class: "stack" }, save, offers, text, kindChoice("rule"), placeChoice(projectOf(message)), saveOrCancel(done));
}

function addition(_, done) {
  async function save({ content, type, tags, expires }) {
    done(await store({ content, type, tags: names(tags), expires: expires || null, project: route().project }, "Saved."));
  }
  const fields = [textBox("Text", ""), choice("Tier", "type", "long", TIERS), field("Tags, with commas", "tags"), expiryField()];
  return form({ class: "stack" }, save, fields, saveOrCancel(done));
}

// Only what the user has changed here is sent, as an agent may have changed the rest meanwhile.
function editor(memory, done) {
  const expired = memory.expires ? minute(memory.expires).slice(0, 10) : "";
  const ownTags = memory.tags.filter((tag) => !tag.startsWith("project:") && tag !== "only-in-project");
  let known = memory.content;
  async function save({ content, type, kind, place, importance, tags, expires }) {
    const now = await api(memoryPath(memory.id));
    const body = {};
    if (isReworded(content, memory)) body.content = content;
    if (body.content && now.content !== known) {
      known = now.content;
      throw new Error(`Its text was changed meanwhile, to “${known.slice(0, 300)}”. Save again to replace that.`);
    }
    if (type !== memory.type) body.type = type;
    if (kind && kind !== memory.kind) body.kind = kind;
    if (place && place.trim() !== (projectOf(memory) ?? "")) Object.assign(body, placed(place));
    if (importance && Number(importance) !== memory.importance) body.importance = Number(importance);
    if (expires !== expired) body.expires = expires || "never";
    const added = names(tags).filter((tag) => !memory.tags.includes(tag));
    const removed = ownTags.filter((tag) => !names(tags).includes(tag));
    if (added.length + removed.length > 0) body.tags = [...now.tags.filter((tag) => !removed.includes(tag)), ...added];
    const isChanged = Object.keys(body).length > 0;
    if (isChanged) await change(memoryPath(memory.id), "PATCH", body);
    toast(isChanged ? "Saved." : "Nothing was changed.");
    done();
  }
  return form(
    { class: "stack" },
    save,
    faint("For a mistake in what was stored. It keeps its date."),
    textBox("Text", memory.content),
    isFact(memory) && [kindChoice(memory.kind), placeChoice(projectOf(memory))],
    choice("Tier", "type", memory.type, TIERS),
    field("Importance", "importance", memory.importance, { type: "number", min: 0, max: 1, step: "any" }),
    field("Tags, with commas", "tags", ownTags.join(", ")),
    expiryField(expired),
    saveOrCancel(done),
  );
}

function successor(memory, done) {
  async function save({ content }) {
    if (!isReworded(content, memory)) throw new Error("Write what is true now.");
    done(await store({ content, supersedes: memory.id }, "Saved, as of today."));
  }
  const explanation = faint("What is true now? It is dated today, and the old text stays in the history.");
  return form({ class: "stack" }, save, explanation, textBox("What is true now", memory.content), saveOrCancel(done));
}

function readers({ privacy, shared_with: agents }) {
  return { private: "this agent only", public: "all of this user's agents" }[privacy] ?? `this agent and ${agents.join(", ")}`;
}

function sharing(memory, done) {
  const levels = { private: "This agent only", restricted: "The agents named below", public: "All of this user's agents" };
  async function save({ privacy, to }) {
    if (privacy === "restricted" && names(to).length === 0) throw new Error("Name an agent, or choose another level.");
    const now = await change(`${memoryPath(memory.id)}/share`, "PUT", { privacy, to: privacy === "restricted" ? names(to) : [] });
    toast(`${readers(now) === readers(memory) ? "Nothing was changed. It is" : "It is now"} seen by ${readers(now)}.`);
    done();
  }
  // The level and the names follow each other, so that the form always shows what Save will do.
  function oninput({ target }) {
    const { privacy, to } = target.form.elements;
    if (target === privacy && privacy.value !== "restricted") to.value = "";
    if (target === to) privacy.value = names(to.value).length > 0 ? "restricted" : memory.privacy === "public" ? "public" : "private";
  }
  const named = memory.privacy === "restricted" ? memory.shared_with.join(", ") : "";
  const fields = [choice("Who sees it", "privacy", memory.privacy, levels), field("Agents, with commas", "to", named)];
  const apart = memory.notes.map((note) => faint("This is for the message alone. Its note ", h("a", { class: "long", href: opening(note) }, `“${note.content}”`), ` is seen by ${readers(note)}.`));
  return form({ class: "stack", oninput }, save, apart, fields, saveOrCancel(done));
}

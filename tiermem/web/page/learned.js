// Checking on the memory: what it has learned lately, and what an agent was given.

const WRITERS = { user: "you", agent: "the agent", model: "the model" };
const OCCASIONS = { start: "At the start", resume: "On resuming", turn: "With each turn", prompt: "With a prompt", failure: "After a failed command", subagent: "To a subagent" };

async function dismiss(note) {
  await change(`${memoryPath(note.id)}/dismiss`, "POST");
  const undo = action("Undo", async () => {
    await change(`${memoryPath(note.id)}/restore`, "POST");
    notice.remove();
  });
  const notice = toast(`Dismissed “${shortened(note.content, 60)}”. It will not be written again.`, undo);
}

const dismissButton = (note) => action("Dismiss", () => dismiss(note));

// A note in a list, which one click takes back.
function noteCard(note, ...more) {
  return h("div", { class: "note" }, card(note, more), isOwn(note) && !note.role && dismissButton(note));
}

function spending({ llm, llm_spent: spent }) {
  if (!llm) return withCode("No model writes notes, so only what you say outright, and what your agent adds, is noted. To choose one: `init --llm claude-code`");
  const total = `${counted(spent.calls, "call")} and about ${number(spent.tokens_sent)} tokens sent`;
  return `Notes are written by ${llm}. Today it has made ${spent.calls_today} of ${spent.calls_per_day} calls; in all, ${total}.`;
}

function learnedView({ project }) {
  const entry = (note) =>
    noteCard(
      note,
      note.quote && note.quote !== note.content && h("p", { class: "quote", lang: language(note.quote) }, `“${note.quote}”`),
      note.replaced.map((old) => h("p", { class: "faint" }, "Replaced: ", h("del", {}, shortened(old.content, 300)))),
    );
  const load = async (limit, offset) => (await api("learned", { project, limit, offset })).results;
  const writer = region(async () => {
    await firstStatus;
    return health && faint(spending(health));
  });
  return [heading("Learned lately"), writer, paged(PAGE, load, (notes) => (notes.length > 0 ? notes.map(entry) : empty("No notes yet.")), { id: "results" })];
}

function shownView({ session }) {
  const block = ({ timestamp, occasion, memories: given, forgotten }) => [
    h("h2", {}, `${OCCASIONS[occasion]} · ${minute(timestamp)}`),
    given.map((memory) => (memory.state === "active" && isFact(memory) ? noteCard(memory) : card(memory))),
    forgotten > 0 && faint(`And ${memories(forgotten)} that you have forgotten since.`),
  ];
  const blocks = region(async () => {
    const found = (await api("shown", { session })).blocks;
    return found.length > 0 ? found.map(block) : empty("No hook has given its agent anything, or that was over 30 days ago.");
  }, { id: "results" });
  const back = h("a", { class: "chip", href: link({ view: "session", session }) }, "The conversation");
  return [heading(`Shown in ${session}`, back), blocks];
}

// Conversations in the order in which they went: by session, and by day.

const MESSAGES = 200;
const SESSIONS = 20;
const FEW_SUMMARIES = 5;
const dayLink = (day) => link({ view: "day", day });

async function daySummaries(day, session) {
  return (await api("memories", { kind: "summary", since: day, until: day, session, project: route().project, limit: 500 })).results.toReversed();
}

async function neighbouringDays(day) {
  const days = Object.keys((await api("days", { project: route().project })).days);
  const previous = days.find((other) => other < day);
  const next = days.findLast((other) => other > day);
  return [
    previous && h("a", { class: "chip", href: dayLink(previous), "aria-label": "Previous day" }, `← ${previous}`),
    next && h("a", { class: "chip", href: dayLink(next), "aria-label": "Next day" }, `${next} →`),
  ];
}

function transcript(session, day, wanted) {
  const load = async (limit, offset) => (await api("conversation", { session, since: day, until: day, limit, offset })).messages;
  const draw = (messages) => (messages.length > 0 ? messages.map(turn) : empty("No such conversation is stored."));
  return paged(MESSAGES, load, draw, { class: "talk" }, wanted && ((message) => message.id === wanted));
}

function sessionNotes({ first, messages, project }) {
  return [minute(first), counted(messages, "message"), project && `in ${projectName(project)}`].filter(Boolean).join(" · ");
}

function sessionsView({ project }) {
  const tile = (session) =>
    h(
      "a",
      { class: "card", href: link({ view: "session", session: session.name }) },
      h("p", { class: "text", lang: language(session.opening) }, session.opening),
      h("div", { class: "faint" }, `${sessionNotes(session)} · ${session.name}`),
    );
  const load = async (limit, offset) => (await api("sessions", { project, limit, offset })).sessions;
  return [heading("Conversations"), paged(PAGE, load, (found) => (found.length > 0 ? found.map(tile) : empty("No conversations yet.")))];
}

function sessionView({ session }) {
  const shown = h("a", { class: "chip", href: link({ view: "shown", session }) }, "What the agent was shown");
  return [heading(session, shown, button("Forget this conversation", () => go({ view: "forget", session, project: null }), "danger")), transcript(session)];
}

function daysView({ project }) {
  const tile = ([day, count]) => h("a", { class: "card", href: dayLink(day) }, h("div", {}, day), h("div", { class: "faint" }, memories(count)));
  const month = ([name, days]) => [
    h("h2", {}, new Date(`${name}-15`).toLocaleString("en", { month: "long", year: "numeric" })),
    h("div", { class: "tiles days" }, days.map(tile)),
  ];
  const months = region(async () => {
    const found = Map.groupBy(Object.entries((await api("days", { project })).days), ([day]) => day.slice(0, 7));
    return found.size > 0 ? [...found].map(month) : empty("No memories yet.");
  });
  return [heading("By day"), months];
}

// Oldest first. The API gives the latest first, so all are needed.
async function sessionsOf(dates, offset = 0) {
  const { sessions } = await api("sessions", { ...dates, limit: 500, offset });
  const all = sessions.length < 500 ? sessions : [...sessions, ...(await sessionsOf(dates, offset + 500))];
  return all.toSorted((a, b) => new Date(a.first) - new Date(b.first));
}

// `message` is one to come to, in the session `within`.
function dayView({ day, project, message, session: within }) {
  const dates = { since: day, until: day, project };
  const transcripts = new Map(); // kept, with what each has loaded, when the day is built again
  const section = (session) => {
    if (!transcripts.has(session.name)) transcripts.set(session.name, transcript(session.name, day, session.name === within && message));
    const title = h("a", { href: link({ view: "session", session: session.name }) }, `${sessionNotes(session)} · ${session.name}`);
    return [h("h2", {}, title), transcripts.get(session.name)];
  };
  let isUnfolded = false;
  const folded = (found) => h("details", { open: isUnfolded, ontoggle: ({ target }) => (isUnfolded = target.open) }, h("summary", {}, counted(found.length, "summary", "summaries")), cards(found));
  const summaries = region(async () => {
    const [found, sessions] = await Promise.all([daySummaries(day), sessionsOf(dates)]);
    const missing = sessions.filter(({ name }) => !found.some((summary) => summary.session === name));
    async function summarise() {
      let made = 0;
      for (const { name } of missing) made += (await change("summary", "POST", { session: name })).summaries.length;
      toast(made > 0 ? `Made ${counted(made, "summary", "summaries")}.` : "There was too little to summarise.");
    }
    const offer = missing.length > 0 && action(`Summarise ${counted(missing.length, "conversation")}`, summarise);
    return (offer || found.length > 0) && [h("h2", {}, "Summary"), found.length > FEW_SUMMARIES ? folded(found) : cards(found), offer];
  }, { class: "summaries" });
  let listed = [];
  async function load(limit, offset) {
    if (offset === 0) listed = sessionsOf(dates);
    return (await listed).slice(offset, offset + limit);
  }
  const talk = paged(SESSIONS, load, (found) => found.map(section), {}, within && (({ name }) => name === within));
  const noted = region(async () => {
    const tiers = await Promise.all(["core", "long", "medium"].map((type) => api("memories", { ...dates, type, limit: MESSAGES })));
    const found = tiers.flatMap(({ results }) => results).filter((memory) => memory.kind !== "summary" && !memory.role);
    return found.length > 0 && [h("h2", {}, "Facts and notes of this day"), cards(found)];
  });
  return [heading(day, region(async () => row(await neighbouringDays(day)))), summaries, h("div", { id: "results" }, talk, noted)];
}

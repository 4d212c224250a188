// Conversations in the order in which they went: by session, and by day.

const MESSAGES = 200;
const dayLink = (day) => link({ view: "day", day });

async function daySummaries(day, session) {
  return (await api("memories", { kind: "summary", since: day, until: day, session })).results.toReversed();
}

async function neighbouringDays(day) {
  const days = Object.keys((await api("days")).days);
  const previous = days.find((other) => other < day);
  const next = days.findLast((other) => other > day);
  return [
    previous && h("a", { class: "chip", href: dayLink(previous), "aria-label": "Previous day" }, `← ${previous}`),
    next && h("a", { class: "chip", href: dayLink(next), "aria-label": "Next day" }, `${next} →`),
  ];
}

function transcript(session, day) {
  const load = async (limit, offset) => (await api("conversation", { session, since: day, until: day, limit, offset })).messages;
  return paged(MESSAGES, load, (messages) => messages.map(turn), { class: "talk" });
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
  return [heading(session, button("Forget this conversation", () => go({ view: "forget", session, project: null }), "danger")), transcript(session)];
}

function daysView() {
  const tile = ([day, count]) => h("a", { class: "card", href: dayLink(day) }, h("div", {}, day), h("div", { class: "faint" }, memories(count)));
  const month = ([name, days]) => [
    h("h2", {}, new Date(`${name}-15`).toLocaleString("en", { month: "long", year: "numeric" })),
    h("div", { class: "tiles days" }, days.map(tile)),
  ];
  const months = region(async () => {
    const found = Map.groupBy(Object.entries((await api("days")).days), ([day]) => day.slice(0, 7));
    return found.size > 0 ? [...found].map(month) : empty("No memories yet.");
  });
  return [heading("By day"), months];
}

function dayView({ day, project }) {
  const dates = { since: day, until: day, project };
  const transcripts = new Map(); // kept, with what each has loaded, when the day is built again
  const section = (session) => {
    if (!transcripts.has(session.name)) transcripts.set(session.name, transcript(session.name, day));
    const title = h("a", { href: link({ view: "session", session: session.name }) }, `${sessionNotes(session)} · ${session.name}`);
    return [h("h2", {}, title), transcripts.get(session.name)];
  };
  const summaries = region(async () => {
    const found = await daySummaries(day);
    return found.length > 0 && [h("h2", {}, "Summary"), found.map(card)];
  }, { class: "summaries" });
  const load = async (limit, offset) => (await api("sessions", { ...dates, limit, offset })).sessions;
  const talk = paged(20, load, (found) => found.toSorted((a, b) => new Date(a.first) - new Date(b.first)).map(section));
  const noted = region(async () => {
    const tiers = await Promise.all(["core", "long", "medium"].map((type) => api("memories", { ...dates, type, limit: MESSAGES })));
    const found = tiers.flatMap(({ results }) => results).filter((memory) => memory.kind !== "summary" && !memory.role);
    return found.length > 0 && [h("h2", {}, "Facts and notes of this day"), found.map(card)];
  });
  return [heading(day, region(async () => row(await neighbouringDays(day)))), summaries, h("div", { id: "results" }, talk, noted)];
}

// How the store is doing, and switching it off.

function pauseButton({ project }) {
  const place = project ? `in ${projectName(project)}` : "everywhere";
  return action(`Pause ${place}`, () => change("pause", "POST", { project }));
}

function pauseNotice({ project, since }) {
  const words = `Paused ${project ? `in ${project}` : "everywhere"} since ${minute(since)}. Agents neither record nor recall.`;
  return h("div", { class: "card row spread" }, words, action("Resume", () => change("resume", "POST", { project })));
}

// What stands in backticks is one of our commands, or else another program's.
function withCode(text) {
  const typed = (words) => (/^(claude|codex|openclaw)\b/.test(words) ? words : `${health?.command ?? "memory-manager"} ${words.replace(/^memory-manager /, "")}`);
  return text.split("`").map((part, n) => (n % 2 ? h("code", {}, typed(part)) : part));
}

function lastError({ last_error: error, remedy, has_recovered: isOver }) {
  return isOver ? [faint(error), h("p", {}, "It has worked since.")] : [h("div", { class: "problem" }, error), h("p", {}, withCode(remedy))];
}

function report(status) {
  const tile = ([name, label]) => {
    const { count, capacity, capacity_used: used } = status.tiers[name];
    const room = name !== "short" && capacity && `${percent(used)} of ${number(capacity)}`;
    return h("div", { class: "card" }, h("div", { class: name }, label), h("div", { class: "figure" }, number(count)), h("div", { class: "faint" }, room));
  };
  const hosts = Object.entries(status.hosts).map(([name, host]) => `${name}: ${host.last_call ?? "never called"}`);
  const section = (title, ...content) => [h("h2", {}, title), h("div", { class: "card" }, content)];
  return [
    h("div", { class: "tiles" }, Object.entries(TIERS).map(tile)),
    faint("These are of all projects, and are kept until you forget or prune them."),
    status.last_error && section("Last error", lastError(status)),
    status.degraded.length > 0 && section("Degraded", status.degraded.map((text) => h("div", {}, withCode(text)))),
    section("Notes", spending(status)),
    section("Backlog", facts({
      "Waiting jobs": number(status.pending),
      "Found by keywords only": status.indexing && `${memories(status.indexing.left)}${status.indexing.seconds ? `, about ${counted(Math.ceil(status.indexing.seconds / 60), "minute")} left` : ""}`,
      "Unsummarised messages": number(status.unsummarised),
      Worker: status.worker ? `running, pid ${status.worker.pid}` : "starts when needed",
      Hooks: hosts.join("; ") || withCode("None. `install claude-code` connects an agent."),
    })),
    section("Set-up", facts({
      Folder: status.dir,
      Storage: status.storage + (status.encrypted ? ", encrypted" : ""),
      Embedder: status.embedder,
      Privacy: status.text_goes_to,
      Backups: status.backups.join("; "),
    })),
  ];
}

function healthView() {
  async function retry() {
    await change("sync", "POST");
    toast("All background work is done.");
  }
  return [heading("Health", action("Retry now", retry)), region(async () => {
    await firstStatus;
    return report(await api("status", { concepts: "false" }));
  })];
}

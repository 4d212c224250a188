// Written by `memory-manager install`. Sends OpenCode's events to the hook in Claude Code's shape.
import { exec } from "node:child_process";
import { readFileSync } from "node:fs";

const { hooks } = JSON.parse(readFileSync(new URL("./memory-manager.json", import.meta.url), "utf8"));
const shell = process.platform === "win32" ? "powershell.exe" : "/bin/sh";
const OUTPUT_ENDS = 20000; // characters that are passed on from either end of a tool's output

// Gives the text that is to be added for the model.
function run(event) {
  return new Promise((resolve) => {
    const { command } = hooks[event.hook_event_name][0];
    const child = exec(command, { shell, timeout: 14000 }, (_error, output) => {
      try {
        resolve(JSON.parse(output).hookSpecificOutput.additionalContext);
      } catch {
        resolve("");
      }
    });
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(event));
  }).catch(() => "");
}

// `opencode run` puts quotation marks around an argument that has a space.
function typed(parts) {
  const own = parts.filter((part) => part.type === "text" && !part.synthetic);
  const text = own.map((part) => part.text).join("\n");
  const isQuoted = process.argv.includes("run") && /^"(?:[^"\\]|\\.)*"$/s.test(text);
  return isQuoted ? text.slice(1, -1).replaceAll('\\"', '"') : text;
}

function ends(text = "") {
  if (text.length <= 2 * OUTPUT_ENDS) return text;
  return `${text.slice(0, OUTPUT_ENDS)}\n${text.slice(-OUTPUT_ENDS)}`;
}

export const MemoryManager = async ({ directory }) => {
  const parents = new Map(); // of subagents' sessions
  const briefs = new Map();
  const turns = new Map(); // the lines of each session's turn, as a transcript would have them
  let recording = Promise.resolve();

  function send(id, name, fields) {
    const who = parents.has(id) ? { session_id: parents.get(id), agent_id: id } : { session_id: id };
    return run({ hook_event_name: name, cwd: directory, ...who, ...fields });
  }

  function note(id, type, content) {
    turns.get(id)?.push({ type, timestamp: new Date().toISOString(), message: { content } });
  }

  return {
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      await recording;
      const start = parents.has(id) ? "SubagentStart" : "SessionStart";
      if (!briefs.has(id)) briefs.set(id, await send(id, start, { source: "startup" }));
      if (!turns.has(id)) turns.set(id, []);
      note(id, "user", typed(parts));
      const text = parents.has(id) ? "" : await send(id, "UserPromptSubmit", { prompt: typed(parts) });
      const place = { id: `${parts.at(-1)?.id}m`, sessionID: id, messageID: message.id };
      if (text) parts.push({ ...place, type: "text", text, synthetic: true });
    },
    "experimental.chat.system.transform": async ({ sessionID: id }, { system }) => {
      if (await briefs.get(id)) system.push(await briefs.get(id));
    },
    "experimental.text.complete": async ({ sessionID: id }, { text }) => note(id, "assistant", text),
    "tool.execute.after": async ({ sessionID: id, callID, tool, args }, result) => {
      const [output, hasFailed] = [ends(result.output), Boolean(result.metadata?.exit)];
      const input = { command: args?.command };
      note(id, "assistant", [{ type: "tool_use", id: callID, name: tool, input }]);
      const content = input.command ? output : "";
      note(id, "user", [{ type: "tool_result", tool_use_id: callID, content, is_error: hasFailed }]);
      const fix = hasFailed && (await send(id, "PostToolUseFailure", { tool_input: input, error: output }));
      if (fix) result.output += `\n${fix}`;
    },
    event: async ({ event: { type, properties } }) => {
      const id = properties.sessionID;
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.compacted" && !parents.has(id)) {
        briefs.set(id, send(id, "SessionStart", { source: "compact" }));
      } else if (type === "session.idle" && turns.has(id)) {
        const transcript = turns.get(id);
        turns.delete(id);
        const name = parents.has(id) ? "SubagentStop" : "Stop";
        recording = recording.then(() => send(id, name, { transcript }));
      }
    },
    dispose: async () => {
      await recording;
      const own = [...briefs.keys()].filter((id) => !parents.has(id));
      await Promise.all(own.map((id) => send(id, "SessionEnd")));
    },
  };
};

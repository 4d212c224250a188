// Relays OpenClaw's hooks to `memory-manager hook openclaw`, which makes every decision.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";

const [program, ...args] = JSON.parse(
  readFileSync(new URL("./command.json", import.meta.url), "utf8"),
);

// If the relay fails, a shell command must not fall back on the owner's memories.
const NOBODY = { MEMORY_MANAGER_USER: "unidentified", MEMORY_MANAGER_FIXED_SCOPE: "1" };

function relay(message) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { timeout: 14000 }, (_error, output) => {
      try {
        resolve(JSON.parse(output));
      } catch {
        resolve(undefined);
      }
    });
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(message));
  }).catch(() => undefined);
}

// Only the prompt's context is sure to name the sender. A session runs one turn at a time.
const turns = new Map();

export default {
  id: "memory-manager",
  name: "memory-manager",
  register(api) {
    const send = (hook, event, ctx) => {
      const config = api.runtime?.config?.current?.() ?? api.config;
      const owners = config?.commands?.ownerAllowFrom ?? [];
      // Globally or in a binding, this setting gives a group the direct messages' session key.
      const groupsApart = Boolean(config) && !JSON.stringify(config).includes('"groupScope":"main"');
      return relay({ hook, event, ctx, owners, groupsApart });
    };
    const inTurn = (ctx) => ({ ...turns.get(ctx.sessionKey), ...JSON.parse(JSON.stringify(ctx)) });

    api.on("before_prompt_build", (event, ctx) => {
      turns.set(ctx.sessionKey, JSON.parse(JSON.stringify(ctx)));
      return send("before_prompt_build", { ...event, messages: event.messages?.slice(-1) }, ctx);
    });
    api.on("agent_end", async (event, ctx) => {
      const sameRun = turns.get(ctx.sessionKey)?.runId === ctx.runId;
      await send("agent_end", event, sameRun ? inTurn(ctx) : ctx);
    });
    api.on("after_compaction", async (_event, ctx) => {
      await send("after_compaction", {}, inTurn(ctx));
    });
    api.on("resolve_exec_env", async (event, ctx) => {
      return (await send("resolve_exec_env", event, inTurn(ctx))) ?? NOBODY;
    });
  },
};

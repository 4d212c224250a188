// Relays OpenClaw's hooks to `memory-manager hook openclaw`, which makes every decision.
// It also adds the command by which `--llm openclaw` reaches OpenClaw's model.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";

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

// `openclaw infer model run` would need the conversation on its command line, for all to read.
const COMPLETE = {
  name: "memory-manager-complete",
  description: "Lend the default model to memory-manager for one prompt",
  hasSubcommands: false,
};

// Reads {system, prompt} from standard input, and prints {text}. It has no tools and no session.
async function complete(api) {
  const { system, prompt } = await json(process.stdin);
  const result = await api.runtime.llm.complete({
    systemPrompt: system,
    messages: [{ role: "user", content: prompt }],
    purpose: "memory-manager.notes",
    execution: { mode: "isolated-agent-runtime", timeoutMs: 600000 }, // the caller has its own limit
  });
  process.stdout.write(`\n${JSON.stringify({ text: result.text })}\n`);
}

// Only the prompt's context is sure to name the sender. A session runs one turn at a time.
// OpenClaw loads this module more than once, so the maps are kept for the process.
const kept = (name) => (globalThis[Symbol.for(`memory-manager.${name}`)] ??= new Map());
const turns = kept("turns");
// For each subagent's session, the context of the turn that asked for it.
const requesters = kept("requesters");

export default {
  id: "memory-manager",
  name: "memory-manager",
  register(api) {
    api.registerCli?.(({ program }) => program.command(COMPLETE.name).action(() => complete(api)), {
      descriptors: [COMPLETE],
    });
    const send = (hook, event, ctx) => {
      const config = api.runtime?.config?.current?.() ?? api.config;
      const owners = config?.commands?.ownerAllowFrom ?? [];
      // Globally or in a binding, this setting gives a group the direct messages' session key.
      const groupsApart = Boolean(config) && !JSON.stringify(config).includes('"groupScope":"main"');
      const requester = requesters.get(ctx.sessionKey);
      return relay({ hook, event, ctx, owners, groupsApart, requester });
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
    api.on("subagent_spawned", (event, ctx) => {
      const parent = ctx.requesterSessionKey;
      requesters.set(event.childSessionKey, requesters.get(parent) ?? turns.get(parent));
    });
    api.on("subagent_ended", (event) => void requesters.delete(event.targetSessionKey));
    // A command that passes starts no process.
    const withFix = async ({ args, result }, ctx) => {
      if (!result.details?.exitCode || !turns.has(ctx.sessionKey)) return undefined;
      const output = result.content.map((block) => block.text ?? "").join("\n");
      const fix = await send("command_failed", { command: args.command, output }, inTurn(ctx));
      if (!fix?.text) return undefined;
      return { result: { ...result, content: [...result.content, { type: "text", text: fix.text }] } };
    };
    api.registerAgentToolResultMiddleware?.(withFix, { runtimes: ["openclaw"], matcher: ["exec"] });
    api.on("resolve_exec_env", async (event, ctx) => {
      return (await send("resolve_exec_env", event, inTurn(ctx))) ?? NOBODY;
    });
  },
};

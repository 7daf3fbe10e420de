// Runs the real Codex and opencode, each time in a new home, with everything that would leave this machine turned off.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { globSync } from "node:fs";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { MAIN } from "../../test/support/command.ts";
import { setupOf } from "./connect.ts";

const installed = (pattern) => globSync(packagePath(`clients/node_modules/${pattern}`)).sort()[0];
const platform = `${process.platform}-${process.arch}`;

/** The programs themselves, since no install script is run. opencode's baseline build, if any, sorts first. */
export const PROGRAMS = {
  codex: installed(`@openai/codex-${platform}/vendor/*/bin/codex`),
  opencode: installed(`opencode-${platform}{-baseline,}/bin/opencode`),
};

export interface Launch {
  /** The gateway's. */
  url: string;
  key: string;
  model?: string;
  /** More settings: TOML tables for Codex, an object for opencode. */
  config?: string | object;
  env?: Record<string, string>;
}

/** Stands in for every other server, as a proxy too, and answers nothing. The test fails if it is asked. */
async function startDeadEnd() {
  const asked = [];
  const refuse = ({ url, socket }) => {
    asked.push(url);
    socket.destroy();
  };
  const server = createServer(refuse).on("connect", refuse);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    if (asked.length > 0) throw new Error(`The agent asked for more than the gateway: ${asked}`);
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A home that has the settings which `countersign connect` prints, and an empty folder to work in. */
async function newHome(client, { url, key, env: more }: Launch) {
  const [home, folder] = await Promise.all(["home-", "work-"].map((name) => mkdtemp(join(tmpdir(), name))));
  const nowhere = await startDeadEnd();
  const proxies = { HTTP_PROXY: nowhere, HTTPS_PROXY: nowhere, NO_PROXY: "127.0.0.1" };
  const env = { PATH: process.env.PATH, HOME: home, COUNTERSIGN_AGENT_KEY: key, ...proxies, ...more };
  const ended = new AbortController();
  onTestFinished(() => ended.abort());

  async function save(file, text) {
    const path = file.replace("~", home);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text);
  }
  /** Gives its standard output, and rejects with all that it printed if it fails. */
  const run = (file, args, { input = "", variables = {} } = {}): Promise<string> =>
    new Promise((resolve, reject) => {
      const options = { cwd: folder, env: { ...env, ...variables }, signal: ended.signal, maxBuffer: 1e8 };
      const done = (error, stdout) => (error ? reject(new Error(error.message + stdout)) : resolve(stdout));
      execFile(file, args, options, done).stdin.end(input);
    });

  const { file, settings } = await setupOf(client, url);
  await save(file, settings);
  return { folder, nowhere, save, run };
}

/** `say` runs one turn, and gives the agent's last words. With `goOn`, the turn continues the last conversation. */
export async function openCodex(launch: Launch & { codeMode?: boolean }) {
  const { folder, nowhere, save, run } = await newHome("codex", launch);
  const codex = (...args) => run(PROGRAMS.codex, args);
  await save(
    "~/.codex/config.toml",
    `chatgpt_base_url = "${nowhere}/chatgpt/"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { plugins = false, remote_plugin = false, apps = false, daemon_auto_start = false, daemon_updates = false }
${launch.config ?? ""}`,
  );
  const input = await codex("debug", "models", "--bundled");
  const models = launch.codeMode
    ? input
    : await run(process.execPath, [MAIN, "connect", "codex", "--models"], { input });
  await save("~/.codex/countersign-models.json", models);
  const options = ["--profile", "countersign", "--skip-git-repo-check", "--sandbox", "workspace-write"];
  if (launch.model) options.push("--model", launch.model);
  return {
    folder,
    say: (prompt, { goOn = false } = {}) => codex("exec", ...options, ...(goOn ? ["resume", "--last"] : []), prompt),
  };
}

const OPENCODE_OFF = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS PROJECT_CONFIG";

/** As `openCodex`. */
export async function openOpencode(launch: Launch) {
  const { folder, nowhere, run } = await newHome("opencode", launch);
  const { model = "openai/gpt-5.5" } = launch;
  const config = { model, small_model: model, autoupdate: false, share: "disabled", snapshot: false, ...launch.config };
  const variables = {
    ...Object.fromEntries(OPENCODE_OFF.split(" ").map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
    npm_config_offline: "true",
    npm_config_registry: nowhere,
    OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
  };
  return {
    folder,
    say: (prompt, { goOn = false } = {}) =>
      run(PROGRAMS.opencode, ["run", "--pure", "--title", "test", ...(goOn ? ["--continue"] : []), prompt], {
        variables,
      }),
  };
}

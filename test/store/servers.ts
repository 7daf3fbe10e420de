// Servers that one test file starts for itself on loopback: a pooler, and the nodes of a Redis Cluster.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { freePort } from "../../bench/support/processes.ts";

/** `prepare` is given a new folder and a free port, and answers with the program's arguments. */
export async function startServer(program, prepare) {
  const folder = mkdtempSync(join(tmpdir(), "countersign-server-"));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const child = spawn(program, await prepare(folder, port), { cwd: folder, stdio: "ignore" });
  const exited = once(child, "exit");
  while (!(await once(connect(port, "127.0.0.1").end(), "connect").catch(() => false))) {
    if (await Promise.race([exited, delay(20)])) throw new Error(`${program} ended before it listened`);
  }
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  return { port, stop };
}

/** PgBouncer in transaction mode before the server of `target`, whose URL it gives anew. */
export async function startPooler(program, target, settings = {}) {
  const url = new URL(target);
  const password = url.password && `password=${decodeURIComponent(url.password)}`;
  const { port, stop } = await startServer(program, (folder, listen_port) => {
    const own = { listen_addr: "127.0.0.1", listen_port, unix_socket_dir: "", auth_type: "any" };
    const lines = Object.entries({ ...own, pool_mode: "transaction", ...settings }).map((pair) => pair.join(" = "));
    const server = `* = host=${url.hostname} port=${url.port || 5432} user=${url.username} ${password}`;
    writeFileSync(join(folder, "pooler.ini"), ["[databases]", server, "[pgbouncer]", ...lines].join("\n"), {
      mode: 0o644,
    });
    // It refuses to run as root.
    return [...(process.getuid() === 0 ? ["-u", "nobody"] : []), "pooler.ini"];
  });
  return { url: Object.assign(new URL(url), { host: `127.0.0.1:${port}` }).href, stop };
}

// One `countersign serve` process, which can be ended and started again on the same port and folder.

import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort, type Running, serveOn } from "../../bench/support/processes.ts";
import { MAIN } from "../../test/support/command.ts";
import { type Rig, until } from "./rig.ts";

const HEAP_MB = 512;

export class Replica {
  readonly url: string;
  /** Whether traffic is sent to it. */
  routed = false;
  readonly #port: number;
  readonly #folder: string;
  readonly #settings: object;
  #running: Running | undefined;

  constructor(port: number, folder: string, settings: object) {
    this.url = `http://127.0.0.1:${port}`;
    this.#port = port;
    this.#folder = folder;
    this.#settings = { port, grpc_port: 0, data_dir: join(folder, "data"), ...settings };
  }

  static async create(rig: Rig, name: string, settings: object): Promise<Replica> {
    const replica = new Replica(await freePort(), rig.folder(name), settings);
    rig.defer(() => replica.end("SIGKILL"));
    return replica;
  }

  get pid(): number {
    return this.#running?.pid as number;
  }

  get alive(): boolean {
    return existsSync(`/proc/${this.pid}`);
  }

  async start(changes: object = {}): Promise<void> {
    const file = join(this.#folder, "log");
    const log = openSync(file, "a");
    const env = { COUNTERSIGN_CONFIG: join(this.#folder, "settings.yaml") };
    writeFileSync(env.COUNTERSIGN_CONFIG, JSON.stringify({ ...this.#settings, ...changes }));
    const args = [`--max-old-space-size=${HEAP_MB}`, MAIN, "serve"];
    try {
      this.#running = await serveOn(this.#port, args, { env, stdio: ["ignore", "ignore", log] });
    } catch (cause) {
      throw new Error(`A replica did not start:\n${readFileSync(file, "utf8").slice(-2000)}`, { cause });
    } finally {
      closeSync(log);
    }
    this.routed = true;
  }

  async end(signal: NodeJS.Signals): Promise<void> {
    if (this.alive) process.kill(this.pid, signal);
    await until("a replica to end", () => !this.alive);
    this.#running = undefined;
  }

  stop(): Promise<void> {
    return this.end("SIGTERM");
  }

  ready(): Promise<boolean> {
    return fetch(`${this.url}/v1/health/ready`).then(
      (answer) => answer.text().then(() => answer.ok),
      () => false,
    );
  }
}

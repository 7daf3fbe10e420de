// A server process that speaks one message a line. It never outlives the gateway, and neither do its children.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { type RpcMessage, writeMessage } from "./messages.ts";
import { type Server, ServerFailure, type Transport, type TransportEvents, tooLarge } from "./transport.ts";

const NEWLINE = 0x0a;
const GRACE_MS = 1000;
const KEPT_STDERR = 1000;
const WINDOWS = process.platform === "win32";

/**
 * Leaves a watcher in the server's process group, and then becomes the server. The watcher reads a pipe that only the
 * gateway holds, so it wakes when the gateway is gone, even after SIGKILL, and ends the whole group.
 */
const WATCHED = `(trap '' TERM; read _ <&3; kill 0; sleep 1; kill -9 0) <&- >&- 2>&- &
unset PWD OLDPWD SHLVL; exec "$@" 3<&-`;

const SHELL_EXITS: Record<number, string> = { 126: "its program cannot be run", 127: "its program was not found" };

function start({ command = [], env, cwd }: Server): ChildProcessWithoutNullStreams {
  const options = { cwd, env: { PATH: process.env.PATH, ...env } };
  // Windows itself ends the children of a process that has died.
  if (WINDOWS) return spawn(command[0] as string, command.slice(1), options);
  return spawn("/bin/sh", ["-c", WATCHED, "countersign-mcp", ...command], {
    ...options,
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  }) as ChildProcessWithoutNullStreams;
}

export class StdioTransport implements Transport {
  readonly #server: Server;
  readonly #events: TransportEvents;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  #line: Buffer[] = [];
  #lineBytes = 0;
  #stderr = "";
  #hasWritten = false;
  #closing = false;

  constructor(server: Server, events: TransportEvents) {
    this.#server = server;
    this.#events = events;
    const child = start(server);
    this.#child = child;
    this.#exited = new Promise((resolve) => {
      child.once("error", (error: NodeJS.ErrnoException) => {
        const hint = error.code === "ENOENT" ? "; check its command and cwd" : "";
        this.#fail(new ServerFailure(server, `could not be started (${error.code})${hint}`, { refused: true }));
        resolve();
      });
      child.once("exit", (code, signal) => {
        this.#signal("SIGKILL");
        // Its last lines may still be unread. A child that left the group could keep the pipes open for good.
        const timer = setTimeout(() => this.#closePipes(), GRACE_MS).unref();
        child.once("close", () => {
          clearTimeout(timer);
          this.#fail(this.#failureOfExit(code, signal));
        });
        resolve();
      });
    });
    // A broken pipe is reported by the exit that follows it.
    for (const pipe of child.stdio ?? []) pipe?.on("error", () => {});
    child.stdout?.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stdout?.once("end", () => this.#stop());
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-KEPT_STDERR);
    });
  }

  async send(message: RpcMessage): Promise<void> {
    const { stdin } = this.#child;
    if (!stdin?.writable || stdin.writableLength > this.#server.limits.body_bytes) {
      throw new ServerFailure(this.#server, "is not reading its input", { refused: true });
    }
    // The calls of one commit go out in one write.
    if (!stdin.writableCorked) {
      stdin.cork();
      setImmediate(() => stdin.uncork());
    }
    stdin.write(`${writeMessage(message)}\n`);
  }

  async close(): Promise<void> {
    this.#closing = true;
    this.#child.stdout?.destroy();
    await this.#stop();
  }

  /** Ends its input, then asks it to go, then kills it. */
  async #stop(): Promise<void> {
    this.#child.stdin?.end();
    const timers = (["SIGTERM", "SIGKILL"] as const).map((signal, at) =>
      setTimeout(() => this.#signal(signal), (at + 1) * GRACE_MS),
    );
    await this.#exited;
    for (const timer of timers) clearTimeout(timer);
  }

  #read(chunk: Buffer): void {
    this.#hasWritten = true;
    try {
      for (let from = 0; from < chunk.length && !this.#closing; ) {
        const end = chunk.indexOf(NEWLINE, from);
        const piece = chunk.subarray(from, end === -1 ? chunk.length : end);
        this.#line.push(piece);
        this.#lineBytes += piece.length;
        if (this.#lineBytes > this.#server.limits.body_bytes) throw tooLarge(this.#server);
        if (end === -1) return;
        const line = this.#line.length === 1 ? piece : Buffer.concat(this.#line);
        this.#line = [];
        this.#lineBytes = 0;
        from = end + 1;
        this.#events.received(line.toString());
      }
    } catch (error) {
      this.#fail(error as ServerFailure);
    }
  }

  #failureOfExit(code: number | null, signal: string | null): ServerFailure {
    if (code === null) return new ServerFailure(this.#server, `was ended by ${signal}`);
    // A program that did start may exit with the same codes as the shell.
    const cause = this.#hasWritten ? undefined : SHELL_EXITS[code];
    if (cause) return new ServerFailure(this.#server, `could not be started: ${cause}`, { refused: true });
    return new ServerFailure(this.#server, `exited with code ${code}`);
  }

  #fail(failure: ServerFailure): void {
    if (this.#closing) return;
    this.#line = [];
    const { name, log } = this.#server;
    // It may quote arguments, which the log has only at this level.
    log.debug({ server: name, stderr: this.#stderr }, "the last output of an MCP server");
    this.#events.ended(failure);
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.#child;
    try {
      if (pid !== undefined) process.kill(WINDOWS ? pid : -pid, signal);
    } catch {
      // It is gone already.
    }
  }

  #closePipes(): void {
    for (const pipe of this.#child.stdio) pipe?.destroy();
  }
}

// One client's session with a server, or all the stateless requests of one principal. Its connection is opened when
// needed, so the session outlives a crash of the server, an idle spell and a restart of the gateway.

import { CountersignError } from "../../base/errors.ts";
import { InFlight } from "../../base/in-flight.ts";
import type { JsonObject } from "../../base/json/value.ts";
import { Connection, type RpcOptions } from "./connection.ts";
import { discover, initialize } from "./handshake.ts";
import type { RequestId, RpcAnswer, SendToClient } from "./messages.ts";
import { listTools, type ToolList } from "./tools.ts";
import type { Server } from "./transport.ts";

/** A server need not say that its tools have changed. */
const LIST_MS = 30_000;
const MAX_SUBSCRIPTIONS = 1000;

/** What any replica needs to open the session's connection. */
export interface Handshake {
  /** Of the client's `initialize`. */
  params: JsonObject;
  /** An HTTP server's own session, which the replicas share. */
  shared?: { sessionId: string; revision: string | undefined } | undefined;
}

export interface SessionOptions {
  /** Absent, like the handshake, for stateless requests. */
  id?: string;
  handshake?: Handshake;
  server: Server;
  principal: string;
  /** Resolves when another process may start. Throws `overloaded`. */
  makeRoom(session: Session): Promise<void>;
  /** The handshake was made again, with another session at the server. */
  renewed?(handshake: Handshake): Promise<unknown>;
}

interface Listing {
  connection: Connection;
  toolChanges: number;
  at: number;
  tools: Promise<ToolList>;
}

export class Session {
  readonly id: string | undefined;
  readonly server: Server;
  readonly principal: string;
  handshake: Handshake | undefined;
  /** Of the latest handshake. */
  initializeResult: JsonObject | undefined;
  /** What cancels each of the client's requests in flight. */
  readonly requests = new InFlight<RequestId, (reason: Error) => void>();
  /** The client's stream for messages that belong to no request. */
  standalone: { relay: SendToClient; ended: AbortController } | undefined;
  readonly #options: SessionOptions;
  /** Requests that a new process must be sent again: the log level, and each subscription by its URI. */
  readonly #setup = new Map<unknown, { method: string; params: JsonObject | undefined }>();
  #connection: Connection | undefined;
  #opening: Promise<Connection> | undefined;
  #listing: Listing | undefined;
  #users = 0;
  #usedAt = performance.now();
  #ended = false;

  constructor(options: SessionOptions) {
    this.id = options.id;
    this.server = options.server;
    this.principal = options.principal;
    this.handshake = options.handshake;
    this.#options = options;
  }

  /** Whether it has a process, or is about to. */
  get hasProcess(): boolean {
    return this.server.command !== undefined && (this.#opening !== undefined || this.#connection?.isOpen === true);
  }

  /** Negative while it is in use. */
  get idleMs(): number {
    return this.#users > 0 || this.#opening ? -1 : performance.now() - this.#usedAt;
  }

  /** Its client is waiting to hear of changes to resources. */
  get isWatching(): boolean {
    return (
      this.standalone !== undefined && [...this.#setup.values()].some(({ method }) => method !== "logging/setLevel")
    );
  }

  /** Keeps the connection from being ended meanwhile. */
  async using<T>(work: () => Promise<T>): Promise<T> {
    this.#users++;
    try {
      return await work();
    } finally {
      this.#users--;
      this.#usedAt = performance.now();
    }
  }

  connect(): Connection | Promise<Connection> {
    if (this.#opening) return this.#opening;
    if (this.#connection?.isOpen) return this.#connection;
    this.#opening = this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  /** Undefined unless it is open. */
  get connection(): Connection | undefined {
    return this.#connection?.isOpen ? this.#connection : undefined;
  }

  async request(method: string, params: JsonObject | undefined, options: RpcOptions): Promise<RpcAnswer> {
    if (method === "resources/subscribe" && this.#setup.size >= MAX_SUBSCRIPTIONS) {
      throw new CountersignError("limit_exceeded", `A session has at most ${MAX_SUBSCRIPTIONS} subscriptions.`);
    }
    const answer = await (await this.connect()).request(method, params, options);
    if ("error" in answer) return answer;
    if (method === "logging/setLevel") this.#setup.set(null, { method, params: { level: params?.level } });
    if (method === "resources/subscribe") this.#setup.set(params?.uri, { method, params: { uri: params?.uri } });
    if (method === "resources/unsubscribe") this.#setup.delete(params?.uri);
    return answer;
  }

  /** What this connection's server offers, asked for again if that was over `maxAgeMs` ago. */
  tools(
    connection: Connection,
    params: JsonObject | undefined,
    reserve: RpcOptions["reserve"],
    maxAgeMs = LIST_MS,
  ): Promise<ToolList> {
    const { toolChanges } = connection;
    const [last, at] = [this.#listing, performance.now()];
    if (last?.connection === connection && last.toolChanges === toolChanges && at - last.at < maxAgeMs)
      return last.tools;
    const listing = { connection, toolChanges, at, tools: listTools(connection, params, reserve) };
    this.#listing = listing;
    listing.tools.catch(() => {
      if (this.#listing === listing) this.#listing = undefined;
    });
    return listing.tools;
  }

  /** The next request connects again. */
  async disconnect(): Promise<void> {
    this.#listing = undefined;
    await this.#connection?.close();
  }

  /** For good, on this replica. */
  async end(): Promise<void> {
    this.#ended = true;
    this.standalone?.ended.abort();
    await this.disconnect();
  }

  async #open(): Promise<Connection> {
    // A process that failed may take a moment to go.
    await this.#connection?.close();
    if (this.server.command) await this.#options.makeRoom(this);
    const connection = (await this.#resume()) ?? this.#newConnection();
    try {
      if (!this.handshake) await discover(connection);
      else if (!connection.http?.sessionId) await this.#shakeHands(connection, this.handshake);
      return connection;
    } catch (error) {
      void connection.close();
      throw error;
    }
  }

  #newConnection(): Connection {
    if (this.#ended)
      throw new CountersignError("overloaded", "The session has ended, or the gateway is shutting down.");
    this.#connection = new Connection(this.server, this.handshake === undefined);
    this.#connection.standalone = () => this.standalone?.relay;
    return this.#connection;
  }

  /** Joins the session that an HTTP server already has, if it still does. */
  async #resume(): Promise<Connection | undefined> {
    if (!this.handshake?.shared || this.server.url === undefined) return undefined;
    const connection = this.#newConnection();
    Object.assign(connection.http as object, this.handshake.shared);
    try {
      await connection.request("ping", undefined, { limit: "start_seconds" });
      return connection;
    } catch {
      await connection.close();
      return undefined;
    }
  }

  async #shakeHands(connection: Connection, { params, shared: earlier }: Handshake): Promise<void> {
    this.initializeResult = await initialize(connection, params);
    const { sessionId, revision } = connection.http ?? {};
    this.handshake = { params, shared: sessionId === undefined ? undefined : { sessionId, revision } };
    if (earlier) await this.#options.renewed?.(this.handshake);
    for (const { method, params } of this.#setup.values()) {
      await connection.request(method, params, { limit: "start_seconds" });
    }
  }
}

// Carries a feed or a close to the replica that holds the stream.

import { randomUUID } from "node:crypto";
import { CountersignError, type ErrorCode } from "../../base/errors.ts";
import { settlesWithin } from "../../base/time-slicer.ts";
import type { Bus } from "../../store/bus.ts";

export interface PeerCommand {
  id: number;
  tenant: string;
  principal: string;
  /** With none, the command is to close. */
  text?: string;
}

/** Answers whether the subscription is here. Throws if it is, and refuses the command. */
export type PeerCommandHandler = (command: PeerCommand, replied?: Promise<unknown>) => boolean;

interface Answer {
  taken: boolean;
  refusal?: { code: ErrorCode; message: string; headers: Record<string, string> };
}

/** Replicas of different releases exchange these during an upgrade, so their names stay. */
type Message =
  | { type: "here" | "leaving" }
  | { type: "order"; ticket: string; order: PeerCommand; holds: boolean }
  | ({ type: "answer"; ticket: string } & Answer)
  | { type: "replied"; ticket: string };

const ANSWER_MS = 3000;
const REPLY_MS = 250;
export const GREET_SECONDS = 1;
const SILENT_MS = 6000;
const REDISCOVERY_MS = 3000;

const unreachable = (why: string): CountersignError =>
  new CountersignError("replica_unreachable", `The subscription is not on this replica, and ${why}.`);

/** Replicas greet each other, so that one which asks knows when all have said no. */
export class Peers {
  readonly #bus: Bus;
  readonly #channel: string;
  readonly #execute: PeerCommandHandler;
  readonly #self = randomUUID();
  readonly #heardAt = new Map<string, number>();
  readonly #asked = new Map<string, (from: string, answer: Answer) => void>();
  readonly #held = new Map<string, () => void>();
  readonly #unsubscribe: () => void;
  #awayAt = Number.NEGATIVE_INFINITY;

  /** `deployment` is the same on all replicas of one database: ids mean nothing to others on the same Redis. */
  constructor(bus: Bus, deployment: string, execute: PeerCommandHandler) {
    this.#bus = bus;
    this.#channel = `subscriptions:${deployment}`;
    this.#execute = execute;
    this.#unsubscribe = bus.subscribe(this.#channel, (text) => {
      if (!text.startsWith(this.#self))
        this.#receive(text.slice(0, this.#self.length), JSON.parse(text.slice(this.#self.length)));
    });
    this.greet();
  }

  greet(): void {
    if (!this.#bus.redis) this.#awayAt = performance.now();
    this.#send({ type: "here" });
    for (const [peer, at] of this.#heardAt) if (performance.now() - at > SILENT_MS) this.#heardAt.delete(peer);
  }

  /** Answers whether some replica took the command. Its pushes wait, briefly, for `replied`. */
  async ask(command: PeerCommand, replied?: Promise<unknown>): Promise<boolean> {
    if (!this.#bus.redis) throw unreachable("Redis is away");
    if (await this.#askKnown(command, replied)) return true;
    // The one that has it may not have greeted again yet.
    if (performance.now() - this.#awayAt < REDISCOVERY_MS) throw unreachable("Redis has only just come back");
    return false;
  }

  async #askKnown(command: PeerCommand, replied?: Promise<unknown>): Promise<boolean> {
    const silent = new Set(this.#heardAt.keys());
    if (silent.size === 0) return false;
    const ticket = randomUUID();
    const answered = new Promise<Answer>((resolve) => {
      this.#asked.set(ticket, (from, answer) => {
        silent.delete(from);
        if (answer.taken || answer.refusal || silent.size === 0) resolve(answer);
      });
    });
    this.#send({ type: "order", ticket, order: command, holds: replied !== undefined });
    const inTime = await settlesWithin(ANSWER_MS, answered);
    this.#asked.delete(ticket);
    if (!inTime) throw unreachable("another did not answer");
    const { taken, refusal } = await answered;
    if (refusal) throw new CountersignError(refusal.code, refusal.message, { headers: refusal.headers });
    if (taken) void replied?.then(() => this.#send({ type: "replied", ticket }));
    return taken;
  }

  close(): void {
    this.#unsubscribe();
    this.#send({ type: "leaving" });
  }

  #send(message: Message): void {
    this.#bus.publish(this.#channel, this.#self + JSON.stringify(message));
  }

  #receive(from: string, message: Message): void {
    const known = this.#heardAt.has(from);
    this.#heardAt.set(from, performance.now());
    if (message.type === "leaving") this.#heardAt.delete(from);
    else if (!known) this.#send({ type: "here" });

    if (message.type === "order") this.#send({ type: "answer", ticket: message.ticket, ...this.#answer(message) });
    else if (message.type === "answer") this.#asked.get(message.ticket)?.(from, message);
    else if (message.type === "replied") this.#held.get(message.ticket)?.();
  }

  #answer({ ticket, order, holds }: Extract<Message, { type: "order" }>): Answer {
    const hold = (): Promise<unknown> =>
      settlesWithin(REPLY_MS, new Promise<void>((resolve) => this.#held.set(ticket, resolve))).then(() =>
        this.#held.delete(ticket),
      );
    try {
      return { taken: this.#execute(order, holds ? hold() : undefined) };
    } catch (error) {
      if (!(error instanceof CountersignError)) throw error;
      return { taken: false, refusal: { code: error.code, message: error.message, headers: error.headers } };
    }
  }
}

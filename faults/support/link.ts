// The network between one replica and PostgreSQL, which can be made slow, or cut in the middle of a commit.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Rig } from "./rig.ts";

const COMMIT = Buffer.from("Q\0\0\0\x0bcommit\0", "latin1");

export class Link {
  url = "";
  roundTripMs = 0;
  /** Once it is cut, nothing passes either way, and neither side is told. */
  cut = false;
  #cutAfter: string | undefined;

  static async open(rig: Rig, target: string): Promise<Link> {
    const link = new Link();
    const url = new URL(target);
    const port = Number(url.port);
    const server = createServer({ noDelay: true }, (near) => {
      const far = connect({ host: "127.0.0.1", port, noDelay: true });
      link.#join(near, far);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    rig.defer(() => server.close());
    url.port = String((server.address() as AddressInfo).port);
    link.url = url.href;
    return link;
  }

  /** Cuts it when all of a transaction that has this text has been passed on, except its commit. */
  cutBeforeCommitOf(text: string): void {
    this.#cutAfter = text;
  }

  #join(near: Socket, far: Socket): void {
    let doomed = false;
    let sent: Promise<unknown> = Promise.resolve();
    near.on("data", (bytes: Buffer) => {
      if (this.cut) return;
      doomed ||= this.#cutAfter !== undefined && bytes.includes(this.#cutAfter);
      const end = doomed ? bytes.indexOf(COMMIT) : -1;
      this.cut = end >= 0;
      const due = this.roundTripMs > 0 && new Promise((resolve) => setTimeout(resolve, this.roundTripMs));
      sent = Promise.all([sent, due]).then(() => far.write(end < 0 ? bytes : bytes.subarray(0, end)));
    });
    far.on("data", (bytes) => this.cut || near.write(bytes));
    near.on("error", () => {}).on("close", () => this.cut || far.destroy());
    far.on("error", () => {}).on("close", () => this.cut || near.destroy());
    for (const socket of [near, far]) socket.unref();
  }
}

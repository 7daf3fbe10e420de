// A TCP proxy in front of a real server, which a test can stop, freeze and bring back.

import { once } from "node:events";
import { connect, createServer } from "node:net";

export async function proxyTo(target, defaultPort) {
  const url = new URL(target);
  const address = { host: url.hostname, port: Number(url.port || defaultPort) };
  const sockets = new Set();
  let state = "up";
  const server = createServer({ allowHalfOpen: true }, (near) => {
    if (state === "stopped") return near.resetAndDestroy();
    const far = connect(address);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("data", (bytes) => (state === "up" || (state === "unanswered" && from === near)) && to.write(bytes));
      from.on("end", () => state === "up" && to.end());
      from.on("error", () => to.destroy());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.host = `127.0.0.1:${server.address().port}`;
  const dropAll = () => {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };
  return {
    url: url.href,
    stop() {
      state = "stopped";
      dropAll();
    },
    freeze() {
      state = "frozen";
    },
    dropAnswers() {
      state = "unanswered";
    },
    resume() {
      state = "up";
    },
    close() {
      dropAll();
      server.close();
    },
  };
}

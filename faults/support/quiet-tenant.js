// A thread that sends one allowed call at a steady rate. Nothing else runs here, so its times are the gateway's.

import { parentPort, workerData } from "node:worker_threads";

const { key, body, everyMs } = workerData;
const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };

async function sample(url) {
  const began = performance.now();
  const answer = await fetch(url, { method: "POST", headers, body }).then((reply) => reply.text(), String);
  return { ms: performance.now() - began, failure: answer.includes('"verdict":"ACT"') ? undefined : answer };
}

let samples = [];
let timer;
parentPort.on("message", async ({ startAt }) => {
  if (startAt) {
    samples = [];
    // It does not wait for answers, so a stall counts for as many calls as it would delay.
    timer = setInterval(() => samples.push(sample(startAt)), everyMs);
  } else {
    clearInterval(timer);
    parentPort.postMessage(await Promise.all(samples));
  }
});

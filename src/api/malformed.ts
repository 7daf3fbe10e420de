// Answers, with the one error body, a request that Node's HTTP parser gave up on.

import { maxHeaderSize, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { errorBody } from "../base/error-body.ts";
import { CountersignError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { JSON_TYPE } from "./context.ts";
import { errorHeaders } from "./failure.ts";

function errorOf(code: string | undefined): CountersignError {
  if (code !== "HPE_HEADER_OVERFLOW") return new CountersignError("bad_request", `The request is not HTTP (${code}).`);
  return new CountersignError("bad_request", `The headers are larger than ${maxHeaderSize} bytes.`, { status: 431 });
}

export function refuseMalformed({ code }: { code?: string }, socket: Socket): void {
  // A request that stalled may be retried, which a closed connection allows.
  if (socket.writable && code?.startsWith("HPE_")) {
    const error = errorOf(code);
    const id = newId("req");
    const body = JSON.stringify(errorBody(error, id));
    const framing = { "content-type": JSON_TYPE, "content-length": Buffer.byteLength(body), connection: "close" };
    const headers = Object.entries({ ...errorHeaders(error), "x-request-id": id, ...framing });
    const head = [`HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}`, ...headers.map((pair) => pair.join(": "))];
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
  }
  socket.destroy();
}

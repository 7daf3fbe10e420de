// Shows how far an export has been read.

import { counted } from "../../base/counted.ts";
import type { Line } from "../../workbench/ledger/read.ts";

/** On standard error: one line that is redrawn on a terminal, and a new line now and then in a log. */
export async function* withProgress(verb: string, lines: AsyncIterable<Line>): AsyncGenerator<Line> {
  const { stderr } = process;
  const [pauseMs, clear, end] = stderr.isTTY ? [100, "\r\x1b[K", ""] : [5000, "", "\n"];
  let total = 0;
  let done = 0;
  let shownAt = performance.now();
  try {
    for await (const line of lines) {
      if (line.value?.type === "export") total = line.value.entries;
      if (line.value?.type === "entry") done++;
      if (performance.now() - shownAt > pauseMs) {
        stderr.write(`${clear}${verb} ${done.toLocaleString("en")} of ${counted(total, "entry", "entries")}${end}`);
        shownAt = performance.now();
      }
      yield line;
    }
  } finally {
    stderr.write(clear);
  }
}

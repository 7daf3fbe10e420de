// Reads an export a line at a time.

import { shapeReader } from "../../base/json/shape.ts";
import { ExportLine } from "../../receipts/checkpoint.ts";
import { type ByteStream, textsOf } from "../../receipts/lines.ts";

const exportLines = shapeReader(ExportLine);

export interface Line {
  number: number;
  text: string;
  /** Undefined when the text is no line of an export. */
  value: ExportLine | undefined;
}

function parse(text: string): ExportLine | undefined {
  try {
    return exportLines.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Blank lines are passed over. */
export async function* linesOf(bytes: ByteStream): AsyncGenerator<Line> {
  let number = 0;
  for await (const raw of textsOf(bytes)) {
    number++;
    const text = raw.trimEnd();
    if (text) yield { number, text, value: parse(text) };
  }
}

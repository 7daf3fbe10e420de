// Lays JSON text out to be read, a row for each value. It works from the text, so that no number is rounded and no
// repeated key is lost.

export interface OutlineRow {
  depth: number;
  /** A key, or a position in a list. */
  label: string | number;
  /** `group` is an object or a list whose members follow. */
  kind: "string" | "literal" | "group";
  /** A string's value, or anything else as it was written. */
  text: string;
  /** Its object has this key more than once. */
  repeated: boolean;
}

interface Group {
  row: OutlineRow | undefined;
  /** Undefined in a list. */
  members: Map<string, OutlineRow> | undefined;
  size: number;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]]+/g;
const MAX_ROWS = 2000;
const MAX_DEPTH = 10;

function isObjectText(text: string): boolean {
  try {
    JSON.parse(text);
    return text.trimStart().startsWith("{");
  } catch {
    return false;
  }
}

/** Undefined for text that is better shown as it is: no JSON object, or one with too many rows or levels. */
export function outline(text: string): OutlineRow[] | undefined {
  if (!isObjectText(text)) return undefined;
  const rows: OutlineRow[] = [];
  const open: Group[] = [];
  let key: string | undefined;
  const add = (group: Group, token: string): OutlineRow => {
    const kind = token.startsWith('"') ? "string" : token === "{" || token === "[" ? "group" : "literal";
    const text = kind === "string" ? JSON.parse(token) : token;
    const row: OutlineRow = { depth: open.length - 1, label: key ?? group.size, kind, text, repeated: false };
    if (key !== undefined) {
      const earlier = group.members?.get(key);
      if (earlier) earlier.repeated = row.repeated = true;
      group.members?.set(key, row);
    }
    key = undefined;
    group.size++;
    rows.push(row);
    return row;
  };

  for (const [token] of text.matchAll(TOKEN)) {
    const group = open.at(-1);
    if (token === "}" || token === "]") {
      if (group?.row && group.size === 0) Object.assign(group.row, { kind: "literal", text: group.row.text + token });
      open.pop();
    } else if (group?.members && key === undefined) key = JSON.parse(token);
    else {
      const row = group && add(group, token);
      if (!row || row.kind === "group") open.push({ row, members: token === "{" ? new Map() : undefined, size: 0 });
    }
    if (rows.length > MAX_ROWS || open.length > MAX_DEPTH) return undefined;
  }
  return rows;
}

/** A key is quoted unless it is a plain word, so that none can pass for a position or for other rows. */
export function labelOf({ label }: OutlineRow): string {
  if (typeof label === "number") return `[${label}]`;
  return /^[\w$@.-]+$/.test(label) ? label : JSON.stringify(label);
}

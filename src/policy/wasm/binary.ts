// Reads and writes as much of the WebAssembly binary format as it takes to change the code of OPA's rules.

export const OP = {
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  brIf: 0x0d,
  call: 0x10,
  callIndirect: 0x11,
  drop: 0x1a,
  get: 0x20,
  set: 0x21,
  tee: 0x22,
  const: 0x41,
  const64: 0x42,
  eqz: 0x45,
  eq: 0x46,
  atLeast: 0x4f,
  and: 0x71,
  or: 0x72,
} as const;

/** What a block leaves on the stack. */
export const YIELDS = { nothing: 0x40, i32: 0x7f } as const;

export interface Instruction {
  op: number;
  /** Its first immediate: a local, a function, a depth or an address. */
  arg: number;
  bytes: Uint8Array;
}

export interface FunctionBody {
  /** The declaration of its locals. */
  locals: Uint8Array;
  code: Instruction[];
}

export type Bytes = Uint8Array | readonly number[];

const SECTION = { custom: 0, type: 1, import: 2, function: 3, export: 7, code: 10 } as const;
const HEADER_BYTES = 8;
const FUNCTION_NAMES = 1;

class Reader {
  at = 0;
  readonly bytes: Buffer;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  get done(): boolean {
    return this.at >= this.bytes.length;
  }

  byte(): number {
    return this.bytes.readUInt8(this.at++);
  }

  integer(): number {
    for (let [value, scale] = [0, 1]; ; scale *= 128) {
      const byte = this.byte();
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  }

  sized(): Buffer {
    const size = this.integer();
    this.at += size;
    return this.bytes.subarray(this.at - size, this.at);
  }

  list<T>(read: (reader: Reader) => T): T[] {
    const items: T[] = [];
    for (let left = this.integer(); left > 0; left--) items.push(read(this));
    return items;
  }
}

/** A size or an index. */
export const unsigned = (value: number): number[] =>
  value < 128 ? [value] : [(value % 128) + 128, ...unsigned(value >>> 7)];

/** The immediate of `i32.const`. */
export const signed = (value: number): number[] =>
  value >= -64 && value < 64 ? [value & 127] : [(value & 127) + 128, ...signed(value >> 7)];

const join = (parts: Bytes[]): Buffer =>
  Buffer.concat(parts.map((part) => (part instanceof Uint8Array ? part : Uint8Array.from(part))));

function sized(parts: Bytes[]): Buffer {
  const content = join(parts);
  return join([unsigned(content.length), content]);
}

/** Of the instructions that OPA's compiler writes for rules. */
function immediateCount(op: number): number {
  if (op <= 0x01 || op === OP.else || op === OP.end || op === 0x0f || op === OP.drop || op === 0x1b) return 0;
  if (op >= OP.eqz && op <= 0xc4) return 0;
  if (op <= OP.if || op === 0x0c || op === OP.brIf || op === OP.call || op === OP.const || op === OP.const64) return 1;
  if (op >= OP.get && op <= 0x24) return 1;
  if (op === OP.callIndirect || (op >= 0x28 && op <= 0x3e)) return 2;
  throw new Error(`it has the unknown instruction 0x${op.toString(16)}`);
}

export function readBody(bytes: Buffer): FunctionBody {
  const reader = new Reader(bytes);
  reader.list(() => reader.integer() + reader.byte());
  const body: FunctionBody = { locals: bytes.subarray(0, reader.at), code: [] };
  while (!reader.done) {
    const start = reader.at;
    const op = reader.byte();
    const count = immediateCount(op);
    const arg = count > 0 ? reader.integer() : 0;
    if (count > 1) reader.integer();
    body.code.push({ op, arg, bytes: bytes.subarray(start, reader.at) });
  }
  return body;
}

/** An imported function's type. The only other import of OPA's is its memory. */
function readImport(reader: Reader): { name: string; type: number }[] {
  reader.sized();
  const name = reader.sized().toString();
  const kind = reader.byte();
  if (kind === 0) return [{ name, type: reader.integer() }];
  if (kind !== 2) throw new Error(`it has the unknown import ${name}`);
  for (let limits = reader.byte() === 0 ? 1 : 2; limits > 0; limits--) reader.integer();
  return [];
}

export interface WasmFunction {
  name: string;
  type: number;
  arity: number;
  /** Undefined if it is imported. */
  body: Buffer | undefined;
}

/** A function to add to a module, and to export by its name. */
export interface AddedFunction {
  name: string;
  type: number;
  body: Bytes[];
}

export class Binary {
  /** By index. */
  readonly functions: WasmFunction[];
  readonly #header: Buffer;
  readonly #sections: { id: number; content: Buffer }[] = [];

  constructor(wasm: Buffer) {
    this.#header = wasm.subarray(0, HEADER_BYTES);
    for (const reader = new Reader(wasm.subarray(HEADER_BYTES)); !reader.done; ) {
      this.#sections.push({ id: reader.byte(), content: reader.sized() });
    }
    const arities = this.#list(SECTION.type, (reader) => {
      reader.byte();
      const [parameters] = [reader.sized(), reader.sized()];
      return parameters.length;
    });
    const imports = this.#list(SECTION.import, readImport).flat();
    const bodies = this.#list(SECTION.code, (reader) => reader.sized());
    const names = this.#names();
    const own = this.#list(SECTION.function, (reader) => reader.integer()).map((type, index) => ({
      name: names.get(imports.length + index) ?? "",
      type,
    }));
    this.functions = [...imports, ...own].map(({ name, type }, index) => {
      return { name, type, arity: arities[type] ?? 0, body: bodies[index - imports.length] };
    });
  }

  /** The module with other bodies for the functions at some indexes, one more function, and one more export. */
  write(bodies: ReadonlyMap<number, Bytes[]>, added: AddedFunction, exported: number): Buffer {
    const code = this.functions.flatMap(({ body }, index) => (body ? sized(bodies.get(index) ?? [body]) : []));
    const appended = (content: Buffer, ...entries: Bytes[]): Bytes[] => {
      const reader = new Reader(content);
      return [unsigned(reader.integer() + entries.length), content.subarray(reader.at), ...entries];
    };
    const exportOf = (name: string, index: number): Bytes => join([sized([Buffer.from(name)]), [0], unsigned(index)]);
    const contentOf = (id: number, content: Buffer): Bytes[] => {
      if (id === SECTION.code) return [unsigned(code.length + 1), ...code, sized(added.body)];
      if (id === SECTION.function) return appended(content, unsigned(added.type));
      if (id !== SECTION.export) return [content];
      const { name = "" } = this.functions[exported] ?? {};
      return appended(content, exportOf(added.name, this.functions.length), exportOf(name, exported));
    };
    return join([this.#header, ...this.#sections.flatMap(({ id, content }) => [[id], sized(contentOf(id, content))])]);
  }

  #list<T>(id: number, read: (reader: Reader) => T): T[] {
    const section = this.#sections.find((each) => each.id === id);
    return section ? new Reader(section.content).list(read) : [];
  }

  #names(): Map<number, string> {
    for (const { id, content } of this.#sections) {
      const reader = new Reader(content);
      if (id !== SECTION.custom || reader.sized().toString() !== "name") continue;
      while (!reader.done) {
        const [kind, part] = [reader.byte(), new Reader(reader.sized())];
        if (kind === FUNCTION_NAMES) return new Map(part.list(() => [part.integer(), part.sized().toString()]));
      }
    }
    throw new Error("the names of its functions were stripped");
  }
}

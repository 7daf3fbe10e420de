// Every rule of a policy, by the path at which `data` holds it.

import { dotted, type Parsed, type Rule } from "./ast.ts";

/** Null stands for a key that is not known until a call is judged. */
export type Path = (string | null)[];

export interface Definition {
  module: Parsed;
  rule: Rule;
  /** Such as `data.countersign`. */
  package: string;
  /** The first step of its head. */
  name: string;
}

export class Policy {
  readonly definitions: Definition[];
  readonly #byPath = new Map<string, Definition[]>();

  constructor(modules: Parsed[]) {
    this.definitions = modules.flatMap((module) =>
      (module.rules ?? []).map((rule) => ({
        module,
        rule,
        package: dotted(module.package.path),
        name: dotted(rule.head.ref.slice(0, 1)),
      })),
    );
    for (const definition of this.definitions) {
      const path = `${definition.package}.${definition.name}`;
      this.#byPath.set(path, [...(this.#byPath.get(path) ?? []), definition]);
    }
  }

  /** The definitions that a path leads into, and the steps left over. */
  find(path: Path): { definitions: Definition[]; rest: Path } | undefined {
    for (let length = path.length; length > 2; length--) {
      const definitions = this.#byPath.get(path.slice(0, length).join("."));
      if (definitions) return { definitions, rest: path.slice(length) };
    }
    return undefined;
  }

  /** Those that the team wrote. */
  get own(): Definition[] {
    return this.definitions.filter(({ module }) => !module.shipped);
  }
}

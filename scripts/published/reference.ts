// The text of docs/reference.md.

import type { TSchema } from "@sinclair/typebox";
import type { OpenApi } from "../../src/api/openapi/document.ts";
import { requiredOf } from "../../src/api/openapi/document.ts";
import { ERRORS } from "../../src/base/errors.ts";
import { Settings, VARIABLES } from "../../src/base/settings/settings.ts";

const code = (text: string): string => `\`${text}\``;

function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

function routeTables({ paths }: OpenApi): string[] {
  const groups = new Map<string, string[][]>();
  for (const [path, operations] of Object.entries(paths)) {
    for (const [method, { tags, summary, "x-roles": roles }] of Object.entries(operations)) {
      const row = [code(`${method.toUpperCase()} ${path}`), roles?.join(", ") ?? "no key", summary];
      groups.set(String(tags), [...(groups.get(String(tags)) ?? []), row]);
    }
  }
  return [...groups].flatMap(([group, rows]) => [`### ${group}`, table(["Route", "Roles", "Does"], rows)]);
}

function valuesOf(shape: TSchema): string {
  if (shape.enum) return shape.enum.map(code).join(", ");
  if (shape.type === "array") return "list";
  const bounded = shape.minimum !== undefined && shape.maximum !== undefined;
  return bounded ? `${shape.minimum} to ${shape.maximum}` : (shape.type ?? "any");
}

function settingRows(path: string, shape: TSchema, required = false): string[][] {
  const initial = shape.default === undefined || typeof shape.default === "object" ? "" : code(String(shape.default));
  const own = [code(path), valuesOf(shape), required ? "required" : initial, shape.description ?? ""];
  const inside = (suffix: string, inner: TSchema): string[][] => [
    ...(shape.description ? [own] : []),
    ...settingRows(path + suffix, inner),
  ];
  if (shape.additionalProperties?.properties) return inside(".NAME", shape.additionalProperties);
  if (shape.items?.properties) return inside("[]", shape.items);
  if (!shape.properties) return [own];
  return Object.entries<TSchema>(shape.properties).flatMap(([name, inner]) =>
    settingRows(path ? `${path}.${name}` : name, inner, requiredOf(shape).includes(name)),
  );
}

export function referenceOf(document: OpenApi): string {
  const head = ["Setting", "Takes", "Default", "Meaning"];
  const settings = settingRows("", Settings);
  const isLimit = ([name]: string[]): boolean => name?.startsWith("`limits.") ?? false;
  const variables = Object.entries(VARIABLES).map(([name, steps]) => {
    const setting = code(steps.join("."));
    return [code(name), setting, settings.find(([path]) => path === setting)?.[2] ?? ""];
  });
  const errors = Object.entries(ERRORS).map(([name, { status, retry, meaning }]) => {
    return [code(name), String(status), retry ? "yes" : "no", meaning];
  });
  const parts = [
    "# Reference",
    "`npm run schemas` writes this page from the code. Bodies, queries and replies are in `/openapi.json` and in\n" +
      "[`schemas/`](../schemas).",
    "## Routes",
    "A key is sent as `Authorization: Bearer KEY` and needs one of the route's roles. An admin may do all that an auditor may.",
    ...routeTables(document),
    "## Settings",
    "Settings come from the YAML or JSON file that `COUNTERSIGN_CONFIG` names, or from `countersign.yaml` if it is there.\n" +
      `In the file, \`\${NAME}\` stands for a variable. [\`schemas/settings.json\`](../schemas/settings.json) lets an editor check it.\n` +
      "Other spellings, such as `$NAME` and `~/`, are refused outside profiles and a server's command. So is a number that is\n" +
      "not in plain digits, such as `0012`: put quotes around it if it is text.\n" +
      "A setting marked required is needed only when the one that holds it is given.",
    table(
      head,
      settings.filter((row) => !isLimit(row)),
    ),
    "## Variables",
    "A variable wins over the file.",
    table(["Variable", "Sets", "Default"], variables),
    "## Limits",
    table(head, settings.filter(isLimit)),
    "## Error codes",
    "A refusal that a retry cannot change carries `x-should-retry: false`.",
    table(["Code", "Status", "Retry", "Meaning"], errors),
  ];
  return `${parts.join("\n\n")}\n`;
}

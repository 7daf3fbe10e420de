// `countersign freeze`, `unfreeze` and `freezes`

import { pathOf } from "../../api/client.ts";
import type { Freeze, FreezeRequest } from "../../approvals/freeze.ts";
import { CountersignError } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import { samePerson } from "../../identity/caller.ts";
import { printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

type Options = RemoteOptions & FreezeRequest;
type Target = Pick<Freeze, "scope" | "name">;

const PATH = "/v1/freezes";

function targetOf(options: Options): Target {
  const [scope, another] = (["principal", "profile", "tool"] as const).filter((each) => options[each] !== undefined);
  if (scope && !another) return { scope, name: options[scope] as string };
  throw new CountersignError("invalid_setting", "Name exactly one: a principal, --profile NAME or --tool NAME.");
}

const inWords = ({ scope, name }: Target): string => `The ${scope} ${visible(name)}`;

export async function freeze(options: Options): Promise<void> {
  const { scope, name } = targetOf(options);
  const client = await connect(options);
  const made = await client.post<Freeze>(PATH, { [scope]: name });
  if (options.json) printJson(made);
  else console.log(`${inWords(made)} is frozen. Its calls and live holds are blocked.`);
  if (scope !== "tool" || name.includes("*")) return;
  const seen = await client.list("/v1/receipts", { tool: name }, 1).catch(() => undefined);
  if (seen?.items.length === 0) console.error("No receipt names that tool. Check it with `countersign receipts list`.");
}

export async function unfreeze(options: Options): Promise<void> {
  const target = targetOf(options);
  const client = await connect(options);
  const found = (await client.list<Freeze>(PATH)).items.find(
    ({ scope, name }) =>
      scope === target.scope && (scope === "principal" ? samePerson(name, target.name) : name === target.name),
  );
  if (!found) throw new CountersignError("not_found", `${inWords(target)} is not frozen. See \`countersign freezes\`.`);
  const lifted = await client.send<Freeze>("DELETE", pathOf("freezes", found.id));
  if (options.json) printJson(lifted);
  else console.log(`${inWords(lifted)} is no longer frozen.`);
}

export async function list(options: RemoteOptions): Promise<void> {
  const page = await (await connect(options)).list<Freeze>(PATH);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return console.log("Nothing is frozen.");
  console.log(
    table(page.items, {
      scope: (each) => each.scope,
      name: (each) => each.name,
      by: (each) => each.by,
      since: (each) => each.created_at,
    }),
  );
}

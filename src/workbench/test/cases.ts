// Cases: a call, what surrounds it, and the verdict that it should get.

import { dirname, join } from "node:path";
import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Term } from "../../base/conditions.ts";
import { AnyObject, Closed, MapOf, OneOf, shapeReader, Timestamp } from "../../base/json/shape.ts";
import { invalidFile, readUserFile } from "../../base/settings/file.ts";
import { DEFAULT_FILE, loadProfiles } from "../../base/settings/load.ts";
import { Known, Markers, ProfileBinding, UserMessages } from "../../base/settings/profiles.ts";
import { Outcomes, Verdict } from "../../base/verdict.ts";
import { Action, Facts, PolicyInput } from "../../policy/input.ts";
import { listPolicyFiles } from "../folder.ts";

const { caller, request, doubts } = PolicyInput.properties;

const Amount = Type.Number({ minimum: 0, maximum: 1e29 });

const CaseContext = Type.Partial(
  Closed({
    messages: Type.Array(AnyObject()),
    memories: Type.Array(Type.String()),
    markers: Markers,
    bindings: MapOf(ProfileBinding),
    known: Known,
    user_messages: UserMessages,
    facts: Facts,
    lookups: AnyObject(),
    caller: Type.Partial(caller),
    request: Type.Partial(request),
    binding: Type.Partial(
      Closed({ ...Type.Omit(ProfileBinding, ["parameters"]).properties, source: OneOf(["request", "profile"]) }),
    ),
    action: Action,
    outcomes: Type.Partial(Outcomes),
    doubts,
    used: MapOf(Amount),
    time: Timestamp({ expected: "a time such as 2030-01-07T12:00:00Z" }),
  }),
);
export type CaseContext = Static<typeof CaseContext>;

const Call = Closed({
  name: Type.String({ minLength: 1 }),
  arguments: Type.Optional(Type.Union([AnyObject(), Type.String()], { expected: "an object, or its exact text" })),
});

const CaseInput = Closed({ call: Call, ...CaseContext.properties });
export type CaseInput = Static<typeof CaseInput>;

const TestCase = Closed({
  name: Type.String({ minLength: 1 }),
  ...CaseInput.properties,
  expect: Verdict,
  reasons: Type.Optional(Type.Array(Type.String())),
  approval: Type.Optional(Type.Array(Term)),
  charges: Type.Optional(
    Type.Array(Closed({ name: Type.String(), key: Type.Optional(Type.String()), amount: Type.Optional(Amount) })),
  ),
});

export interface TestCase extends Static<typeof TestCase> {
  file: string;
  /** `file:line:column`. */
  place: string;
}

const CaseFile = Closed({
  profile: Type.Optional(Type.String()),
  defaults: Type.Optional(CaseContext),
  cases: Type.Array(TestCase, { minItems: 1 }),
});

function readShaped<S extends TSchema>(path: string, shape: S): { value: Static<S>; locate(pointer: string): string } {
  const { value, locate } = readUserFile(path, { plainNumbers: true });
  const checked = shapeReader(shape).check(value);
  if (!checked.ok) throw invalidFile(checked.issues, locate);
  return { value: checked.value, locate };
}

/** The defaults that a profile gives, from the settings file beside the cases. */
function profileDefaults(path: string, name: string, locate: (pointer: string) => string): CaseContext {
  const { profiles } = loadProfiles(join(dirname(path), DEFAULT_FILE), process.env);
  const profile = Object.hasOwn(profiles, name) ? profiles[name] : undefined;
  if (!profile)
    throw invalidFile([{ pointer: "/profile", message: `is not in the ${DEFAULT_FILE} beside it` }], locate);
  const { bindings, known, markers, user_messages } = profile;
  return { bindings, known, markers, user_messages, caller: { profile: name } };
}

/** Every case of the folder. A field of a case replaces the whole field of `defaults`. */
export function readCases(dir: string): TestCase[] {
  const files = listPolicyFiles(dir).filter(({ kind }) => kind === "cases");
  return files.flatMap(({ path }) => {
    const { value, locate } = readShaped(path, CaseFile);
    const ofProfile = value.profile === undefined ? {} : profileDefaults(path, value.profile, locate);
    return value.cases.map((one, index) => ({
      ...ofProfile,
      ...value.defaults,
      ...one,
      file: path,
      place: locate(`/cases/${index}`),
    }));
  });
}

/** One case on its own, which needs no name and no expectation. */
export function readCaseInput(path: string): Partial<CaseInput> {
  return readShaped(path, Type.Partial(TestCase)).value;
}

// Cases: a call, what surrounds it, and the verdict that it should get.

import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { AnyObject, Closed, OneOf, shapeReader, Timestamp } from "../../base/json/shape.ts";
import { invalidFile, readUserFile } from "../../base/settings/file.ts";
import { Markers, ProfileBinding } from "../../base/settings/profiles.ts";
import { Outcomes, Verdict } from "../../base/verdict.ts";
import { Action, Facts, PolicyInput } from "../../policy/input.ts";
import { Term } from "../../policy/ruling.ts";
import { listPolicyFiles } from "../folder.ts";

const { caller, request, doubts } = PolicyInput.properties;

const Surroundings = Type.Partial(
  Closed({
    messages: Type.Array(AnyObject()),
    memories: Type.Array(Type.String()),
    markers: Markers,
    facts: Facts,
    caller: Type.Partial(caller),
    request: Type.Partial(request),
    binding: Type.Partial(
      Closed({ ...Type.Omit(ProfileBinding, ["parameters"]).properties, source: OneOf(["request", "profile"]) }),
    ),
    action: Action,
    outcomes: Type.Partial(Outcomes),
    doubts,
    time: Timestamp({ expected: "a time such as 2030-01-07T12:00:00Z" }),
  }),
);
export type Surroundings = Static<typeof Surroundings>;

const Call = Closed({
  name: Type.String({ minLength: 1 }),
  arguments: Type.Optional(Type.Union([AnyObject(), Type.String()], { expected: "an object, or its exact text" })),
});

const Trial = Closed({ call: Call, ...Surroundings.properties });
export type Trial = Static<typeof Trial>;

const Case = Closed({
  name: Type.String({ minLength: 1 }),
  ...Trial.properties,
  expect: Verdict,
  reasons: Type.Optional(Type.Array(Type.String())),
  approval: Type.Optional(Type.Array(Term)),
});

export interface Case extends Static<typeof Case> {
  file: string;
  /** `file:line:column`. */
  place: string;
}

const CaseFile = Closed({ defaults: Type.Optional(Surroundings), cases: Type.Array(Case, { minItems: 1 }) });

function readShaped<S extends TSchema>(path: string, shape: S): { value: Static<S>; locate(pointer: string): string } {
  const { value, locate } = readUserFile(path, { plainNumbers: true });
  const checked = shapeReader(shape).check(value);
  if (!checked.ok) throw invalidFile(checked.issues, locate);
  return { value: checked.value, locate };
}

/** Every case of the folder. A field of a case replaces the whole field of `defaults`. */
export function readCases(dir: string): Case[] {
  const files = listPolicyFiles(dir).filter(({ kind }) => kind === "cases");
  return files.flatMap(({ path }) => {
    const { value, locate } = readShaped(path, CaseFile);
    return value.cases.map((one, index) => ({
      ...value.defaults,
      ...one,
      file: path,
      place: locate(`/cases/${index}`),
    }));
  });
}

/** One case on its own, which needs no name and no expectation. */
export function readTrial(path: string): Partial<Trial> {
  return readShaped(path, Type.Partial(Case)).value;
}

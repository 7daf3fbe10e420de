import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { unpack } from "../../src/policy/archive.ts";
import { readRuling } from "../../src/policy/ruling.ts";
import { pack } from "../policy/archives.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { madeOf } from "./texts.ts";

allowLongRuns();

const path = madeOf([..."ab é.😀", "dir/"], 40).map((name) => `f${name}.json`);
const content = fc
  .tuple(fc.constantFrom(0, 1, 511, 512, 513), fc.nat(255))
  .map(([size, byte]) => Buffer.alloc(size, byte));
const files = fc.dictionary(path, content, { minKeys: 1, maxKeys: 3, noNullPrototype: true });

function filesOrRefusal(archive) {
  try {
    return Object.fromEntries(unpack(archive));
  } catch (error) {
    expect(error.code, error.stack).toBe("invalid_bundle");
    return undefined;
  }
}

test("an archive unpacks to its files, and a damaged download to the same or to a refusal", () => {
  const unpacks = (given, place, flip) => {
    const archive = pack(given);
    expect(filesOrRefusal(archive)).toEqual(given);
    const at = place % archive.length;
    expect(filesOrRefusal(archive.subarray(0, at))).toBeUndefined();
    archive[at] ^= flip;
    expect(filesOrRefusal(archive) ?? given).toEqual(given);
  };
  fc.assert(fc.property(files, fc.nat(), fc.nat(255), unpacks), runs(200));
});

test("a tar that was cut short before it was compressed loses no file unnoticed", () => {
  const unpacks = (given, place) => {
    const tar = gunzipSync(pack(given));
    const cut = tar.subarray(0, place % tar.length);
    expect(filesOrRefusal(gzipSync(cut)) ?? given).toEqual(given);
  };
  const place = fc.oneof(
    fc.nat(),
    fc.nat(16).map((blocks) => blocks * 512),
  );
  fc.assert(fc.property(files, place, unpacks), runs(200));
});

test("a tar with any byte changed is refused, or keeps every file's size", () => {
  const sizesOf = (found) => Object.values(found).map(({ length }) => length);
  const unpacks = (given, place, flip) => {
    const tar = gunzipSync(pack(given));
    tar[place % tar.length] ^= flip;
    expect(sizesOf(filesOrRefusal(gzipSync(tar)) ?? given)).toEqual(sizesOf(given));
  };
  fc.assert(fc.property(files, fc.nat(), fc.nat(255), unpacks), runs(300));
});

test("whatever the rules answer, no member of block is lost and none of the rest goes unreported", () => {
  const member = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.record({ quorum: fc.integer({ min: -1, max: 2 }) }));
  const set = fc.array(member, { maxLength: 3 });
  const reads = (decision) => {
    const { block, ask, act, approval, errors } = readRuling(decision);
    expect(block).toHaveLength(decision.block.length);
    const dropped = [decision.ask, decision.act, decision.approval].flat().length - [ask, act, approval].flat().length;
    expect(errors.filter((error) => !error.startsWith("block"))).toHaveLength(dropped);
  };
  fc.assert(fc.property(fc.record({ block: set, ask: set, act: set, approval: set }), reads), runs(500));
});

import { expect, test } from "vitest";
import { CountersignError } from "../../src/base/errors.ts";
import {
  afterFailedRelease,
  awaitsRelease,
  isProvisional,
  lostRace,
  Superseded,
} from "../../src/pipeline/settlement.ts";

test.each([
  // Mode, wait_seconds, the holds; then whether it awaits release, is provisional, and lost a race.
  ["enforce", 0, [], false, false, false],
  ["enforce", 30, [], false, false, false],
  ["enforce", 0, ["approved", "approved"], true, true, false],
  ["enforce", 0, ["approved", "pending"], false, true, false],
  ["enforce", 30, ["approved", "pending"], true, true, false],
  ["enforce", 30, ["pending", "blocked"], false, true, false],
  ["enforce", 30, ["denied", "expired"], false, false, false],
  ["enforce", 30, ["approved", "released"], false, true, true],
  ["hold", 0, ["approved"], false, false, false],
  ["hold", 30, ["pending"], true, true, false],
  ["hold", 30, ["released"], false, false, false],
])("%s with a wait of %i and holds that are %j", (mode, wait_seconds, statuses, ...expected) => {
  const decisions = [awaitsRelease, isProvisional, lostRace];
  expect(decisions.map((decide) => decide({ mode, wait_seconds }, statuses))).toEqual(expected);
});

const hangUp = new CountersignError("bad_request", "The caller hung up.");

test.each([
  ["the caller hung up", hangUp, "reply", "reply"],
  ["the rules failed", new CountersignError("judgement_failed", ""), "reply", "reply"],
  ["the hold changed", new CountersignError("invalid_state", ""), "wait", "reply"],
  ["a newer request waits", new Superseded(), "wait", "reply"],
  ["the gateway is overloaded", new CountersignError("overloaded", ""), "fail", "fail"],
  ["of another error with a like code", Object.assign(new Error(), { code: "invalid_state" }), "fail", "fail"],
])("a release that failed because %s", (_why, error, withTimeLeft, outOfTime) => {
  expect([true, false].map((timeLeft) => afterFailedRelease(error, hangUp, timeLeft))).toEqual([
    withTimeLeft,
    outOfTime,
  ]);
});

// The exit codes of commands.

import { type CountersignError, ERRORS } from "../base/errors.ts";

export const EXIT = {
  failed: 1,
  notAllowed: 2,
  notFound: 3,
  conflict: 4,
  unavailable: 5,
  stillPending: 6,
  willNotRun: 7,
} as const;

export function exitCodeOf({ code, status }: CountersignError): number {
  if (ERRORS[code].retry) return EXIT.unavailable;
  if (status === 401 || status === 403) return EXIT.notAllowed;
  if (status === 404) return EXIT.notFound;
  return status === 409 ? EXIT.conflict : EXIT.failed;
}

/** The seconds that a `Retry-After` header asks for, which it gives as a number or as a date. */
export function retryAfterSeconds(header: string | string[] | null | undefined): number | undefined {
  if (typeof header !== "string") return undefined;
  const seconds = /^\d+(\.\d+)?$/.test(header.trim()) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return seconds > 0 ? seconds : undefined;
}

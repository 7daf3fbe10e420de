// The fields in which providers repeat what the model wrote, token by token, its calls included.

import { isObject, type JsonObject } from "../../base/json/value.ts";

const TOKEN_FIELD =
  /logprob|probabilities|^(text|tokens?|(output|(output_)?token)_ids?|raw_\w+|generated_text|meta_info|__verbose)$/;

function isFilled(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(isFilled) : Boolean(value);
}

/** LiteLLM moves the fields that it does not know into an object of its own. */
function isTokenField(key: string, value: unknown): boolean {
  if (key === "provider_specific_fields") return isObject(value) && tokensIn(value) !== undefined;
  return TOKEN_FIELD.test(key) && isFilled(value);
}

/** The token fields of a completion, choice, message or delta that hold anything, or undefined. */
export function tokensIn(holder: JsonObject): JsonObject | undefined {
  let tokens: JsonObject | undefined;
  for (const key in holder) if (isTokenField(key, holder[key])) tokens = { ...tokens, [key]: holder[key] };
  return tokens;
}

/** They become null, since clients' schemas require `logprobs`. */
export function withoutTokens(holder: JsonObject): JsonObject {
  const rest = { ...holder };
  for (const key in tokensIn(holder)) rest[key] = null;
  return rest;
}

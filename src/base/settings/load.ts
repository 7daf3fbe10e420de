// Settings from the optional file and the environment, which wins.

import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { ValidationIssue } from "../errors.ts";
import { shapeReader } from "../json/shape.ts";
import { isObject, type JsonObject, pointerTo } from "../json/value.ts";
import { bindingConflicts } from "./bindings.ts";
import { invalidFile, readUserFile, type UserFile } from "./file.ts";
import { lookupConflicts } from "./lookups.ts";
import { mcpConflicts } from "./mcp.ts";
import { Settings, VARIABLES } from "./settings.ts";
import { upstreamConflicts } from "./upstreams.ts";

export type Environment = Record<string, string | undefined>;

export const DEFAULT_FILE = "countersign.yaml";
const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;
const SHORTEST_KEY = 16;
/** Paths in the file are relative to the file. */
const PATHS = new Set([
  "/data_dir",
  "/tls/cert",
  "/tls/key",
  "/rules/bundle",
  "/rules/shadow_bundle",
  "/rules/verification_key",
]);
const NAMED_PATHS = /^\/(mcp_servers\/[^/]+\/cwd|profiles\/[^/]+\/bundle)$/;
/** Variables as shells, Compose and templates write them. Taken as text, one would be a secret that anyone can guess. */
const FOREIGN_VARIABLE = /\$\{(?!\w+\})|\{\{.*\}\}|(^|\s)(\$(env:)?[A-Za-z_]\w*|\$\(.*\)|%\w+%)(\/|$)|^~\//;
/** Where such text can be meant: in the values of calls, and in what a shell is given. */
const FREE_TEXT = /^\/(profiles\/|mcp_servers\/[^/]+\/(command|args))/;

const reader = shapeReader(Settings, { coerce: true });

function expand(value: unknown, pointer: string, text: (value: string, pointer: string) => string): unknown {
  if (typeof value === "string") return text(value, pointer);
  if (Array.isArray(value)) return value.map((item, index) => expand(item, pointer + pointerTo(index), text));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [key, expand(member, pointer + pointerTo(key), text)]),
  );
}

function setAt(target: JsonObject, [key = "", ...rest]: string[], value: string): void {
  if (rest.length === 0) target[key] = value;
  else {
    target[key] ??= {};
    if (isObject(target[key])) setAt(target[key], rest, value);
  }
}

function conflicts(settings: Settings): ValidationIssue[] {
  const issues: ValidationIssue[] = [
    ...upstreamConflicts(settings),
    ...mcpConflicts(settings),
    ...lookupConflicts(settings.lookups),
    ...bindingConflicts(settings.profiles),
  ];
  if (settings.auth === "optional" && !LOOPBACK.test(settings.host)) {
    issues.push({ pointer: "/auth", message: `can be optional only on loopback, and host is ${settings.host}` });
  }
  if (settings.admin_key && settings.admin_key.length < SHORTEST_KEY && !LOOPBACK.test(settings.host)) {
    const message = `could be guessed, and host is ${settings.host}; use ${SHORTEST_KEY} characters or more`;
    issues.push({ pointer: "/admin_key", message });
  }
  if ((settings.oidc || settings.slack) && !settings.public_url && !LOOPBACK.test(settings.host)) {
    const message = "needs public_url, the address at which people reach the gateway";
    issues.push({ pointer: settings.oidc ? "/oidc" : "/slack", message });
  }
  if (settings.oidc && Object.values(settings.oidc.roles).flat().length === 0) {
    issues.push({ pointer: "/oidc/roles", message: "names no group, so nobody could sign in" });
  }
  return issues;
}

/** Checks settings given as a value, and fills in the defaults. */
export function parseSettings(value: unknown, locate: (pointer: string) => string = () => "settings"): Settings {
  const checked = reader.check(value);
  if (!checked.ok) throw invalidFile(checked.issues, locate);
  const issues = conflicts(checked.value);
  if (issues.length > 0) throw invalidFile(issues, locate);
  return checked.value;
}

export const settingsPath = (env: Environment): string | undefined =>
  env.COUNTERSIGN_CONFIG || (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);

/** An account number or a secret that lost its first character would be another. */
const readSettingsFile = (path: string): UserFile => readUserFile(path, { plainNumbers: true });

export function loadSettings(env: Environment): Settings {
  const path = settingsPath(env);
  return settingsIn(path === undefined ? undefined : readSettingsFile(path), path, env);
}

/** For commands that judge calls as a file's profiles would. Its other settings, and their variables, are not needed. */
export function loadProfiles(path: string, env: Environment): Pick<Settings, "profiles" | "limits"> {
  const { value, locate } = readSettingsFile(path);
  const { profiles, limits } = isObject(value) ? value : {};
  if (!isObject(profiles)) throw invalidFile([{ pointer: "/profiles", message: "must name a profile" }], locate);
  for (const profile of Object.values(profiles)) if (isObject(profile)) delete profile.mcp_servers;
  const others = Object.entries(env).filter(([name]) => !Object.hasOwn(VARIABLES, name));
  return settingsIn({ value: { profiles, limits }, locate }, path, Object.fromEntries(others));
}

function settingsIn(file: UserFile | undefined, path: string | undefined, env: Environment): Settings {
  const variables = Object.entries(VARIABLES).map(([name, steps]) => ({ name, steps, pointer: pointerTo(...steps) }));
  const overridden = (pointer: string): boolean =>
    variables.some((variable) => variable.pointer === pointer && env[variable.name]?.trim());
  const locate = (pointer: string): string => {
    const variable = variables.find((each) => each.pointer === pointer);
    if (variable && (overridden(pointer) || !file)) return variable.name;
    return file?.locate(pointer) ?? "settings";
  };

  const issues: ValidationIssue[] = [];
  const value = expand(file?.value ?? {}, "", (text, pointer) => {
    if (overridden(pointer)) return text;
    if (FOREIGN_VARIABLE.test(text) && !FREE_TEXT.test(pointer)) {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the file's own syntax
      issues.push({ pointer, message: "would be taken as it is written; write a variable as ${NAME}" });
    }
    const expanded = text.replace(/\$\{(\w+)\}/g, (_whole, name: string) => {
      if (!env[name]) issues.push({ pointer, message: `needs the variable ${name}, which is not set` });
      return env[name] ?? "";
    });
    return (PATHS.has(pointer) || NAMED_PATHS.test(pointer)) && !/^https?:|-----BEGIN/.test(expanded)
      ? resolve(dirname(path ?? "."), expanded)
      : expanded;
  });
  if (issues.length > 0) throw invalidFile(issues, locate);

  for (const { name, steps } of variables) {
    const text = env[name]?.trim();
    if (text && isObject(value)) setAt(value, steps, text);
  }
  return parseSettings(value, locate);
}

// The parts of the conformance run, by name.

import { agentCommands } from "./agent-commands.ts";
import { agentDojo } from "./agentdojo.ts";
import { airline } from "./airline.ts";
import { calls } from "./calls.ts";
import { draft } from "./draft.ts";
import { locomo } from "./locomo.ts";
import { messages } from "./messages.ts";
import { observe } from "./observe.ts";
import { openaiSchemas } from "./openai-schemas.ts";
import { providers } from "./providers.ts";
import { responses } from "./responses.ts";
import { schemaSuite } from "./schema-suite.ts";
import { sql } from "./sql.ts";
import { subscribe } from "./subscribe.ts";

export const PARTS = {
  providers,
  responses,
  messages,
  observe,
  "openai-schemas": openaiSchemas,
  calls,
  "schema-suite": schemaSuite,
  agentdojo: agentDojo,
  airline,
  draft,
  "agent-commands": agentCommands,
  sql,
  locomo,
  subscribe,
};

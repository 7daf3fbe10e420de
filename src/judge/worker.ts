// The entry of the sandbox's thread.

import { serveTasks } from "../base/sandbox/serve.ts";
import { type SchemaTasks, schemaTasks } from "../contract/schema/tasks.ts";
import { type RuleTasks, ruleTasks } from "../policy/tasks.ts";

export type JudgeTasks = SchemaTasks & RuleTasks;

serveTasks({ ...schemaTasks(), ...ruleTasks() });

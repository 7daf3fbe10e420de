// The entry of the sandbox's thread.

import { type SchemaTasks, schemaTasks } from "../contract/schema/tasks.ts";
import { type RuleTasks, ruleTasks } from "../policy/tasks.ts";
import { serveTasks } from "../sandbox/serve.ts";

export type JudgeTasks = SchemaTasks & RuleTasks;

serveTasks({ ...schemaTasks(), ...ruleTasks() });

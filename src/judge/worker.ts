// The entry of the sandbox's thread.

import { serveTasks } from "../base/sandbox/serve.ts";
import { type SchemaTasks, schemaTasks } from "../contract/schema/tasks.ts";
import { type RuleTasks, ruleTasks } from "../policy/evaluator.ts";
import { type ParserTasks, parserTasks } from "./parsers/registry.ts";

export type JudgeTasks = SchemaTasks & RuleTasks & ParserTasks;

serveTasks({ ...schemaTasks(), ...ruleTasks(), ...parserTasks() });

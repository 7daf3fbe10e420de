import { ruleTasks } from "../../dist/policy/tasks.js";
import { serveTasks } from "../../dist/sandbox/serve.js";

serveTasks(ruleTasks());

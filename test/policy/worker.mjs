import { serveTasks } from "../../dist/base/sandbox/serve.js";
import { ruleTasks } from "../../dist/policy/tasks.js";

serveTasks(ruleTasks());

import { serveTasks } from "../../dist/base/sandbox/serve.js";
import { ruleTasks } from "../../dist/policy/evaluator.js";

serveTasks(ruleTasks());

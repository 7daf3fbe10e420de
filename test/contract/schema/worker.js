import { schemaTasks } from "../../../dist/contract/schema/tasks.js";
import { serveTasks } from "../../../dist/sandbox/serve.js";

serveTasks(schemaTasks());

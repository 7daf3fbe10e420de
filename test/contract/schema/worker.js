import { serveTasks } from "../../../dist/base/sandbox/serve.js";
import { schemaTasks } from "../../../dist/contract/schema/tasks.js";

serveTasks(schemaTasks());

import { workerData } from "node:worker_threads";
import Database from "better-sqlite3";
import { serveTasks } from "../workers/serve-tasks.js";
import { checkPart } from "./integrity.js";

const db = new Database(workerData as string, { readonly: true, timeout: 2000 });

const tasks = {
  check: (after: number): number | null => checkPart(db, after),
  close: (): void => void db.close(),
};

export type IntegrityTasks = typeof tasks;

serveTasks(tasks);

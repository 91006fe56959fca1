import { workerData } from "node:worker_threads";
import Database from "better-sqlite3";
import { serveTasks } from "../workers/serve-tasks.js";

const db = new Database(workerData as string, { fileMustExist: true, timeout: 2000 });
db.pragma("synchronous = NORMAL");

const tasks = {
  checkpoint(_: null): null {
    db.pragma("wal_checkpoint(PASSIVE)");
    return null;
  },
  close: (): void => void db.close(),
};

export type CheckpointTasks = typeof tasks;

serveTasks(tasks);

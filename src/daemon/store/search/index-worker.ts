import { workerData } from "node:worker_threads";
import { lowerPriority, serveTasks } from "../workers/serve-tasks.js";
import { IndexWriter } from "./index-writer.js";
import { openStore } from "./message-reader.js";
import { SharedFlag, type WorkerData } from "./worker-data.js";

const { storePath, indexPath, retainBytes, storeDamaged } = workerData as WorkerData;

lowerPriority();
serveTasks(new IndexWriter(openStore(storePath), indexPath, retainBytes, new SharedFlag(storeDamaged).set));

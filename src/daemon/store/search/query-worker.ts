import { workerData } from "node:worker_threads";
import { lowerPriority, type Steps, serveTasks } from "../workers/serve-tasks.js";
import type { FoldedPageQuery } from "./folded-page.js";
import { type IndexFailure, IndexReader } from "./index-reader.js";
import type { FirstUnseenQuery, MarksQuery } from "./log-walker.js";
import { openStore } from "./message-reader.js";
import type { PageQuery } from "./page-finder.js";
import { type FirstPositionQuery, Queries, type SendersQuery } from "./queries.js";
import type { LastReadQuery, UnreadQuery } from "./unread.js";
import { SharedFlag, type WorkerData } from "./worker-data.js";

const { storePath, indexPath, indexReadable, storeDamaged } = workerData as WorkerData;
const db = openStore(storePath);
const index = new IndexReader(indexPath, new SharedFlag(indexReadable));
const queries = new Queries(db, new SharedFlag(storeDamaged).set, index);

const tasks = {
  *page(query: PageQuery): Steps<{ positions: number[]; failure: IndexFailure | undefined }> {
    const positions = yield* queries.page(query);
    return { positions, failure: index.takeFailure() };
  },
  foldedPage: (query: FoldedPageQuery) => queries.foldedPage(query),
  unread: (query: UnreadQuery) => queries.unread(query),
  lastRead: (query: LastReadQuery) => queries.lastRead(query),
  firstPosition: (query: FirstPositionQuery) => queries.firstPosition(query),
  senders: (query: SendersQuery) => queries.senders(query),
  marks: (query: MarksQuery) => queries.logs.marks(query),
  firstUnseen: (query: FirstUnseenQuery) => queries.logs.firstUnseen(query),
  closeIndex: (_: null): void => index.close(),
  close(): void {
    index.close();
    db.close();
  },
};

export type QueryTasks = typeof tasks;

lowerPriority();
serveTasks(tasks);

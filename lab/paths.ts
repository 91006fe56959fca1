import { createRequire } from "node:module";
import { dirname } from "node:path";

/** The project's root, whether this file runs from its source or from dist/. */
export const checkout = dirname(createRequire(import.meta.url).resolve("rdma-chat/package.json"));

export const nodeFolder = dirname(process.execPath);

/** Short, because a guest looks into every folder through a slow file share. */
export const searchPath = `${nodeFolder}:/usr/sbin:/usr/bin:/sbin:/bin`;

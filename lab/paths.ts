import { createRequire } from "node:module";
import { dirname } from "node:path";

/** The project's root, whether this file runs from its source or from dist/. */
export const checkout = dirname(createRequire(import.meta.url).resolve("rdma-chat/package.json"));

export const nodeFolder = dirname(process.execPath);

/** The PATH is short because a guest searches every folder in it through a slow file share. */
export const searchPath = `${nodeFolder}:/usr/sbin:/usr/bin:/sbin:/bin`;

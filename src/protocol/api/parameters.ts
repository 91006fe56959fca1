import { z } from "zod";
import { limits } from "../../limits.js";

// The parameters that several groups of methods take.

export const target = z.string().max(512);
export const id = z.string().max(64);
export const onceKey = z.string().min(1).max(limits.onceKeyLength);
export const title = z.string().min(1).max(limits.titleLength).optional();
export const tags = z.array(z.string().min(1).max(limits.tagLength)).max(limits.tagsPerMessage).optional();

import { kernelFolder } from "../../lab/image.js";
import { startLab } from "../../lab/lab.js";

/** Boots the one lab that all files of the `lab` project share. */
export default async function setup(project) {
  const addresses = process.env.RDMA_LAB_ADDRESS?.split(/[\s,]+/).filter(Boolean) ?? [];
  if (addresses.length === 0) kernelFolder("siw");
  const lab = await startLab({ guests: Number(process.env.RDMA_LAB_GUESTS || 3), addresses });
  project.provide("lab", lab.plan);
  return lab.stop;
}

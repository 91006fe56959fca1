import { accessSync, constants, readdirSync } from "node:fs";
import { addon } from "./addon.js";
import { RdmaError, type UnavailableCode } from "./errors.js";

export const DEVICE_FILES = "/dev/infiniband";

export type Availability = { ok: true } | { ok: false; code: UnavailableCode; message: string };

function listFolder(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

function accessError(name: string): string | undefined {
  try {
    accessSync(`${DEVICE_FILES}/${name}`, constants.R_OK | constants.W_OK);
    return undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
}

let providerFound = false;

/** Throws unless RDMA can be used. Call it before librdmacm, which waits 5 s for a missing device file. */
export function requireRdma(): void {
  try {
    addon();
  } catch (error) {
    // A build without RDMA is reported first, because adding a device would not help. Missing libraries are
    // normal on a machine without a device, so they are reported later.
    if ((error as RdmaError).code === "ENOTBUILT") throw error;
  }
  // libibverbs honours the same variable.
  const devices = listFolder(`${process.env.SYSFS_PATH || "/sys"}/class/infiniband`);
  if (devices.length === 0) {
    throw new RdmaError(
      "ENODEV",
      "This machine has no RDMA device. Load the adapter's driver, or make a software device with " +
        "`sudo rdma link add rxe0 type rxe netdev INTERFACE`.",
    );
  }
  const cmError = accessError("rdma_cm");
  const verbsFiles = listFolder(DEVICE_FILES).filter((name) => name.startsWith("uverbs"));
  if (cmError === "ENOENT" || (cmError === undefined && verbsFiles.length === 0)) {
    throw new RdmaError(
      "ENODEVFILE",
      `${DEVICE_FILES}/${cmError ? "rdma_cm" : "uverbs*"} is missing. Run \`sudo modprobe -a rdma_ucm ib_uverbs\`. ` +
        `A container needs \`--device ${DEVICE_FILES}\`.`,
    );
  }
  if (cmError !== undefined || verbsFiles.every(accessError)) {
    throw new RdmaError(
      "EACCES",
      `This user has no permission to open ${DEVICE_FILES}. Install rdma-core, whose udev rules allow it, ` +
        `or run \`sudo chmod a+rw ${DEVICE_FILES}/rdma_cm ${DEVICE_FILES}/uverbs*\`.`,
    );
  }
  providerFound ||= addon().countDevices() > 0;
  if (!providerFound) {
    throw new RdmaError(
      "ENOPROVIDER",
      `libibverbs has no provider library for ${devices.join(", ")}. ` +
        "Install ibverbs-providers (apt) or libibverbs (dnf), and start this program again.",
    );
  }
}

/** Whether RDMA can be used right now, and if not, why. It opens no device, so it is cheap to ask again. */
export function availability(): Availability {
  try {
    requireRdma();
    return { ok: true };
  } catch (error) {
    const { code, message } = error as RdmaError;
    return { ok: false, code: code as UnavailableCode, message };
  }
}

import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { planOnAdapter } from "./adapter.js";
import { boot } from "./boot.js";
import { Guest, type GuestPlan } from "./guest.js";
import { kernelFolder, type Provider } from "./image.js";
import { RunFolder } from "./run-folder.js";

/** All that another process needs to use a running lab. */
export interface LabPlan {
  shared: string;
  guests: GuestPlan[];
}

export interface LabOptions {
  guests?: number;
  provider?: Provider;
  systemd?: boolean;
  /** The absolute path of an image from `makeDisk`, which guest 1 mounts. */
  disk?: string;
  /** Addresses of this machine's own adapters, to use in place of emulated guests. */
  addresses?: string[];
}

export class Lab {
  readonly plan: LabPlan;
  readonly guests: Guest[];
  /** A folder with the same path and content on the host and on every guest. */
  readonly shared: string;
  readonly emulated: boolean;

  constructor(plan: LabPlan) {
    this.plan = plan;
    this.shared = plan.shared;
    this.guests = plan.guests.map((guest) => new Guest(guest, plan.shared));
    this.emulated = plan.guests.every((guest) => guest.ssh !== null);
  }

  /** Replaces every guest's RDMA device with one of that kind. */
  async setProvider(provider: Provider): Promise<void> {
    if (provider === "siw") copyFileSync(join(kernelFolder("siw"), "siw.ko"), join(this.shared, ".siw.ko"));
    await Promise.all(this.guests.map((guest) => guest.switchDevice(provider)));
  }

  /** Makes systemd process 1 of these guests, for the rest of this boot. */
  async startSystemd(guests = this.guests): Promise<void> {
    if (!this.emulated) throw new Error("systemd is started on emulated guests only");
    const script = `[ -d /run/systemd/system ] || kill -USR1 1
      until systemctl is-active --quiet multi-user.target 2>/dev/null; do sleep 0.5; done`;
    await Promise.all(guests.map((guest) => guest.run(script)));
  }
}

/** Boots a lab. It ends with `stop`, or with this process. Either kills QEMU outright, as a power cut would. */
export async function startLab(options: LabOptions = {}): Promise<Lab & { stop(): Promise<void> }> {
  const { guests = 2, provider = "rxe", systemd = false, addresses = [], disk } = options;
  const folder = new RunFolder();
  try {
    // This comes before any guest boots, because building siw may fetch a newer kernel.
    if (addresses.length === 0) kernelFolder(provider);
    const plans = addresses.length > 0 ? planOnAdapter(addresses, guests) : await boot(folder, guests, disk);
    const lab = new Lab({ shared: folder.shared, guests: plans });
    if (provider !== "rxe") await lab.setProvider(provider);
    if (systemd) await lab.startSystemd();
    return Object.assign(lab, { stop: () => folder.close() });
  } catch (error) {
    await folder.close();
    throw error;
  }
}

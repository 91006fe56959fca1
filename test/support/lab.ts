import { afterAll, afterEach, beforeAll, beforeEach, inject, test } from "vitest";
import { Lab } from "../../lab/lab.js";

export type { Guest } from "../../lab/guest.js";
export type { GuestProcess } from "../../lab/process.js";
export { quote } from "../../lab/shell.js";

/** What a test starts or breaks on a guest is undone after it; what `beforeAll` does, after the file. */
export const lab = new Lab(inject("lab"));

const closeScopes = async () => {
  await Promise.all(lab.guests.map((guest) => guest.closeScope()));
};
beforeEach(() => {
  for (const guest of lab.guests) guest.openScope();
});
afterEach(closeScopes);
afterAll(closeScopes);

/** True on a real adapter, where tests that need faults, root or separate hosts are left out. Never under CI. */
export const skipsLabOnly = !lab.emulated && !process.env.CI;

export const labOnly = test.skipIf(skipsLabOnly);

/** Runs the enclosing file or `describe` on that provider. A real adapter stays what it is. */
export function useProvider(provider: "rxe" | "siw") {
  if (!lab.emulated) return;
  beforeAll(() => {
    // Another hook's failure can skip the `afterAll` below, and later files must not inherit this provider.
    for (const guest of lab.guests) guest.undoLater("/run/lab/device.sh add rxe");
    return lab.setProvider(provider);
  });
  afterAll(() => lab.setProvider("rxe"));
}

import { BaseSequencer } from "vitest/node";

/** systemd stays process 1 of a guest once started, so its file goes last and the others meet a fresh lab. */
export class SystemdLast extends BaseSequencer {
  override async sort(files) {
    const isSystemd = ({ moduleId }) => Number(moduleId.endsWith("test/lab/service.test.ts"));
    return (await super.sort(files)).sort((a, b) => isSystemd(a) - isSystemd(b));
  }
}

import { BaseSequencer } from "vitest/node";

const systemdFiles = ["test/lab/service.test.ts", "test/lab/rollout.test.ts"];

/** systemd stays process 1 of a guest once started, so its files go last and the others meet a fresh lab. */
export class SystemdLast extends BaseSequencer {
  override async sort(files) {
    const place = ({ moduleId }) => systemdFiles.findIndex((file) => moduleId.endsWith(file));
    return (await super.sort(files)).sort((a, b) => place(a) - place(b));
  }
}

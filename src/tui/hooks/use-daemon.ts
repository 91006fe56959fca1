import { useEffect } from "react";
import type { DaemonSync } from "../effects/daemon-sync.js";
import { type EffectRunner, isDaemonEffect } from "../effects/effect-runner.js";
import { useModel } from "./use-model.js";

/** Fetches what the window needs from the daemon, and carries out what the user asks of it. */
export function useDaemon(sync: DaemonSync, runner: EffectRunner): void {
  const model = useModel();
  useEffect(() => sync.follow(), [sync]);
  useEffect(
    () => model.onEffect((effect) => isDaemonEffect(effect) && runner.start(effect)),
    [model, runner],
  );
}

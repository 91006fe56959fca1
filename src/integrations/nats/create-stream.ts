import { type JetStreamManager, StorageType, type StreamInfo } from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";
import { messageOf } from "../../errors.js";
import { formatBytes } from "../../text/units.js";
import type { BridgeLogger } from "./logger.js";
import { apiCodes, explainRefusal, hasCode, Refusal } from "./refusals.js";

const maxAgeMs = 30 * 86_400_000;
const maxReservedBytes = 2 ** 30;
const clusterReplicas = 3;
/** The servers of a cluster that is starting get this long to join, before the stream is made with fewer replicas. */
const joinWaitMs = 5000;

const cannotPlace = (error: unknown) =>
  hasCode(error, apiCodes.noPeers, apiCodes.noResources, apiCodes.notClustered, apiCodes.noTier);

/** Creates a stream with as many replicas, and as much room, as the servers and the account allow. */
export class StreamCreator {
  private tooFewSinceMs: number | undefined;

  constructor(
    private readonly manager: JetStreamManager,
    private readonly options: { replicas: number | undefined; logger: BridgeLogger },
  ) {}

  async create(name: string, isClustered: boolean): Promise<StreamInfo> {
    const wanted = this.options.replicas ?? (isClustered ? clusterReplicas : 1);
    // A client cannot ask how many servers have JetStream, so it learns that from what is refused.
    for (let replicas = wanted; ; replicas--) {
      try {
        const stream = await this.add(name, replicas);
        this.tooFewSinceMs = undefined;
        this.logCreation(stream, wanted);
        return stream;
      } catch (error) {
        const problem = `the stream ${name} could not be created with ${countOf(replicas)}`;
        if (!cannotPlace(error)) throw explainRefusal(problem, error);
        if (this.options.replicas !== undefined || replicas === 1) {
          const remedy = replicas > 1 ? "Start more servers, or lower --replicas" : undefined;
          throw new Refusal(problem, error, remedy);
        }
        this.tooFewSinceMs ??= performance.now();
        if (performance.now() - this.tooFewSinceMs < joinWaitMs)
          throw new Error(
            `${problem} (${messageOf(error)}), so it will have fewer unless another server joins`,
          );
      }
    }
  }

  private async add(name: string, replicas: number): Promise<StreamInfo> {
    // The duplicate window is left to the server, whose default of two minutes follows any lower limit.
    const config = {
      name,
      description: "Rooms shared by rdma-chat bridges",
      subjects: [`${name}.>`],
      storage: StorageType.File,
      num_replicas: replicas,
      max_age: nanos(maxAgeMs),
    };
    try {
      return await this.manager.streams.add(config);
    } catch (error) {
      if (!hasCode(error, apiCodes.maxBytesRequired)) throw error;
      return this.manager.streams.add({ ...config, max_bytes: await this.bytesToReserve(replicas) });
    }
  }

  /** Leaves half of the account's free storage to its other streams. */
  private async bytesToReserve(replicas: number): Promise<number> {
    const account = await this.manager.getAccountInfo();
    const { limits, storage } =
      Object.entries(account.tiers ?? {}).find(([tier]) => tier === `R${replicas}`)?.[1] ?? account;
    const caps = [
      limits.storage_max_stream_bytes,
      Math.floor((limits.max_storage - storage) / (2 * replicas)),
    ];
    return Math.min(maxReservedBytes, ...caps.filter((bytes) => bytes > 0));
  }

  private logCreation({ config }: StreamInfo, wanted: number): void {
    const { name, num_replicas: replicas, max_bytes: bytes } = config;
    const sentences = [
      `Created the stream ${name} with ${countOf(replicas)}.`,
      bytes > 0 && `The account requires a size limit, so it keeps the newest ${formatBytes(bytes)}.`,
      replicas < wanted &&
        `NATS could not place ${wanted}. Once it can, run \`nats stream edit ${name} --replicas ${wanted}\`.`,
    ];
    const level = replicas < wanted ? "warn" : "info";
    this.options.logger({ level, event: "stream-made", msg: sentences.filter(Boolean).join(" ") });
  }
}

function countOf(replicas: number): string {
  return `${replicas} ${replicas === 1 ? "replica" : "replicas"}`;
}

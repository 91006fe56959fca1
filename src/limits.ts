const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;

/** Every bound on what comes from outside. docs/limits.md explains each, and a test keeps it true. */
export const limits = {
  textBytes: MiB,
  /** JSON may spend six bytes on one byte of text. */
  requestBytes: 8 * MiB,
  frameBytes: 8 * MiB,
  frameEntries: 65_536,
  /** Release 0.1.0 rejects an entry that is past either of these two, so they can never be raised. */
  extraLength: 16_384,
  entryKind: 255,
  helloBytes: 16 * KiB,
  jsonDepth: 16,

  nodeNameLength: 63,
  userNameLength: 64,
  roomNameLength: 64,
  onceKeyLength: 256,
  fileNameBytes: 255,
  searchLength: 1024,

  clients: 4096,
  clientsPerUser: 512,
  requestsInFlight: 1024,
  bufferedBytesPerUser: 128 * MiB,
  subscriptionsPerClient: 16,
  targetsPerSubscription: 256,
  pageMessages: 1000,
  pageBytes: 4 * MiB,
  queriesPerUser: 512,
  waitNodes: 4096,
  conversationsPerUser: 10_000,
  onceKeysPerUser: 2_000_000,

  links: 2048,
  handshakes: 512,
  handshakesPerAddress: 64,
  handshakeMs: 15_000,
  linkBacklogBytes: 32 * MiB,
  nodes: 16_384,
  logs: 1_000_000,
  addressesPerNode: 16,
  peoplePerNode: 512,
  relayHops: 32,

  configFileBytes: 16 * MiB,
  configLineLength: 64 * KiB,
  keys: 16,
  keyBytes: 256,
  metricsConnections: 32,
  bridgeRooms: 128,

  fileBytes: 2 * GiB,
  fileChunkBytes: MiB,
  uploadsPerUser: 16,
  fetches: 64,
  /** Of the store, and of the space for files. */
  userSharePercent: 50,
} as const;

export const defaultPort = 7471;
export const defaultWaitMs = 30_000;
export const onceKeptMs = 24 * 60 * 60 * 1000;
/** The longest delay that a Node timer takes. */
export const longestTimerMs = 2 ** 31 - 1;

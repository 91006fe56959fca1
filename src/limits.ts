const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;
const dayMs = 24 * 3_600_000;

/** The limits on every input. docs/limits.md explains each one, and a test checks that the two agree. */
export const limits = {
  textBytes: MiB,
  /** A request or a frame must fit the largest text, and JSON can take six bytes to escape one byte of it. */
  requestBytes: 8 * MiB,
  frameBytes: 8 * MiB,
  frameEntries: 65_536,
  /** Release 0.1.0 rejects an entry that exceeds either of these two limits, so they can never be raised. */
  extraLength: 16_384,
  entryKind: 255,
  helloBytes: 16 * KiB,
  jsonDepth: 16,
  jsonValues: 16_384,
  batchRequests: 1000,
  textsPerSend: 1000,

  nodeNameLength: 63,
  userNameLength: 64,
  roomNameLength: 64,
  /** Release 0.1.0 must be able to read `%GROUP` as a user's name, so this can never be raised. */
  groupNameLength: 63,
  onceKeyLength: 256,
  fileNameBytes: 255,
  searchLength: 1024,
  matchMs: 1000,
  titleLength: 1024,
  tagsPerMessage: 32,
  tagLength: 128,
  topicLength: 1024,
  emojiLength: 64,
  emojiPerUser: 32,
  reactionsPerMessage: 2000,
  sendersPerQuery: 256,

  highlightWords: 100,
  highlightLength: 64,
  ignoredSenders: 256,
  markerLogs: 2048,
  seenMentions: 1000,
  preferenceChangesPerMinute: 1200,

  clients: 4096,
  clientsPerUser: 512,
  requestsInFlight: 1024,
  requestsInFlightPerUser: 2048,
  waitsPerUser: 8192,
  pagesPerUser: 8,
  bufferedBytesPerUser: 64 * MiB,
  stalledClientMs: 5000,
  subscriptionsPerClient: 16,
  targetsPerSubscription: 256,
  positionLogs: 10_000,
  servers: 16,
  unansweredSends: 100_000,
  tokenFileBytes: 4 * KiB,
  pageMessages: 1000,
  foldedRun: 10,
  pageBytes: 4 * MiB,
  queriesPerUser: 512,
  waitNodes: 4096,
  conversationsPerUser: 10_000,
  onceKeysPerUser: 2_000_000,

  lookupThreads: 8,
  groupLookupMs: 2000,
  groupLookupsPerUser: 16,
  membershipMs: 30_000,

  tokenLifeMs: 3650 * 24 * 60 * 60 * 1000,
  targetsPerToken: 16,
  tokenLabelLength: 128,
  pageTokens: 1000,
  remoteHandshakes: 512,
  remoteHandshakesPerAddress: 256,
  remoteSilenceMs: 30_000,

  links: 2048,
  handshakes: 512,
  handshakesPerAddress: 64,
  handshakeMs: 15_000,
  linkBacklogBytes: 32 * MiB,
  nodes: 16_384,
  logs: 1_000_000,
  tombstones: 100_000,
  starts: 10_000,
  addressesPerNode: 16,
  peoplePerNode: 512,
  relayHops: 32,

  modelConfigBytes: MiB,
  modelFileBytes: 128 * MiB,
  modelNodes: 16_384,
  modelSwitches: 2048,
  modelLinks: 65_536,
  modelFlows: 2_000_000,
  modelFlowBytes: 1024 * GiB,
  modelPackets: 10_000_000_000,
  modelPacketsInFlight: 6_000_000,
  modelSeconds: 100_000,

  sharedKeyLength: 512,
  sharedValueBytes: 64 * KiB,
  sharedRecordsPerUser: 1024,
  sharedBytesPerUser: 2 * MiB,
  sharedBytes: 64 * MiB,
  sharedBytesPerSpace: 4 * MiB,
  sharedBytesFromPeers: 192 * MiB,

  heartbeatsPerUser: 4096,
  heartbeatNameLength: 200,
  shortestHeartbeatMs: 1000,
  longestHeartbeatMs: 366 * dayMs,
  beatsPerMinute: 12_000,
  scheduledPerUser: 10_000,
  scheduledBytesPerUser: 16 * MiB,
  scheduleAheadMs: 366 * dayMs,
  progressFrameLength: 1000,

  forwardQueueBytes: 32 * MiB,
  forwardRequestMs: 30_000,
  forwardCommandMs: 60_000,
  forwardUrlBytes: 8 * KiB,
  retryAfterMs: dayMs,
  httpConnections: 1024,
  httpHeaderBytes: 32 * KiB,
  httpHeadersMs: 10_000,
  httpIdleMs: 60_000,
  httpRequestMs: 3_600_000,
  httpJsonBytes: 8 * MiB,
  alertsPerMessage: 50,

  blockedUsers: 10_000,
  blockMs: 3650 * 24 * 3_600_000,
  adminIds: 1000,
  forgottenNodes: 16_384,
  rateDelayMs: 10_000,
  adminRows: 10_000,
  adminLogLines: 1000,
  adminSubjectLength: 256,

  configFileBytes: 16 * MiB,
  configLineLength: 64 * KiB,
  keys: 16,
  keyBytes: 256,
  metricsConnections: 32,
  bridgeRooms: 128,

  adapterReadMs: 2000,
  adapterFailures: 3,
  adapterFirstRestMs: 30_000,
  adapterLongestRestMs: 3_600_000,
  readersPerFolder: 4,
  adapterReaders: 128,
  readerIdleMs: 2000,
  portsAgeMs: 300_000,

  fabricNodes: 4096,
  fabricPorts: 128,
  fabricCounters: 10_000,
  fabricSilenceMs: 5000,
  sweepMs: 3_600_000,
  sweepLeaseMs: 20_000,
  sweepConnections: 64,
  allPairsPorts: 128,
  localSweepPartners: 8,
  localSweepsServed: 32,
  localSweepEveryMs: 10_000,

  fileBytes: 2 * GiB,
  fileChunkBytes: MiB,
  uploadsPerUser: 16,
  fetches: 64,
  /** How much of the store, and of the space for files, one user may fill. */
  userSharePercent: 50,
} as const;

export const defaultPort = 7471;
export const defaultWaitMs = 30_000;
export const defaultTokenLifeMs = 30 * 24 * 60 * 60 * 1000;
/** TCP starts to probe a remote client's connection once it has been idle for this long. */
export const remoteIdleMs = 20_000;
export const defaultServerTimeoutMs = 15_000;
export const defaultSweepMs = 300_000;
export const onceKeptMs = 24 * 60 * 60 * 1000;
/** The longest delay that a Node timer accepts. */
export const longestTimerMs = 2 ** 31 - 1;

/** Clients put about this much text in one send. It is quick to commit, and goes to peers straight from memory. */
export const batchLength = 64 * 1024;

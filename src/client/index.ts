export { ChatError, type ErrorCode } from "../errors.js";
export type { Method, Params, Result, Topic, WaitFor } from "../protocol/api/methods.js";
export type { Conversation, Peer, Person, Status, Transport } from "../protocol/api/results.js";
export type { TokenInfo } from "../protocol/api/tokens.js";
export type { FileInfo, Level, Message } from "../protocol/model/message.js";
export type { Position } from "../protocol/model/position.js";
export { type Client, type ClientEvents, type ConnectOptions, connect, type SendOptions } from "./client.js";
export type { SubscribeOptions, Subscription } from "./subscription.js";
export type { DownloadOptions, DownloadProgress, UploadOptions } from "./transfer.js";

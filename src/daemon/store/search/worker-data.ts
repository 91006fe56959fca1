/** A boolean that the main thread and the workers share. Pass `cell` to a worker, which wraps it again. */
export class SharedFlag {
  constructor(readonly cell: Int32Array = new Int32Array(new SharedArrayBuffer(4))) {}

  get isSet(): boolean {
    return Atomics.load(this.cell, 0) === 1;
  }

  readonly set = (): void => void Atomics.store(this.cell, 0, 1);

  /** Returns whether it was set. */
  clear(): boolean {
    return Atomics.exchange(this.cell, 0, 0) === 1;
  }
}

export interface WorkerData {
  storePath: string;
  indexPath: string;
  retainBytes: number;
  /** The flag that lets the query worker read the index. The main thread clears it before it deletes the files. */
  indexReadable: Int32Array;
  /** The flag that a worker sets when it meets a damaged page in the store. */
  storeDamaged: Int32Array;
}

/** What all of a client's requests to tablet servers share. */
export class Session {
  /** The latest hybrid time that a server has told us, as its 8 bytes. Passing it on keeps our calls in order across servers. */
  latest: Buffer | undefined = undefined;
  /** Most clusters never look at a token, so none is sent until a server asks. */
  needsTokens = false;
  readonly clientId: string = crypto.randomUUID().replaceAll('-', '');
  readonly #unfinished = new Set<number>();
  #nextSequence = 0;
  #firstUnfinished = 0;

  /** Servers forget the outcomes of writes below this. */
  get firstUnfinished(): number {
    return this.#firstUnfinished;
  }

  observe(time: Buffer | undefined): void {
    if (time === undefined) return;
    const latest = (this.latest ??= Buffer.alloc(8));
    let at = 7;
    while (at > 0 && time[at] === latest[at]) at--;
    if ((time[at] as number) > (latest[at] as number)) for (; at >= 0; at--) latest[at] = time[at] as number;
  }

  beginWrite(): number {
    this.#unfinished.add(this.#nextSequence);
    return this.#nextSequence++;
  }

  endWrite(sequence: number): void {
    this.#unfinished.delete(sequence);
    while (this.#firstUnfinished < this.#nextSequence && !this.#unfinished.has(this.#firstUnfinished)) {
      this.#firstUnfinished++;
    }
  }
}

/** The tablet that a request is for. */
export interface Target {
  readonly session: Session;
  readonly id: Uint8Array;
  /** The table's authorization, if the cluster wants it. */
  readonly token: Uint8Array | undefined;
}

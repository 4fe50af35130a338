import { channel } from 'node:diagnostics_channel';
import { detached } from './time.js';

/** Why the pool closed a connection. */
export type DestroyReason = 'invalid' | 'requested' | 'idle' | 'surplus' | 'expired' | 'cleared' | 'late' | 'closed';

export type EventBody =
  | { type: 'created' }
  /** `cause` is set when the `destroy` hook threw or timed out. */
  | { type: 'destroyed'; reason: DestroyReason; cause?: unknown }
  | { type: 'invalid'; cause: unknown }
  | { type: 'connectFailed'; cause: unknown }
  /** `stalled`: every connection was in use and no lease came back meanwhile. `stack` is where the holders borrowed. */
  | { type: 'timeout'; timeoutMs: number; stalled?: true; stack?: string }
  | { type: 'queueFull' }
  | { type: 'leak'; heldMs: number; stack?: string }
  | { type: 'down'; cause: unknown }
  | { type: 'up' }
  /** A cluster stopped sending callers to a node; `restored` says that it takes them again. */
  | { type: 'setAside'; cause: unknown }
  | { type: 'restored' }
  /** A name could not be looked up, and its last good nodes stay. */
  | { type: 'lookupFailed'; cause: unknown }
  /** `autoSize` settled on another limit. */
  | { type: 'limit'; limit: number }
  | { type: 'callFailed'; method: string; error: unknown };

/** Something that happened to a pool, or to one node of it. */
export type PoolEvent = EventBody & { pool: string; node?: string };

export type Listener = (event: PoolEvent) => unknown;

/** What is known of a driver's call when it ends. */
export interface CallInfo {
  readonly system: string;
  readonly rpcService: string | undefined;
  readonly node: string | undefined;
  readonly attempts: number;
  /** The error's code, or a declared exception's type. */
  readonly errorType: string | undefined;
  /** The server's own code for the failure. */
  readonly statusCode: string | undefined;
}

/** Receives durations, which are measured only while a meter is attached. One that throws harms nothing. */
export interface Meter {
  wait(ms: number, node: string | undefined): void;
  use(ms: number, node: string | undefined): void;
  connect(ms: number, node: string | undefined): void;
  /** A driver's call ended, with an error's code or name if it failed. */
  call(ms: number, method: string, errorCode: string | undefined, call: CallInfo): void;
}

const eventChannel = channel('millpond:event');

/** Runs a user's callback whose failure, thrown or rejected, must harm nothing. */
export async function guarded(callback: () => unknown, onError?: (error: unknown) => void): Promise<void> {
  try {
    await callback();
  } catch (error) {
    onError?.(error);
  }
}

/** Wraps one method of a user's meter. It is called for every borrow, so unlike `guarded` it makes no promise. */
function shield<Method extends keyof Meter>(
  meter: Meter,
  method: Method,
): (...args: Parameters<Meter[Method]>) => void {
  return (...args) => {
    try {
      const result: unknown = Reflect.apply(meter[method], meter, args);
      if (result !== undefined) void guarded(() => result);
    } catch {
      // There is nobody to tell: the caller whose time was measured did nothing wrong.
    }
  };
}

/** The listeners and meters of one pool, shared by its nodes and its driver. */
export class Observers {
  meters: readonly Meter[] = [];
  readonly #pool: string;
  readonly #listeners = new Set<{ listener: Listener }>();

  constructor(pool: string) {
    this.#pool = pool;
  }

  subscribe(listener: Listener): () => void {
    const entry = { listener };
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  measure(meter: Meter): () => void {
    const safe: Meter = {
      wait: shield(meter, 'wait'),
      use: shield(meter, 'use'),
      connect: shield(meter, 'connect'),
      call: shield(meter, 'call'),
    };
    this.meters = [...this.meters, safe];
    return () => {
      this.meters = this.meters.filter((other) => other !== safe);
    };
  }

  emit(body: EventBody, node?: string): void {
    if (this.#listeners.size === 0 && !eventChannel.hasSubscribers) return;
    const event: PoolEvent = { ...body, pool: this.#pool, ...(node !== undefined && { node }) };
    const entries = [...this.#listeners];
    // Delivered a moment later, so that a listener never finds the pool half-way through a change.
    void detached(() =>
      Promise.resolve().then(() => {
        eventChannel.publish(event);
        for (const { listener } of entries) void guarded(() => listener(event));
      }),
    );
  }
}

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
  | { type: 'timeout'; timeoutMs: number }
  | { type: 'queueFull' }
  | { type: 'leak'; heldMs: number; stack?: string }
  | { type: 'down'; cause: unknown }
  | { type: 'up' }
  /** A cluster stopped sending callers to a node; `restored` says that it takes them again. */
  | { type: 'setAside'; cause: unknown }
  | { type: 'restored' }
  /** `autoSize` settled on another limit. */
  | { type: 'limit'; limit: number }
  | { type: 'callFailed'; method: string; error: unknown };

/** Something that happened to a pool, or to one node of it. */
export type PoolEvent = EventBody & { pool: string; node?: string };

export type Listener = (event: PoolEvent) => unknown;

/** Receives durations. They are measured only while a meter is attached, and its methods must not throw. */
export interface Meter {
  wait(ms: number, node: string | undefined): void;
  use(ms: number, node: string | undefined): void;
  connect(ms: number, node: string | undefined): void;
  /** A driver's call ended, with an error's code or name if it failed. */
  call(ms: number, method: string, errorCode: string | undefined): void;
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
    this.meters = [...this.meters, meter];
    return () => {
      this.meters = this.meters.filter((other) => other !== meter);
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

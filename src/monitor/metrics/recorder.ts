import type { Attributes, Histogram } from '@opentelemetry/api';
import { detached } from '../../base/time.js';

const BATCH = 512;

/**
 * Hands durations to an OpenTelemetry histogram in batches. The SDK hashes the attributes for each value,
 * and does that twice as fast in a tight loop as between two socket writes.
 */
export class Recorder {
  readonly #histogram: Histogram;
  readonly #seconds = new Float64Array(BATCH);
  readonly #attributes: Attributes[] = [];
  #size = 0;

  constructor(histogram: Histogram) {
    this.#histogram = histogram;
  }

  record(ms: number, attributes: Attributes): void {
    this.#seconds[this.#size] = ms / 1000;
    this.#attributes[this.#size] = attributes;
    if (++this.#size === BATCH) detached(() => this.flush());
  }

  flush(): void {
    const size = this.#size;
    this.#size = 0;
    for (let at = 0; at < size; at++) this.#histogram.record(this.#seconds[at] as number, this.#attributes[at]);
  }
}

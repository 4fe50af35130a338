/** C++ servers of version 0.17 count all that a socket has carried against their 100 MB limit for one message. */
const MOST_SENT_BYTES = 100e6;
/** A socket that has sent no more than this is as good as a new one. */
const FRESH_BYTES = 4e6;

/** Whether a request of this size might be refused on a socket that has sent so much, but not on a new one. */
export function isTooWorn(sentBytes: number, requestBytes: number): boolean {
  return sentBytes > FRESH_BYTES && sentBytes + requestBytes > MOST_SENT_BYTES;
}

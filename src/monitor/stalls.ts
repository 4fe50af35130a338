/** A tick that comes this late means that the process itself stood still. */
const STALL_MS = 800;
/** The late tick, and those in which the callers whom it held up may still run out of time. */
const EXCUSED_TICKS = 3;
/** Excused ticks are drawn from this, and earned back by calm ones, so a process that always stalls still alerts. */
const MOST_CREDIT = 12;

/** Tells when missed deadlines are this process's own doing, and say nothing of a service. */
export class Stalls {
  /** How late the last tick was, if that was a stall; else 0. */
  stalledMs = 0;
  /** Deadlines that were missed before the last tick are not to be counted. */
  excused = false;
  #ticksLeft = 0;
  #credit = MOST_CREDIT;

  tick(lateMs: number): void {
    this.stalledMs = lateMs >= STALL_MS ? lateMs : 0;
    this.#ticksLeft = this.stalledMs > 0 ? EXCUSED_TICKS : Math.max(this.#ticksLeft - 1, 0);
    this.excused = this.#ticksLeft > 0 && this.#credit >= 1;
    if (this.excused) this.#credit--;
    else if (this.#ticksLeft === 0) this.#credit = Math.min(this.#credit + 0.5, MOST_CREDIT);
  }
}

import { FIELDS, type Field, MOST_POINTS, type Point, type SeriesReport } from '../http/report.js';

/** Points further apart than this have a gap between them, from a stall, a restart or lost contact. */
const GAP_MS = 2500;

export function valueOf(point: Point | undefined, field: Field): number | null {
  return point?.[FIELDS.indexOf(field) + 1] ?? null;
}

/** The points of one service or node that the page has been sent. They outlive a restart of the process. */
export class History {
  /** Its number in the process. */
  id = -1;
  /** The process has no point that is missing here. */
  complete = false;
  points: Point[] = [];

  extend({ id, points, whole }: SeriesReport): void {
    const [first] = points;
    if (first === undefined) return;
    const missedSome = id !== this.id || first[0] - (this.points.at(-1)?.[0] ?? 0) > GAP_MS;
    this.complete = whole || (this.complete && !missedSome);
    this.id = id;
    while ((this.points.at(-1)?.[0] ?? 0) >= first[0]) this.points.pop();
    this.points.push(...points);
    this.points.splice(0, this.points.length - MOST_POINTS);
  }

  /** The point nearest to a time, if one is near; with no time, the newest. */
  at(time: number | undefined): Point | undefined {
    if (time === undefined) return this.points.at(-1);
    const near = this.points.filter(([own]) => Math.abs(own - time) < GAP_MS / 2);
    return near.sort(([a], [b]) => Math.abs(a - time) - Math.abs(b - time))[0];
  }

  /** The points to draw from a time on, with an empty one in each gap, so that no line is drawn across it. */
  since(time: number): Point[] {
    return this.points
      .filter(([own]) => own >= time - GAP_MS)
      .flatMap((point, index, all): Point[] =>
        point[0] - (all[index - 1]?.[0] ?? Infinity) > GAP_MS ? [[point[0] - 1], point] : [point],
      );
  }
}

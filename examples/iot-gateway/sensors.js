// What the gateway keeps in GridDB: a time series for each sensor.
import { PreciseDate, sql } from 'millpond/griddb';

const PREFIX = 'sensor_';
const SERIES = { type: 'timeSeries', columns: { time: 'timestamp', value: 'double' }, ifNotExists: true };
const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const LONGEST_SPAN_DAYS = 366;

const badRequest = (message) => Object.assign(new Error(message), { statusCode: 400 });

export class Sensors {
  #grid;
  /** By name, the making of each series. Trying a put first would count each new sensor as a failed call. */
  #made = new Map();

  constructor(grid) {
    this.#grid = grid;
  }

  async store(sensor, readings) {
    const name = PREFIX + sensor;
    const making = this.#make(name);
    await making;
    try {
      await this.#grid.put(name, readings);
    } catch (error) {
      if (error.code !== 'UNKNOWN_TABLE') throw error;
      // Someone has dropped it.
      if (this.#made.get(name) === making) this.#made.delete(name);
      await this.#make(name);
      await this.#grid.put(name, readings);
    }
  }

  readings(sensor, { from = new Date(0), to }, limit) {
    const time = to === undefined ? { gte: from } : { gte: from, lt: to };
    return this.#grid.search(PREFIX + sensor, { time }, { limit });
  }

  /** For each hour that has readings, from the one with `from` to the last that begins before `to`. */
  async hourlyMeans(sensor, { from, to }) {
    const end = Math.ceil(new PreciseDate(to ?? new Date()) / HOUR_MS) * HOUR_MS;
    const start =
      from === undefined ? Math.max(0, end - DAY_MS) : Math.floor(new PreciseDate(from) / HOUR_MS) * HOUR_MS;
    if (end - start > LONGEST_SPAN_DAYS * DAY_MS) throw badRequest(`the span is over ${LONGEST_SPAN_DAYS} days`);
    if (end <= start) return [];
    const means = sql`SELECT time, AVG(value) AS mean FROM ${sql.name(PREFIX + sensor)}
      WHERE time >= ${new Date(start)} AND time < ${new Date(end)} GROUP BY RANGE (time) EVERY (1, HOUR) FILL (NONE)`;
    return this.#grid.sql(means).toArray();
  }

  /** Each sensor's newest reading, by the sensor's id. */
  async latest() {
    const names = await this.#names();
    const results = await this.#grid.queryMany(names, 'select * order by time desc limit 1');
    return Object.fromEntries(results.flatMap((rows, at) => rows.map((row) => [names[at].slice(PREFIX.length), row])));
  }

  /** Deletes the readings that are older than this many days, a sensor at a time. */
  async expire(days, signal) {
    const cutOff = new Date(Math.max(0, Date.now() - days * DAY_MS));
    for (const name of await this.#names(signal)) {
      await this.#grid.execute(sql`DELETE FROM ${sql.name(name)} WHERE time < ${cutOff}`, {
        signal,
        timeoutMs: 600_000,
      });
    }
  }

  async #names(signal) {
    return (await this.#grid.listContainers({ signal })).filter((name) => name.startsWith(PREFIX));
  }

  #make(name) {
    if (!this.#made.has(name)) {
      const making = this.#grid.createContainer(name, SERIES);
      this.#made.set(name, making);
      making.catch(() => this.#made.delete(name));
    }
    return this.#made.get(name);
  }
}

import { expect, onTestFinished } from 'vitest';
import { buildApp } from '../../examples/iot-gateway/app.js';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { startGateway } from './gateway.js';
import { griddbTests } from './harness.js';

const { recorded, real } = griddbTests('gateway');
const reading = (second) => ({ time: new Date(second * 1000).toISOString(), value: second / 2 });

function routesOf(grid) {
  const app = buildApp(grid);
  return {
    post: (sensor, payload) => app.inject({ method: 'POST', url: `/sensors/${sensor}/readings`, payload }),
    inject: (url, query) => app.inject({ url, query }),
    get: (sensor, query) => app.inject({ url: `/sensors/${sensor}/readings`, query }),
  };
}

// It comes first, so that the gateway's first sweep finds no sensor.
recorded('finishes accepted requests on SIGTERM, and then exits', async ({ grid, front, sqlFront }) => {
  const { url, child, exited } = await startGateway(front.address, sqlFront.port);
  onTestFinished(() => void child.kill('SIGKILL'));
  await until(() => front.count('names') === 16);
  const held = front.intercept('put');
  const headers = { 'content-type': 'application/json' };
  const answer = fetch(`${url}/sensors/last/readings`, { method: 'POST', headers, body: JSON.stringify(reading(1)) });
  const exchange = await held;
  child.kill('SIGTERM');
  await until(() => fetch(`${url}/stats`).then(({ ok }) => !ok, Boolean));
  exchange.forward();
  expect((await answer).status).toBe(204);
  expect(await exited).toEqual([0, null]);
  expect(await grid.search('sensor_last', {})).toEqual([{ time: new Date(1000), value: 0.5 }]);
});

recorded('stores readings and answers range queries in order of time', async ({ grid }) => {
  const { post, get } = routesOf(grid);
  expect((await get('roof')).statusCode).toBe(404);
  expect((await post('roof', reading(3))).statusCode).toBe(204);
  expect((await post('roof', [4, 1, 2].map(reading))).statusCode).toBe(204);
  expect((await get('roof')).json()).toEqual([1, 2, 3, 4].map(reading));
  expect((await get('roof', { from: reading(2).time, to: reading(4).time })).json()).toEqual([2, 3].map(reading));
  expect((await get('roof', { limit: '10000' })).json()).toHaveLength(4);
  expect((await get('roof', { limit: '1' })).json()).toEqual([reading(1)]);
});

recorded("serves hourly means, and each sensor's latest value", async ({ grid }) => {
  const { post, inject } = routesOf(grid);
  await post('north', [0, 3599, 7200, 7204].map(reading));
  await post('south', [9, 5].map(reading));
  const hourly = async (query, sensor = 'north') => inject(`/sensors/${sensor}/hourly`, query);
  const [first, third] = [
    { time: reading(0).time, mean: 899.75 },
    { time: reading(7200).time, mean: 3601 },
  ];
  expect((await hourly({ from: reading(60).time, to: reading(7201).time })).json()).toEqual([first, third]);
  expect((await hourly({ to: reading(7200).time })).json()).toEqual([first]);
  const refused = [
    await hourly({ from: 'noon' }),
    await hourly({ from: reading(0).time }),
    await hourly({ to: reading(1).time }, 'west'),
  ];
  expect(refused.map(({ statusCode }) => statusCode)).toEqual([400, 400, 404]);
  expect((await inject('/sensors/latest')).json()).toMatchObject({ north: reading(7204), south: reading(9) });
});

recorded('answers 400 to bad input, and stores none of it', async ({ grid }) => {
  const { post, get } = routesOf(grid);
  await post('cellar', reading(1));
  const good = reading(2);
  const answers = [
    await post('cellar', { ...good, value: null }),
    await post('cellar', { ...good, value: '1' }),
    await post('cellar', { ...good, vaule: 1 }),
    await post('cellar', { ...good, time: '2026-01-01T00:00:00' }),
    await post('cellar', [{ ...good, time: '1969-12-31T23:59:59Z' }]),
    await post('cel%20lar', good),
    await get('cellar', { from: "' or ''='" }),
    await get('cellar', { limit: '-1' }),
    await get('cellar', { limit: '10001' }),
  ];
  expect(answers.map(({ statusCode }) => statusCode)).toEqual(answers.map(() => 400));
  expect((await get('cellar')).json()).toEqual([reading(1)]);
});

recorded('answers 503 with Retry-After when the pool is saturated', async ({ connect, front }) => {
  const { post } = routesOf(await connect({ pool: { maxWaiting: 1 } }));
  await post('busy', reading(1));
  const held = front.intercept('put');
  const first = post('busy', reading(2)).then(({ statusCode }) => statusCode);
  const exchange = await held;
  const others = [post('busy', reading(2)), post('busy', reading(2))].map((answer) => Promise.resolve(answer));
  const { statusCode, headers } = await Promise.race(others);
  expect([statusCode, headers['retry-after']]).toEqual([503, '1']);
  exchange.forward();
  expect(await first).toBe(204);
  await Promise.all(others);
});

real('deletes the readings that are older than KEEP_DAYS', async ({ grid, server }) => {
  const [fresh, old] = [6.9, 7.1].map((days) => ({ time: new Date(Date.now() - days * 86_400_000), value: 1 }));
  await routesOf(grid).post('aged', [fresh, old]);
  const { child } = await startGateway(server.address, server.sqlPort, { KEEP_DAYS: '7' });
  onTestFinished(() => void child.kill('SIGKILL'));
  await until(async () => (await grid.count('sensor_aged', {})) === 1);
  expect(await grid.search('sensor_aged', {})).toEqual([fresh]);
});

real('fails no call, and so raises no alert, when 2,000 new sensors appear', async ({ connect, server }) => {
  const grid = await connect(server.options);
  const { post, inject } = routesOf(grid);
  const answers = await Promise.all(times(4000, (at) => post(`new${at % 2000}`, reading(at))));
  expect([new Set(answers.map(({ statusCode }) => statusCode)), grid.stats().failedCalls]).toEqual([new Set([204]), 0]);
  expect((await inject('/sensors/latest')).json()).toMatchObject({ new0: reading(2000), new1999: reading(3999) });
});

import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createCluster } from '../../src/index.js';
import { connectKudu } from '../../src/kudu/index.js';
import { openServices } from '../../src/services/index.js';
import { connectThrift } from '../../src/thrift/index.js';
import * as kudu from '../kudu/servers.js';
import { times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { Lab } from '../thrift/servers.js';
import { missing, startBrowser } from './browser.js';
import { attach, closing, labServer, loopingCallers, NASTY, plainPool, switchedPool, traffic } from './support.js';

const HTTP = { type: 'http', port: 0 };
const QUICK_ALERTS = { type: 'alerts', console: false, windowMs: 2000, queueForMs: 2000 };
const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
const DATE_TIME = String.raw`\w{3} \d+, \d\d:\d\d:\d\d`;
const LONG = { timeout: 90_000 };

const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const pools = (count) => times(count, (index) => plainPool({ name: `s${index}`, max: index + 1 }));

/** A pool that has connected, and whose server can be stopped. */
async function startedPool(name) {
  const switched = switchedPool({ name });
  await switched.pool.start();
  return switched;
}

describeNeeding('the live page in Chromium', missing, () => {
  let browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser.close());

  async function open(url, options) {
    const page = await browser.newPage({ locale: 'en-US', viewport: { width: 1280, height: 800 }, ...options });
    const [errors, origins] = [[], new Set()];
    onTestFinished(async () => {
      await page.close();
      expect([errors, [...origins]]).toEqual([[], [new URL(url).origin]]);
    });
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => /Content Security/.test(message.text()) && errors.push(message.text()));
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    await page.goto(url);
    const texts = (selector) => page.locator(selector).allTextContents();
    return {
      page,
      text: (selector) => eventually(async () => (await texts(selector))[0]?.replace(/\s+/g, ' ').trim()),
      all: (selector) => eventually(() => texts(selector)),
      card: (name) => page.locator('.card', { has: page.getByRole('heading', { name, exact: true }) }),
    };
  }

  /** How many pixels of a chart are of a strong colour, and so of a line. */
  const inkOf = (canvas) =>
    canvas.evaluate((own) => {
      const { data } = own.getContext('2d').getImageData(0, 0, own.width, own.height);
      return data.filter((red, at) => at % 4 === 0 && data[at + 3] > 128 && Math.abs(red - data[at + 2]) > 60).length;
    });

  describe('shows trouble as trouble', LONG, () => {
    it('when a Thrift server freezes under load, dies, and comes back', async () => {
      const server = await labServer();
      const service = closing(await connectThrift({ nodes: server.address, callTimeoutMs: 700, pool: { max: 4 } }));
      const { page, text } = await open((await attach([service], [QUICK_ALERTS, HTTP])).url);
      await text('#verdict').toBe('Well');
      const stop = loopingCallers(20, () => service.client(Lab).sleep(50));
      await text('.active b').toBe('4');

      server.freeze();
      await text('.state').toBe('Failing');
      await text('.reason').toMatch(/^\d+ of \d+ calls failed in \d+ s \(CALL_TIMEOUT\)/);
      await text('#incidents li:has-text("Calls failing") .text').toMatch(/^(\d+) of \1 calls failed/);
      expect(await page.title()).toBe('Failing · millpond');

      await server.kill();
      await text('.state').toBe('Down');
      await text('#incidents').toMatch(/unreachable: .*ECONNREFUSED.*Nothing listens/);
      stop();
      await server.restart();
      await text('#verdict').toBe('Well');
      await text('#events').toMatch(/up again.*down: /);
    });

    it('when every lease is held and callers time out, with their waits on the chart', async () => {
      const pool = plainPool({ max: 1, acquireTimeoutMs: 400 });
      await pool.acquire();
      const { page, text } = await open((await attach([pool], HTTP)).url);
      traffic(pool, { everyMs: 20, holdMs: 1 });
      await text('.state').toBe('Failing');
      await text('.reason').toMatch(/^\d+ of \d+ callers got no connection/);
      await text('.p50 b').toMatch(/^[34]\d0 ms$/);
      await eventually(() => inkOf(page.locator('canvas').nth(3))).toBeGreaterThan(0);
    });

    it('when 19,500 callers wait', async () => {
      const pool = plainPool({ max: 1, acquireTimeoutMs: 80_000 });
      await pool.acquire();
      for (let i = 0; i < 19_500; i++) pool.acquire().catch(() => {});
      const { text } = await open((await attach([pool], HTTP)).url);
      await text('.reason').toMatch(/^19,500 callers waiting, and nothing has come back for \d+ s$/);
      await text('.state').toBe('Degraded');
    });

    it('when one of two nodes is dead, with the limit that is left', async () => {
      const { pool, stop } = switchedPool({ nodes: ['a', 'b'], max: 12 }, createCluster);
      stop('b');
      await pool.start();
      await Promise.all(times(12, () => pool.acquire()));
      const { text, all } = await open((await attach([pool], HTTP)).url);
      await text('.reason').toBe('1 of 2 nodes is down');
      await all('.state').toEqual(['Degraded', 'Down', 'Well']);
      await all('.active b, .limit b').toEqual(['12', '12']);
    });

    it('when a Kudu master never answers at start-up', async () => {
      const sockets = [];
      const mute = createServer((socket) => sockets.push(socket.on('error', () => {})));
      await once(mute.listen(0, '127.0.0.1'), 'listening');
      const port = await freePort();
      const store = { type: 'kudu', masters: `127.0.0.1:${mute.address().port}`, pool: { createTimeoutMs: 80_000 } };
      const opening = openServices({ monitor: { type: 'http', port }, services: { store } }).catch(() => {});
      onTestFinished(() => {
        mute.close();
        for (const socket of sockets) socket.destroy();
        return opening;
      });
      await until(() => sockets.length > 0);
      const { text } = await open(`http://127.0.0.1:${port}/`);
      await text('#verdict').toBe('Starting');
      await text('.state').toBe('Starting');
      expect((await fetch(`http://127.0.0.1:${port}/health`)).status).toBe(503);
    });

    it('when a pool is closed', async () => {
      const pool = plainPool();
      const { text } = await open((await attach([pool], HTTP)).url);
      await text('.state').toBe('Well');
      await pool.close();
      await text('.state').toBe('Closed');
      await text('#verdict').toBe('Closed');
    });

    describeNeeding('of real Kudu', kudu.missing, () => {
      it('whose tablet server dies under writes', async () => {
        const cluster = await kudu.startCluster();
        onTestFinished(() => cluster.stop());
        const store = closing(await connectKudu({ masters: cluster.addresses }));
        await store.createTable('notes', { columns: { id: 'int32' }, primaryKey: ['id'], replicas: 1 });
        const { text, all } = await open((await attach([store], [QUICK_ALERTS, HTTP])).url);
        let id = 0;
        loopingCallers(10, () => store.upsert('notes', { id: id++ }, { timeoutMs: 1000 }));
        await text('.served b').toMatch(/^[1-9]/);
        await all('.state').toEqual(['Well', 'Well', 'Well']);

        const [server] = cluster.tabletServers;
        await server.kill();
        await text('.state').toBe('Failing');
        await text('.node summary').toMatch(/^127\.0\.0\.1:\d+ Down/);
        await text('#incidents').toMatch(/Calls failing.*the last was upsert/);
        await server.restart();
        await all('.state').toEqual(['Well', 'Well', 'Well']);
      });
    });
  });

  describe('remembers', LONG, () => {
    it('an alert, with its start, end and diagnosis, and marks it on the charts', async () => {
      const pool = plainPool({ name: 'orders', max: 4, acquireTimeoutMs: 60_000 });
      const monitoring = await attach([pool], [QUICK_ALERTS, HTTP]);
      const stop = loopingCallers(60, () => pool.use(() => new Promise((resolve) => setTimeout(resolve, 50))));
      await until(() => monitoring.alerts().length > 0, 30_000);
      stop();
      await until(() => monitoring.alerts().length === 0, 30_000);

      const { page, text } = await open(monitoring.url);
      const record = '#incidents li:has-text("Long queue")';
      await text(record).toMatch(/^Long queue pool too small Over · \d+ s orders .* 56 waiting .*Raise max/);
      await text(`${record} .when`).toMatch(new RegExp(`^${DATE_TIME} – .*\\d\\d:\\d\\d:\\d\\d$`));
      await eventually(() => page.locator('.mark[data-tone="warn"]').count()).toBe(4);
      await page.locator(record).click();
      await text('.figures').toMatch(/^At \d\d:\d\d:\d\d: .* 56 waiting$/);
    });

    it('when a repeated event began, what came before a restart, and the restart', async () => {
      const pool = plainPool({ name: 'first', max: 1, acquireTimeoutMs: 10 });
      await pool.acquire();
      const monitoring = await attach([pool], HTTP);
      const { text, all } = await open(monitoring.url);
      traffic(pool, { everyMs: 100, holdMs: 1 });
      await text('#events li:has-text("timed out")').toMatch(new RegExp(`^first ×\\d+ .* ${DATE_TIME} – `));
      await text('#incidents').toContain('Time-outs');

      await monitoring.close();
      await text('#lost').toContain('Lost contact with the process');
      await attach([plainPool({ name: 'reborn' })], { type: 'http', port: Number(new URL(monitoring.url).port) });
      await all('.name').toEqual(['reborn']);
      await text('#incidents').toMatch(/Restarted Over .*Time-outs .*Over/);
      await text('#events').toMatch(/started.*timed out/);
      await text('#lost').toBe('');
    });

    it.each([
      ['mouse', {}, (page, { x, y }) => page.mouse.move(x, y), (page) => page.mouse.move(0, 0)],
      ['touch', PHONE, (page, { x, y }) => page.touchscreen.tap(x, y), (page) => page.tap('#past button')],
      [
        'keyboard',
        {},
        (page) => page.getByRole('slider').press('Home'),
        (page) => page.getByRole('slider').press('End'),
      ],
    ])('a past moment, which can be read by %s', async (_, device, goBack, goToNow) => {
      const pool = plainPool({ max: 3 });
      const monitoring = await attach([pool], HTTP);
      const { page, text } = await open(monitoring.url, device);
      const report = async () => (await fetch(`${monitoring.url}live?whole=0`)).json();
      await until(async () => (await report()).next > 3, 30_000);
      pool.resize({ max: 7 });
      await text('.limit b').toBe('7');

      // The charts stand still from here on, so that a place on them is one moment.
      const still = await report();
      await page.route('**/live*', (route) => route.fulfill({ json: still }));
      for (let i = 0; i < 2; i++) await page.waitForResponse('**/live*');
      const box = await page.locator('.u-over').first().boundingBox();
      const agoMs = still.time - still.services[0].points[0][0];
      await goBack(page, { x: box.x + box.width * (1 - agoMs / 60_000), y: box.y + 20 });
      await text('.limit b').toBe('3');
      expect(await page.getByRole('slider').getAttribute('aria-valuetext')).toMatch(/^At \d\d:.*limit 3/);
      await goToNow(page);
      await text('.limit b').toBe('7');
    });
  });

  describe('with many services', LONG, () => {
    it('puts the worst first, keeps the events in sight, and leads from the header and an alert to the card', async () => {
      const { pool, stop } = await startedPool('last');
      const { page, text, card } = await open((await attach([...pools(200), pool], HTTP)).url);
      await text('#verdict').toBe('All 201 well');
      stop();
      await text('.name').toBe('last');
      await text('#verdict').toBe('1 down of 201');
      for (const link of ['#verdict', '#incidents li:has-text("Unreachable") .place']) {
        await card('s150').scrollIntoViewIfNeeded();
        expect((await page.locator('#events').boundingBox()).y).toBeLessThan(700);
        await page.click(link);
        await eventually(async () => (await card('last').boundingBox()).y).toSatisfy((y) => y > 50 && y < 100);
      }
    });

    it.each([
      ['a laptop', {}],
      ['a phone', PHONE],
    ])('moves no card on %s when an alert fires', async (_, device) => {
      const { pool, stop } = await startedPool('first');
      const { page, text, card } = await open((await attach([pool, ...pools(8)], HTTP)).url, device);
      await text('.limit b').toBe('10');
      const before = await card('s0').boundingBox();
      stop();
      await text('#incidents').toContain('Unreachable');
      expect(await card('s0').boundingBox()).toEqual(before);
      expect(await page.evaluate(() => scrollY)).toBe(0);
    });

    it('keeps the card that is being read in place when another moves to the top', async () => {
      const { pool, stop } = await startedPool('last');
      const { text, card } = await open((await attach([...pools(20), pool], HTTP)).url);
      await card('s5').scrollIntoViewIfNeeded();
      await card('s5').locator('canvas').first().waitFor();
      const { y } = await card('s5').boundingBox();
      stop();
      await text('.name').toBe('last');
      expect(Math.abs((await card('s5').boundingBox()).y - y)).toBeLessThan(2);
    });

    it('filters cards, incidents and events, by node too, and says when nothing matches', async () => {
      const { pool, stop } = switchedPool({ name: 'many', nodes: ['east:1', 'west:1'] }, createCluster);
      const other = await startedPool('other');
      const { page, text, all } = await open((await attach([pool, other.pool], HTTP)).url);
      stop('west:1');
      other.stop();
      await pool.start();
      await text('#incidents .open-count').toBe('2 open');
      await page.fill('#filter', ' WEST ');
      await all('.name:visible').toEqual(['many', 'west:1']);
      await eventually(async () => new Set(await page.locator('.place:visible').allTextContents())).toEqual(
        new Set(['many at west:1']),
      );
      await page.fill('#filter', 'north');
      await all('.empty').toEqual(['service', 'incident', 'event'].map((what) => `No ${what} matches “north”.`));
    });

    it('draws only what is in view of a thousand, and finds one by name', async () => {
      const { page, text } = await open((await attach(pools(1000), HTTP)).url);
      await text('.limit b').toBe('1');
      expect(await page.locator('canvas').count()).toBeLessThan(60);
      await page.fill('#filter', 'S876');
      await text('.card:not([hidden]) .limit b').toBe('877');
    });
  });

  describe('out of contact', LONG, () => {
    it("shows every card's last figures and charts, and still filters", async () => {
      const all = pools(30);
      const monitoring = await attach(all, HTTP);
      const { page, text, card } = await open(monitoring.url);
      await card('s29').scrollIntoViewIfNeeded();
      await card('s29').locator('canvas').first().waitFor();
      await card('s0').scrollIntoViewIfNeeded();
      await Promise.all(times(7, () => all[29].acquire()));
      await eventually(() => card('s29').locator('.figures').textContent()).toBe('0 borrows/s · 7 of 30 in use');

      await monitoring.close();
      await text('#lost').toMatch(new RegExp(`All figures are from ${DATE_TIME}`));
      await page.fill('#filter', 's29');
      await text('.card:not([hidden]) .active b').toBe('7');
      await eventually(() => inkOf(card('s29').locator('canvas').nth(1))).toBeGreaterThan(0);
    });

    it('outlives any answer that is not a report', async () => {
      const { page, text } = await open((await attach([plainPool()], HTTP)).url);
      const broken = { run: 'x', time: 1, services: [null], incidents: [], events: [] };
      for (const body of ['{"status":"starting"}', 'null', '<html>', JSON.stringify(broken)]) {
        await text('#verdict').toBe('Well');
        await page.route('**/live*', (route) => route.fulfill({ body }));
        await text('#lost').toContain('something else answers');
        await page.unrouteAll();
      }
      await text('#verdict').toBe('Well');
    });
  });

  it('shows names full of markup as text, under a path of its own, on a dark phone', LONG, async () => {
    const [name, node] = [NASTY + 'x'.repeat(200), '<img/src=x/onerror=window.ran=1>'];
    const { pool, stop } = switchedPool({ name, nodes: ['good', node] }, createCluster);
    const { url } = await attach([pool], { ...HTTP, basePath: '/pools' });
    stop(node);
    await pool.start();
    const { page, text, all } = await open(url.slice(0, -1), { ...PHONE, colorScheme: 'dark' });
    await all('.name').toEqual([name, node, 'good']);
    for (const list of ['incidents', 'events']) {
      await page.tap(`nav [data-tab="${list}"]`);
      await all(`#${list} .place:visible`).toContain(`${name} at ${node}`);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    }
    await page.locator('#events .place', { hasText: ' at ' }).first().tap();
    await page.locator('.node summary').first().tap();
    await text('.node .title').toBe('Borrows a second');
    const facts = await page.evaluate(() => [
      window.ran,
      document.images.length,
      document.documentElement.scrollWidth,
      getComputedStyle(document.body).backgroundColor,
    ]);
    expect(facts).toEqual([undefined, 0, 360, 'rgb(13, 18, 25)']);
  });
});

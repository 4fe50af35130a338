import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { createCluster } from '../../src/index.js';
import { connectThrift } from '../../src/thrift/index.js';
import { describeNeeding } from '../support/needs.js';
import { Lab } from '../thrift/servers.js';
import { missing, startBrowser } from './browser.js';
import { attach, closing, labServer, NASTY, plainPool, switchedPool } from './support.js';

const HTTP = { type: 'http', port: 0 };

describeNeeding('the live page in Chromium', missing, () => {
  let browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser.close());

  async function open(url, options) {
    const page = await browser.newPage(options);
    onTestFinished(() => page.close());
    const [errors, origins] = [[], new Set()];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    await page.goto(url);
    const eventually = (read) => expect.poll(read, { timeout: 15_000 });
    return {
      page,
      errors,
      origins,
      eventually,
      text: (selector) => eventually(() => page.locator(selector).first().textContent()),
    };
  }

  /** How many pixels of the callers' chart are in the upper half, and of its orange. */
  const waitingInk = (page) =>
    page
      .locator('canvas')
      .nth(1)
      .evaluate((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height / 2);
        return data.filter((red, at) => at % 4 === 0 && red > data[at + 2] + 100).length;
      });

  it('follows a burst, an outage and a recovery, then says that it has lost the process', async () => {
    const server = await labServer();
    const service = closing(
      await connectThrift({ nodes: server.address, pool: { name: 'lab', max: 4, acquireTimeoutMs: 60_000 } }),
    );
    const monitoring = await attach([service], HTTP);
    const { page, errors, origins, text, eventually } = await open(monitoring.url);
    await text('#verdict').toBe('Healthy');
    await text('.limit b').toBe('4');
    expect(await waitingInk(page)).toBe(0);

    const burst = Promise.allSettled(Array.from({ length: 1000 }, () => service.client(Lab).sleep(100)));
    await text('.active b').toBe('4');
    await text('.waiting b').toMatch(/^\d{3}$/);
    await text('.p95 b').toMatch(/^[\d.]+ m?s$/);
    await eventually(() => waitingInk(page)).toBeGreaterThan(0);

    await server.kill();
    await burst;
    await text('.state').toBe('Down');
    await text('#alerts').toMatch(/unreachable: .*ECONNREFUSED.*Nothing listens/s);
    expect(await page.title()).toBe('1 of 1 down · millpond');

    await server.restart();
    await text('#verdict').toBe('Healthy');
    await text('#events').toMatch(/up again.*down: /s);
    expect([errors, [...origins]]).toEqual([[], [new URL(monitoring.url).origin]]);

    await monitoring.close();
    await text('#lost').toContain('Lost contact with the process');
    await attach([plainPool({ name: 'reborn' })], { type: 'http', port: Number(new URL(monitoring.url).port) });
    await eventually(() => page.locator('.name').allTextContents()).toEqual(['reborn']);
    expect(await page.locator('#lost').isVisible()).toBe(false);
  }, 90_000);

  it('shows names full of markup as text, under a path of its own, on a dark phone', async () => {
    const { pool, stop } = switchedPool({ name: NASTY + 'x'.repeat(200), nodes: ['good', NASTY] }, createCluster);
    const { url } = await attach([pool], { ...HTTP, basePath: '/pools' });
    stop(NASTY);
    await pool.start();
    const { page, errors, text } = await open(url.slice(0, -1), {
      colorScheme: 'dark',
      viewport: { width: 360, height: 740 },
    });
    await text('.name').toBe(pool.name);
    await text('#alerts .place').toBe(`${pool.name} at ${NASTY}`);
    await text('#events .place').toBe(`${pool.name} at ${NASTY}`);
    await page.locator('summary').click();
    await text('.nodes .limit b').toBe('10');
    const facts = await page.evaluate(() => [
      window.ran,
      document.images.length,
      document.documentElement.scrollWidth,
      getComputedStyle(document.body).backgroundColor,
    ]);
    expect([...facts, errors]).toEqual([undefined, 0, 360, 'rgb(13, 18, 25)', []]);
  });

  it('draws only what is in view of a thousand services, and finds one by name', async () => {
    const pools = Array.from({ length: 1000 }, (_, index) => plainPool({ name: `s${index}`, max: index + 1 }));
    const { page, text } = await open((await attach(pools, HTTP)).url);
    await text('.limit b').toBe('1');
    expect(await page.locator('canvas').count()).toBeLessThan(60);
    await page.locator('#filter').fill('S876');
    await text('.service:not([hidden]) .limit b').toBe('877');
  });
});

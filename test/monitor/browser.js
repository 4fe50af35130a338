import { chromium } from 'playwright-core';
import { findProgram } from './programs.js';

const executablePath = findProgram('chromium');

export const missing = executablePath ? undefined : 'needs chromium';

/** No name resolves in it, so neither a page nor the browser can reach beyond loopback. */
export const startBrowser = () =>
  chromium.launch({
    executablePath,
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--disable-quic', '--disable-gpu'],
  });

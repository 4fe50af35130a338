import type { ServiceReport, Tone } from '../http/report.js';
import { STATES } from '../states.js';
import { TONES } from './card.js';
import { find, setText } from './dom.js';
import { capital, plural } from './format.js';

export interface Verdict {
  text: string;
  tone: Tone;
}

/** All the services in a few words. */
export function verdictOn(services: readonly ServiceReport[], openAlerts: number): Verdict {
  const counts = STATES.map((state) => ({ state, count: services.filter((each) => each.state === state).length }));
  const [worst, ...others] = counts.filter(({ count }) => count > 0);
  if (worst === undefined) return { text: 'No services', tone: 'plain' };
  const tone = TONES[worst.state];
  if (worst.state === 'well' && openAlerts > 0) return { text: `${plural(openAlerts, 'alert')} open`, tone: 'warn' };
  if (others.length === 0)
    return { text: worst.count === 1 ? capital(worst.state) : `All ${worst.count} ${worst.state}`, tone };
  const unwell = [worst, ...others].filter(({ state }) => state !== 'well');
  return { text: `${unwell.map(({ state, count }) => `${count} ${state}`).join(', ')} of ${services.length}`, tone };
}

export function showVerdict({ text, tone }: Verdict): void {
  setText(find('#verdict span'), text);
  find('#verdict').dataset.tone = tone;
  document.title = tone === 'good' ? 'millpond' : `${text} · millpond`;
}

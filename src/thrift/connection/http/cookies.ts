const MOST_COOKIES = 50;

function hasExpired(attributes: readonly string[]): boolean {
  const value = (name: string): string | undefined =>
    attributes.find((attribute) => attribute.trim().toLowerCase().startsWith(`${name}=`))?.split('=')[1];
  const maxAge = value('max-age');
  return maxAge === undefined ? Date.parse(value('expires') ?? '') <= Date.now() : Number(maxAge) <= 0;
}

/**
 * The cookies of one connection. All go back, whatever their path, domain or `Secure` mark: there is only one URL,
 * and HiveServer2 marks its login cookie `Secure` even without TLS.
 */
export class Cookies {
  /** The value of the Cookie header, or empty. */
  header = '';
  readonly #pairs = new Map<string, string>();

  /** Takes the Set-Cookie headers of a response. */
  update(lines: readonly string[]): void {
    for (const line of lines) {
      const [pair = '', ...attributes] = line.split(';');
      const name = pair.slice(0, Math.max(0, pair.indexOf('='))).trim();
      this.#pairs.delete(name);
      if (name !== '' && !hasExpired(attributes)) this.#pairs.set(name, pair.trim());
    }
    for (const oldest of this.#pairs.keys()) if (this.#pairs.size > MOST_COOKIES) this.#pairs.delete(oldest);
    this.header = [...this.#pairs.values()].join('; ');
  }
}

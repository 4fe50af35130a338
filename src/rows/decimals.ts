const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;
/** Far above any honest spelling of 38 digits. */
const LONGEST_TEXT = 400;

/** A decimal's digits as one integer; or, as text, why they do not fit. */
export function unscaled(text: string, precision: number, scale: number): bigint | string {
  const match = text.length <= LONGEST_TEXT ? DECIMAL.exec(text) : null;
  if (match === null) return 'is not a decimal number';
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  const written = `${whole}${fraction}`.replace(/^0+/, '');
  const digits = written.replace(/0+$/, '');
  if (digits === '') return 0n;
  const zeros = scale + Number(exponent) - fraction.length + written.length - digits.length;
  if (zeros < 0) return `has more than ${scale} digits after the point`;
  if (digits.length + zeros > precision) return `has more than ${precision - scale} digits before the point`;
  return BigInt(`${sign}${digits}${'0'.repeat(zeros)}`);
}

export function decimalText(digits: number | bigint, scale: number): string {
  if (scale === 0) return String(digits);
  const text = String(digits < 0 ? -digits : digits).padStart(scale + 1, '0');
  return `${digits < 0 ? '-' : ''}${text.slice(0, -scale)}.${text.slice(-scale)}`;
}

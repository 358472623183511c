// How the page writes numbers.

export const NOT_APPLICABLE = '–';

export function whole(value: number): string {
  return Math.round(value).toLocaleString('en');
}

export function small(value: number): string {
  return value === 0 ? '0' : value.toExponential(1);
}

export function threeDigits(value: number): string {
  return value.toLocaleString('en', {maximumSignificantDigits: 3});
}

export function duration(milliseconds: number): string {
  if (milliseconds >= 1) {
    return `${threeDigits(milliseconds)} ms`;
  }
  return `${threeDigits(milliseconds * 1000)} µs`;
}

export function percent(fraction: number): string {
  return `${(100 * fraction).toFixed(1)}%`;
}

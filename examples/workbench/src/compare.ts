// Compares a classifier's result with the right one, by the rules of weft/testing/compare.hpp.

type Values = Float32Array|Float64Array;

/** A match is |got - want| <= atol + rtol * |want|. NaN matches only NaN. */
export interface Tolerance {
  readonly atol: number;
  readonly rtol: number;
}

/** What a manifest means if it gives none. */
export const DEFAULT_TOLERANCE: Tolerance = {
  atol: 1e-6,
  rtol: 1e-5
};

export interface Report {
  count: number;
  mismatches: number;
  maxAbsoluteError: number;  // Infinite if a NaN or an infinity did not match.
  maxRelativeError: number;  // Over the elements that should not be 0.
  rows: number;
  argmaxAgreements: number;
}

/** The first of the largest. */
export function argmax(row: Values): number {
  let best = 0;
  for (let i = 1; i < row.length; ++i) {
    best = row[i] > row[best] ? i : best;
  }
  return best;
}

export function rowsOf<T extends Values>(values: T, columns: number): T[] {
  const row = (i: number) => values.subarray(i * columns, (i + 1) * columns) as T;
  return Array.from({length: values.length / columns}, (_, i) => row(i));
}

function distance(got: number, want: number): number {
  if (Number.isFinite(got) && Number.isFinite(want)) {
    return Math.abs(got - want);
  }
  return Object.is(got, want) ? 0 : Infinity;
}

export function compare(got: Values, want: Values, classes: number, tolerance: Tolerance): Report {
  const wantedRows = rowsOf(want, classes);
  const agreeing = rowsOf(got, classes).filter((row, i) => argmax(row) === argmax(wantedRows[i]));
  const report: Report = {
    count: want.length,
    mismatches: 0,
    maxAbsoluteError: 0,
    maxRelativeError: 0,
    rows: wantedRows.length,
    argmaxAgreements: agreeing.length,
  };
  for (let i = 0; i < want.length; ++i) {
    const error = distance(got[i], want[i]);
    const size = Number.isFinite(want[i]) ? Math.abs(want[i]) : 0;
    report.mismatches += error <= tolerance.atol + tolerance.rtol * size ? 0 : 1;
    report.maxAbsoluteError = Math.max(report.maxAbsoluteError, error);
    if (size !== 0) {
      report.maxRelativeError = Math.max(report.maxRelativeError, error / size);
    }
  }
  return report;
}

export function passes(report: Report): boolean {
  return report.mismatches === 0 && report.argmaxAgreements === report.rows;
}

/** The largest |sum - 1| of a row. */
export function probabilitySumError(probabilities: Float32Array, classes: number): number {
  let largest = 0;
  for (const row of rowsOf(probabilities, classes)) {
    const sum = row.reduce((total, value) => total + value, 0);
    largest = Math.max(largest, Math.abs(sum - 1));
  }
  return largest;
}

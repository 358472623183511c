// The tolerance policy, and how an engine's results compare under it.

import {compare, DEFAULT_TOLERANCE, passes, probabilitySumError, Tolerance} from '../compare.js';
import {Outputs} from '../engine.js';
import {Model, OutputName} from '../model.js';

import {byId, element, tableRow} from './dom.js';
import {NOT_APPLICABLE, small, whole} from './numbers.js';

/** By the values of #policy. The one that is not here takes the manifest's. */
const POLICIES: Record<string, Tolerance|undefined> = {
  default: DEFAULT_TOLERANCE,
  loose: {atol: 1e-3, rtol: 1e-3},
  exact: {atol: 0, rtol: 0},
};

export interface Comparison {
  readonly title: string;
  readonly output: OutputName;
  readonly got: Outputs;
  readonly want: Float32Array|Float64Array;
  /** A golden vector's own. */
  readonly tolerance?: Tolerance;
}

function verdict(className: 'pass'|'fail', text: string): HTMLElement {
  return element('span', `verdict ${className}`, text);
}

function reportRow(
    {title, output, got, want}: Comparison, classes: number, tolerance: Tolerance): HTMLElement {
  const report = compare(got[output], want, classes, tolerance);
  const sumError = probabilitySumError(got.probabilities, classes);
  return tableRow(title, [
    output,
    passes(report) ? verdict('pass', 'Pass') : verdict('fail', 'Fail'),
    `${whole(report.mismatches)} of ${whole(report.count)}`,
    small(report.maxAbsoluteError),
    small(report.maxRelativeError),
    output === 'probabilities' ? small(sumError) : NOT_APPLICABLE,
    `${whole(report.argmaxAgreements)} of ${whole(report.rows)}`,
  ]);
}

export function showAccuracy(model: Model, comparisons: readonly Comparison[]): void {
  const chosen = POLICIES[byId<HTMLSelectElement>('policy').value];
  const usual = chosen ?? model.golden.at(0)?.tolerance ?? DEFAULT_TOLERANCE;
  byId('rule').textContent = `|got − want| ≤ ${small(usual.atol)} + ${small(usual.rtol)} × |want|`;
  const rows = comparisons.map((comparison) => {
    const tolerance = chosen ?? comparison.tolerance ?? usual;
    return reportRow(comparison, model.classes, tolerance);
  });
  byId('comparisons').replaceChildren(...rows);
}

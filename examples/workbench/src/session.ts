// An open model with its chosen engine: runs inputs, and gathers what to compare.

import {Outputs, runOnce} from './engine.js';
import {Contender} from './lineup.js';
import {Model, OutputName} from './model.js';
import {Comparison} from './view/accuracy_panel.js';

const OUTPUTS: readonly OutputName[] = ['logits', 'probabilities'];

export interface Result {
  readonly outputs?: Outputs;
  readonly comparisons: readonly Comparison[];
}

function runRow({oneRow}: Contender, input: Float32Array): Outputs {
  oneRow.setInput(input);
  oneRow.run();
  return oneRow.outputs();
}

function compareWithGolden(model: Model, {engine}: Contender): Comparison[] {
  return model.golden.flatMap(({input, outputs, tolerance}, i) => {
    const got = runOnce(engine, input, model.inputs);
    const title = model.golden.length === 1 ? 'Golden vectors' : `Golden vectors ${i + 1}`;
    return [...outputs].map(
        ([output, {values}]) => ({title, output, got, want: values, tolerance}));
  });
}

export class Session {
  private readonly golden: readonly Comparison[];

  constructor(
      readonly model: Model, private readonly chosen: Contender,
      private readonly reference: Contender) {
    this.golden = compareWithGolden(model, chosen);
  }

  run(input?: Float32Array): Result {
    if (input === undefined) {
      return {comparisons: this.golden};
    }
    const got = runRow(this.chosen, input);
    const want = runRow(this.reference, input);
    const title = 'TypeScript, on this input';
    const own = OUTPUTS.map((output) => ({title, output, got, want: want[output]}));
    return {outputs: got, comparisons: [...own, ...this.golden]};
  }
}
